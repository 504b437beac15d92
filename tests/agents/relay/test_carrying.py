"""What real agents send beyond text and functions, and what they need back in order to compact."""

import json
import re
from base64 import b64decode

import pytest

from rulekeep.agents.model import Overflow, Reply, Usage
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.relay.server import Relay
from rulekeep.agents.session import Session
from rulekeep.tasks.messages import Message
from support.scripted import Responder, Scripted, call, make_problem
from support.server import PROTOCOLS, Server

GO = {"role": "user", "content": "Go."}
STRICT = {"type": "object", "properties": {}, "additionalProperties": False}


def relay_for(model, window=None, max_turns=5, **settings):
    return Relay(Session(make_problem([], "Go.", max_turns=max_turns), model, window=window), **settings)


def post(relay, route="chat/completions", **body):
    answer = relay.respond("POST", f"/v1/{route}", json.dumps(body))
    return answer and json.loads(answer.body)


def words(count):
    return {"role": "user", "content": " agenda" * count}


@pytest.fixture
def keys(monkeypatch):
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "sk-test")


def test_every_kind_of_codex_tool_becomes_a_function_and_its_call_comes_back_in_kind():
    late = {"type": "function", "name": "late", "defer_loading": True}
    tools = [
        {"type": "namespace", "name": "clock", "tools": [{"type": "function", "name": "sleep"}, late]},
        {"type": "tool_search", "execution": "client", "parameters": STRICT},
        {"type": "web_search"},
    ]
    patch = {"type": "custom", "name": "patch", "format": {"type": "grammar", "definition": "start: DIFF"}}
    items = [{"type": "additional_tools", "tools": [patch]}, GO]
    calls = [call("clock__sleep", ms=1), call("patch", input="a\nb"), call("tool_search", query="late")]
    model = Scripted(calls)
    relay = relay_for(model)
    slept, patched, searched = made = post(relay, "responses", input=items, tools=tools)["output"]
    assert (slept["type"], slept["namespace"], slept["name"]) == ("function_call", "clock", "sleep")
    assert (patched["type"], patched["input"]) == ("custom_tool_call", "a\nb")
    assert (searched["type"], searched["arguments"]) == ("tool_search_call", {"query": "late"})
    results = [
        {"type": "function_call_output", "call_id": calls[0].id, "output": "Slept."},
        {"type": "custom_tool_call_output", "call_id": calls[1].id, "output": "Patched."},
        {"type": "tool_search_output", "call_id": calls[2].id, "tools": [tools[0] | {"tools": [late]}]},
    ]
    post(relay, "responses", input=[*items, *made, *results], tools=tools)
    first, second = model.requests
    assert [tool.name for tool in first.tools] == ["clock__sleep", "tool_search", "patch"]
    assert "start: DIFF" in first.tools[2].description
    assert [*second.messages[1].tool_calls] == calls
    assert second.tools[-1].name == "clock__late" and "clock__late" in second.messages[-1].content
    assert relay.turns.activity.left_out == ["web_search"]


def test_a_deferred_tool_appears_once_a_result_refers_to_it_and_a_late_system_message_is_the_user_s():
    tools = [{"name": "ToolSearch"}, {"name": "Edit", "defer_loading": True}]
    found = [{"type": "tool_reference", "tool_name": "Edit"}]
    turns = [
        GO,
        {"role": "system", "content": "It is Monday."},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "ToolSearch", "input": {}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": found}]},
    ]
    relay = relay_for(model := Scripted())
    for sent in (turns[:2], turns):
        post(relay, "messages", system="Be brief.", messages=sent, tools=tools)
    assert [[tool.name for tool in one.tools] for one in model.requests] == [
        ["ToolSearch"],
        ["ToolSearch", "Edit"],
    ]
    assert [one.role for one in model.requests[0].messages] == ["system", "user", "user"]
    assert "It is Monday." in model.requests[0].messages[2].content


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize(
    ("route", "body", "strict"),
    [
        ("chat/completions", {"response_format": {"type": "json_object"}}, False),
        ("responses", {"text": {"format": {"type": "json_schema", "schema": STRICT, "strict": True}}}, True),
        ("messages", {"output_config": {"format": {"type": "json_schema", "schema": STRICT}}}, True),
    ],
)
def test_json_is_asked_of_any_host_in_its_own_words(keys, name, route, body, strict):
    with Server(model := Scripted("```json\n{}\n```")) as host:
        answer = post(relay_for(open_model(host.settings(name))), route, messages=[GO], input=[GO], **body)
    sent = host.requests[0].body
    wanted = sent.get("response_format") or (sent.get("text") or sent.get("output_config") or {}).get(
        "format"
    )
    expected = "json_schema" if strict else None if name.startswith("anthropic") else "json_object"
    assert (wanted and wanted["type"]) == expected
    assert "one JSON object" in model.requests[0].messages[0].content
    assert '"{}"' in json.dumps(answer)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_an_agent_that_shortens_an_old_result_goes_on_under_signed_thinking(keys, name):
    with Server(Scripted(call("ls"), call("ls"), call("ls")), thinking=True, takes_bare_calls=True) as host:
        relay, sent = relay_for(open_model(host.settings(name))), [dict(GO)]
        for turn in range(4):
            if turn == 2:
                sent[2]["content"] = "[cleared]"
            answer = post(relay, messages=sent, tools=[{"type": "function", "function": {"name": "ls"}}])
            assert relay.failure is None
            sent.append(reply := answer["choices"][0]["message"])
            sent += [
                {"role": "tool", "tool_call_id": c["id"], "content": "a b"}
                for c in reply.get("tool_calls", ())
            ]
    assert reply["content"] == "Done."
    signed = [len(re.findall(r"sig-?\d", json.dumps(one.body))) for one in host.requests]
    # Only the reasoning that followed the old result is dropped.
    assert [count / signed[1] for count in signed] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("said", "tokens"),
    [
        ("prompt is too long: 40000 tokens > 32768 maximum", 40000),
        ("This model's maximum context length is 32,768 tokens. However, you requested 40,000 tokens", 40000),
        ("The input (40000 tokens) is longer than the model's context length (32768 tokens)", 40000),
        ("The input token count (40000) exceeds the maximum number of tokens allowed (32768)", 40000),
        ("request (40000 tokens) exceeds the available context size (32768 tokens)", 40000),
        ("Your request exceeded model token limit: 32768", 32769),
    ],
)
def test_any_host_s_numbers_reach_the_agent_and_its_other_words_do_not(said, tokens):
    relay = relay_for(Scripted(Overflow(f"compat/model-20990101: HTTP 400: {said}. Use --fit.")))
    message = post(relay, messages=[GO])["error"]["message"]
    assert message.startswith(f"prompt is too long: {tokens} tokens > 32768 maximum")
    assert "compat" not in message


