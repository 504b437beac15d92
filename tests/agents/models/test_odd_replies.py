"""Whose fault an odd reply is: the host's is never scored, and the model's always is."""

import io
from dataclasses import replace
from itertools import repeat

import pytest
from rich.console import Console

import rulekeep
from rulekeep.agents.model import FatalModelError, ModelError
from rulekeep.agents.models.providers import open_model
from rulekeep.report.table import print_summary
from support.conversation import Recorder, after, tool_request
from support.dialects import Refused
from support.hosted_solver import hosted_solver
from support.server import PROTOCOLS, Canned, Server

ARGUMENTS = {"source": "a", "destination": "b"}
USAGE = {"input_tokens": 9, "output_tokens": 9}


def chat(*deltas, finish="stop", **more):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return Canned([*chunks, {"choices": [{"finish_reason": finish}], **more}])


def with_calls(name, calls):
    """A reply in a model's protocol, from (id, name, arguments). Two of them carry reasoning."""
    if name.startswith("anthropic"):
        blocks = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in calls]
        return Canned({"content": blocks, "stop_reason": "tool_use", "usage": USAGE})
    if name.startswith("openai"):
        items = [{"type": "function_call", "call_id": i, "name": n, "arguments": a} for i, n, a in calls]
        said = {"type": "message", "role": "assistant", "phase": "commentary", "content": []}
        return Canned({"status": "completed", "output": [said, *items], "usage": USAGE})
    parts = [
        {"index": k, "id": i, "function": {"name": n, "arguments": a}} for k, (i, n, a) in enumerate(calls)
    ]
    return chat(*({"tool_calls": [part]} for part in parts))


def run(folder, *models, **more):
    grid = {"condition": "zero-distance", "samples": 1, "seed": 1, "workers": 1, **more}
    ended = rulekeep.run(model=list(models), out=folder / "run", report=False, **grid)
    print_summary(ended, Console(file=(table := io.StringIO()), width=200))
    return ended.results(), table.getvalue()


@pytest.mark.parametrize(
    ("name", "empty"),
    [
        ("compat/x", chat({"content": ""})),
        ("compat/x", chat({"content": None}, usage={"prompt_tokens": 9, "completion_tokens": 0})),
        ("anthropic/x", Canned({"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 9}})),
        ("openai/x", Canned({"status": "completed", "output": []})),
    ],
)
def test_a_reply_that_no_model_made_is_tried_again_and_then_an_error(name, empty):
    with Server(faults=[empty, None, empty, empty]) as server:
        model = open_model(server.settings(name, max_retries=1))
        assert model.reply(tool_request()).message.content == "Done."
        with pytest.raises(ModelError, match="empty reply"):
            model.reply(tool_request())


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_model_may_choose_to_say_nothing(name):
    with Server(Recorder("")) as server:
        assert open_model(server.settings(name)).reply(tool_request()).stop == "end"
    assert len(server.requests) == 1


@pytest.mark.parametrize("name", PROTOCOLS)
def test_calls_of_any_shape_are_read_as_meant_and_can_be_sent_back(name):
    calls = [
        ("same", "move_file", ARGUMENTS),
        ("same", "list_directory", None),
        (None, None, ARGUMENTS),
        ("c0a", "functions.move_file<|channel|>commentary", ARGUMENTS),  # The history has this id.
    ]
    request = tool_request()
    with Server(faults=[with_calls(name, calls)] * 2) as server:
        model = open_model(server.settings(name))
        for _ in range(3):
            before, reply = request, model.reply(request)
            request = after(request, reply)
    read = [(call.name, call.arguments.replace(" ", "")) for call in before.messages[-5].tool_calls]
    moved = '{"source":"a","destination":"b"}'
    assert read == [("move_file", moved), ("list_directory", "{}"), ("unnamed", moved), ("move_file", moved)]
    assert reply.message.content == "Done."


def test_whole_calls_with_one_index_and_one_id_stay_apart():
    part = {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"x": 1}'}}]}
    with Server(faults=[chat(part, part)]) as server:
        calls = open_model(server.settings()).reply(tool_request()).message.tool_calls
    assert [call.arguments for call in calls] == ['{"x": 1}'] * 2 and calls[0].id != calls[1].id


def test_content_in_chunks_is_read_and_its_thinking_is_kept_apart():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Odette?"}]}
    chunks = [thought, {"type": "text", "text": "Dar"}]
    whole = {"choices": [{"message": {"content": [*chunks, "ius"]}, "finish_reason": "stop"}]}
    with Server(faults=[chat({"content": chunks}, {"content": "ius"}), Canned(whole)]) as server:
        for _ in range(2):
            message = open_model(server.settings()).reply(tool_request()).message
            assert (message.content, message.reasoning) == ("Darius", {"thinking": "Odette?"})


FAILED = {
    "code": "tool_use_failed",
    "message": "Failed.",
    "failed_generation": "<function=move_file{rate limit",
}


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        *((name, Refused("", body={"error": FAILED})) for name in PROTOCOLS),
        ("compat/x", Canned([{"error": FAILED}])),
        ("ollama/x", Refused("error parsing tool call: raw='move_file {'", 500, "api_error")),
        ("gemini/gemini-3.5-flash", chat(finish="function_call_filter: MALFORMED_FUNCTION_CALL")),
    ],
)
def test_a_call_that_the_host_could_not_parse_is_the_models_bad_call(name, fault):
    with Server(faults=[fault]) as server:
        model, request = open_model(server.settings(name)), tool_request()
        reply = model.reply(request)
        assert "could not parse" in reply.message.tool_calls[0].arguments and len(server.requests) == 1
        assert model.reply(after(request, reply)).stop == "end"


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("compat/local", chat({}, finish="tool_calls", usage={"prompt_tokens": 9, "completion_tokens": 9})),
        ("anthropic/local", with_calls("anthropic", [])),
    ],
)
def test_a_call_that_the_host_lost_gets_a_tool_error_and_not_the_end_of_the_attempt(name, lost):
    with Server(faults=[lost]) as server:
        model, request = open_model(server.settings(name)), tool_request(1)
        reply = model.reply(request)
        assert (len(reply.message.tool_calls), reply.usage.output) == (1, 9)
        assert model.reply(after(request, reply)).stop == "end"


