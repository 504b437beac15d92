"""Text history and prompted tool calls."""

import json
from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulekeep.agents.model import Reply, Scorer
from rulekeep.agents.models.prompted import PromptedTools, WritesPromptedCalls
from rulekeep.agents.models.providers import adapt, open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.text_history import ReadsTextHistory, TextHistory
from rulekeep.tasks.messages import Message, ToolCall, transcript
from support.conversation import Recorder, after, move, text_request, tool_request
from support.server import PROTOCOLS, Server

FORMS = [{"history": h, "tool_calls": c} for h, c in product(("native", "text"), ("native", "prompted"))]
MOVES = Message("assistant", "Moving.", (move("x"), move("y", "é.txt")))
CALL = '{"name": "f", "arguments": {"a": 1}}'


def program(message):
    recorder = Recorder(Reply(message))
    return SimpleNamespace(reply=recorder, seen=recorder.seen)


def reply_to(text):
    return PromptedTools(program(Message("assistant", text))).reply(tool_request())


def gist(messages):
    return [(m.role, m.content, [(c.name, json.loads(c.arguments)) for c in m.tool_calls]) for m in messages]


def test_text_history_is_the_transcript_and_the_agents_own_turns_stay_native():
    request, inner = after(tool_request(), Reply(MOVES)), program(MOVES)
    TextHistory(inner).reply(request)
    [seen] = inner.seen
    assert (seen.past, seen.messages[0], seen.tools) == (2, request.messages[0], request.tools)
    assert transcript(request.messages[1 : request.past]) in seen.messages[1].content
    assert list(seen.messages[2:]) == request.messages[request.past :]


def test_a_problem_without_tools_is_left_as_it_is():
    request, inner = text_request(), program(Message("assistant", f"<tool_call>{CALL}</tool_call>"))
    assert TextHistory(PromptedTools(inner)).reply(request).message.tool_calls == ()
    assert inner.seen == [request]


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize("forms", FORMS[1:], ids=str)
def test_nothing_is_lost_on_the_way_through_any_protocol(name, forms):
    inner = program(MOVES)
    with Server(WritesPromptedCalls(ReadsTextHistory(inner)), thinking=True) as server:
        model, request = open_model(server.settings(name, **forms)), tool_request()
        reply = model.reply(request)
        model.reply(request := after(request, reply))
    assert (gist([reply.message]), reply.stop) == (gist([MOVES]), "tools")
    assert gist(inner.seen[1].messages) == gist(request.messages)
    assert ("tools" in server.requests[0].body) == (forms["tool_calls"] == "native")


@pytest.mark.parametrize("forms", FORMS, ids=str)
def test_a_builtin_model_works_through_every_form(forms):
    inner, request = program(MOVES), after(tool_request(), Reply(MOVES))
    model = adapt(inner, ModelSettings(name="builtin/solver", **forms))
    assert gist([model.reply(request).message]) == gist([MOVES])
    [seen] = inner.seen
    assert (gist(seen.messages), tuple(seen.tools), seen.past) == (
        gist(request.messages),
        request.tools,
        request.past,
    )
    assert not isinstance(model, Scorer)


def test_a_builtin_scorer_stays_one():
    inner = SimpleNamespace(reply=None, score=lambda prompt, options: (prompt, options))
    assert adapt(inner, ModelSettings(name="builtin/solver", history="text")).score("p", ["o"]) == (
        "p",
        ["o"],
    )


@pytest.mark.parametrize(
    ("text", "prose", "count"),
    [
        (f"<tool_call>{CALL}</tool_call>", "", 1),
        (
            f"First.\n<tool_call>\n{CALL}\n</tool_call>\nThen.<tool_call>{CALL}</tool_call>",
            "First.\nThen.",
            2,
        ),
        (f"<tool_call>{CALL}\n<tool_call>{CALL}", "", 2),
        (f"<tool_call>\n{CALL}\n{CALL},{CALL}\n</tool_call>", "", 3),
        (f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>", "", 1),
        ('<tool_call>{"name": "f", "parameters": {"a": 1}}</tool_call>', "", 1),
        ('<tool_call>{"name": "f", "arguments": "{\\"a\\": 1}"}</tool_call>', "", 1),
        (
            f"<tool_call>{CALL}</tool_call><tool_response>ok</tool_response><tool_call>{CALL}</tool_call>",
            "",
            1,
        ),
        (f"I would call {CALL}.", f"I would call {CALL}.", 0),
    ],
)
def test_calls_as_models_write_them(text, prose, count):
    message = reply_to(text).message
    assert gist([message]) == [("assistant", prose, [("f", {"a": 1})] * count)]
    assert len({call.id for call in message.tool_calls}) == count


def test_a_malformed_call_is_still_a_call_and_is_shown_as_it_was_written():
    text = '<tool_call>{"name": "move_file", "arguments": {"source": a}}</tool_call>'
    inner = program(Message("assistant", text))
    model = PromptedTools(inner)
    reply = model.reply(tool_request())
    model.reply(after(tool_request(), reply))
    assert (reply.stop, reply.message.tool_calls[0].name) == ("tools", "move_file")
    assert inner.seen[1].messages[-2].content == text


@pytest.mark.parametrize(("rest", "stop"), [("", "length"), ("</tool_call><tool_response>Mov", "tools")])
def test_a_reply_that_was_cut_short_stays_so_unless_only_made_up_results_were_cut(rest, stop):
    cut = Reply(Message("assistant", f"<tool_call>{CALL}{rest}"), stop="length")
    assert PromptedTools(SimpleNamespace(reply=Recorder(cut))).reply(tool_request()).stop == stop


@pytest.mark.parametrize("name", PROTOCOLS)
def test_made_up_results_do_not_go_back_with_the_reasoning(name):
    with Server(Recorder(f"<tool_call>{CALL}</tool_call><tool_response>INVENTED"), thinking=True) as server:
        model = open_model(server.settings(name, tool_calls="prompted"))
        model.reply(after(tool_request(), reply := model.reply(tool_request())))
    assert reply.message.reasoning and "INVENTED" not in json.dumps(server.requests[1].body)


def test_tools_are_offered_where_there_is_no_prefix():
    inner = program(MOVES)
    PromptedTools(inner).reply(replace(tool_request(), messages=[Message("user", "Go.")], past=0))
    assert "move_file" in inner.seen[0].messages[0].content
    assert inner.seen[0].messages[1] == Message("user", "Go.")


TRICKY = st.lists(
    st.sampled_from(["<tool_call>", "</tool_call>", "<tool_response>", CALL, "```", *'"{}\\\n\0 aé😀'])
)


@given(TRICKY.map("".join))
def test_any_argument_survives_and_any_text_parses(text):
    message = Message("assistant", "", (ToolCall("x", "write_file", json.dumps({"content": text})),) * 2)
    reply = PromptedTools(WritesPromptedCalls(program(message))).reply(tool_request())
    assert gist([reply.message]) == gist([message])
    assert reply_to(text).stop in ("end", "tools")