def test_the_arm_s_window_holds_and_a_shrinking_prompt_may_go_on():
    relay = relay_for(model := Scripted(), window=1000)
    for size in range(2000, 1400, -100):
        assert "> 1000 maximum" in post(relay, messages=[words(size)])["error"]["message"]
    assert "choices" in post(relay, messages=[words(900)])
    assert (relay.failure, len(model.requests)) == (None, 1)
    assert [prompt.refused for prompt in relay.turns.activity.prompts] == [True] * 6 + [False]


def test_an_agent_that_outgrows_its_window_over_several_launches_has_only_itself_to_blame():
    relay = relay_for(Scripted(), window=1000)
    for size in (400, 800, 1600):
        relay.begin(Session(make_problem([], "Go."), Scripted()))
        post(relay, messages=[words(size)])
    assert relay.failure.ending == "outgrew_window"


def test_a_compaction_costs_no_turn_has_room_to_write_and_is_handed_over_even_if_cut_off():
    cut = Reply(Message("assistant", "So far"), Usage(5, 5), "length")
    model = Scripted(cut)
    session = Session(make_problem([], "Go."), model)
    relay = Relay(session, compaction="Summarise this")
    summary = post(relay, messages=[{"role": "user", "content": "Summarise this."}])
    assert summary["choices"][0]["message"]["content"] == "So far"
    assert "choices" in post(relay, messages=[GO])
    assert model.requests[0].max_output > 3 * model.requests[1].max_output
    assert (relay.turns.activity.compactions, session.rollout.memory_limits) == (1, {"output_limit": 1})
    assert post(relay, messages=[{"role": "user", "content": "Summarise this."}]) is None


def test_the_saved_prompts_are_what_the_model_was_sent_at_a_fraction_of_the_size():
    relay, long = relay_for(model := Responder(lambda request: "Fine.")), words(500)
    for sent in ([long], [GO], [long, GO], [long, GO, GO], [GO, long]):
        post(relay, messages=sent)
    activity = relay.turns.activity
    assert [*activity.conversations()] == [request.messages for request in model.requests]
    assert [len(prompt.messages) for prompt in activity.prompts] == [1, 1, 1, 1, 1]


@pytest.mark.weights
def test_embeddings_come_from_a_real_encoder():
    import numpy as np

    relay = relay_for(Scripted(), embedder="sentence-transformers/all-MiniLM-L6-v2")
    texts = ["Drafts go to review.", "Send each draft to the reviewer.", "It rained all night."]
    data = post(relay, "embeddings", input=texts, encoding_format="base64", dimensions=1536)["data"]
    draft, alike, unlike = (np.frombuffer(b64decode(one["embedding"]), "<f4") for one in data)
    assert len(draft) == 1536 and draft @ alike > draft @ unlike + 0.3
    assert len(post(relay, "embeddings", input="Go.")["data"][0]["embedding"]) == 384
    assert "token ids" in post(relay, "embeddings", input=[[1, 2]])["error"]["message"]
    assert "64 dimensions" in post(relay, "embeddings", input="Go.", dimensions=64)["error"]["message"]


def test_a_first_turn_that_cannot_fit_is_an_overflow_even_after_a_summary():
    relay = relay_for(Scripted("A summary."), window=1000, compaction="Summarise this")
    assert post(relay, messages=[words(600), {"role": "user", "content": "Summarise this"}])["choices"]
    assert post(relay, messages=[words(1500)])["error"]
    assert isinstance(relay.failure, Overflow)