@pytest.mark.parametrize(
    ("finish", "stop"), [("MAX_TOKENS", "length"), ("content_filter: PROHIBITED_CONTENT", "refusal")]
)
def test_other_spellings_of_a_finish_are_read(finish, stop):
    with Server(faults=[chat({"content": "Half"}, finish=finish)]) as server:
        assert open_model(server.settings()).reply(tool_request(1)).stop == stop


def test_an_error_inside_a_choice_is_tried_again():
    choice = {
        "delta": {"content": "Half"},
        "finish_reason": "stop",
        "error": {"code": 502, "message": "Down."},
    }
    with Server(faults=[Canned([{"choices": [choice]}])]) as server:
        assert open_model(server.settings()).reply(tool_request(1)).message.content == "Done."


def test_a_count_of_minus_one_is_no_count():
    unknown = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), -1)
    with Server(faults=[chat({"content": "Quite done."}, usage=unknown)]) as server:
        usage = open_model(server.settings()).reply(replace(tool_request(1), tokens=300)).usage
    assert usage.input == 300 and usage.output > 0


def test_the_table_scores_each_fault_as_whose_it_is_and_names_the_fix(tmp_path):
    left = Recorder('<\uff5cDSML\uff5cinvoke name="move_file">')
    in_thought = chat({"reasoning_content": "<|tool_call_begin|>functions.move_file:0"})
    with (
        Server(left) as unparsed,
        Server(faults=[in_thought]) as thought,
        Server(faults=repeat(Refused("", body={"error": FAILED}))) as clumsy,
        Server(hosted_solver(), counts_cached=False, states_window=False) as uncached,
        Server(hosted_solver(), thinks_for=50_000) as slow,
    ):
        servers = {"left": unparsed, "thought": thought, "clumsy": clumsy, "uncached": uncached, "slow": slow}
        models = [server.settings("compat/minimax", label=label) for label, server in servers.items()]
        results, table = run(tmp_path, *models, condition="full", length="5k", max_turns=6)
    assert {r.model: (r.status, r.ending, r.failure) for r in results} == {
        "left": ("failed", "finished", "unparsed_call"),
        "thought": ("failed", "finished", "unparsed_call"),
        "clumsy": ("failed", "turn_limit", "no_action"),
        "uncached": ("passed", "finished", None),
        "slow": ("failed", "output_limit", "no_action"),
    }
    details = {result.model: result.failure_detail for result in results}
    assert "DeepSeek markup" in details["left"] and "reply's reasoning" in details["thought"]
    assert "left: 1 failure ended on an unparsed call. Start the server" in table
    assert "slow: 1 failure ended at the output limit. Raise --max-output" in table


def test_without_a_judge_the_strict_score_stands_for_every_reply(tmp_path):
    solver, asked = hosted_solver(domain="numeric"), []

    def boxed(request):
        asked.append(request)
        answer = solver.reply(request).message.content.rpartition("】")[2].strip()
        return f"\\boxed{{{answer if len(asked) < 4 else 987654321}}}"

    with Server(boxed) as server:
        results, table = run(tmp_path, server.settings(), domain="numeric", samples=4, concurrency=1)
    assert sorted(result.status for result in results) == ["failed", *["unjudged"] * 3]
    assert "4 of 4 scored" in table and " 75" in table and " 0.0%" not in table and "strict score" in table
    assert sorted(row["score"] for row in rulekeep.load_results(tmp_path / "run")) == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "answer",
    [
        Canned({"error": "Unexpected endpoint or method. (POST /chat/completions). Returning 200 anyway"}),
        Canned({"error": {"message": "Nothing here."}}),
        Canned(b"<html>Welcome</html>", "text/html"),
    ],
)
@pytest.mark.parametrize("name", PROTOCOLS[1:])
def test_a_200_at_an_address_without_v1_stops_the_model_at_once(name, answer):
    with Server(faults=repeat(answer)) as server:
        model = open_model(server.settings(name, base_url=server.url.removesuffix("/v1")))
        for _ in range(2):
            with pytest.raises(FatalModelError, match="ends in /v1"):
                model.reply(tool_request())
    assert len(server.requests) == 1


def test_an_error_in_a_200_at_the_right_address_is_tried_again():
    with Server(faults=[Canned({"error": "Try later."})]) as server:
        assert open_model(server.settings()).reply(tool_request()).stop == "end"
