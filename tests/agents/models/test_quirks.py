"""What particular models and hosts need, against the server that refuses all else."""

import json
from dataclasses import replace

import pytest
from pydantic import ValidationError

import rulekeep
from rulekeep.agents.model import ModelError, Overflow, Request
from rulekeep.agents.models.hosted import WIRES
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget import prices
from rulekeep.tasks.messages import Message, from_chat, to_chat
from support.conversation import Recorder, after, move, text_request, tool_request
from support.dialects import Refused, contracts
from support.server import Server

MOVES = Message("assistant", "", (move("x"), move("y", "b.txt")))
THINKERS = [
    "anthropic/claude-opus-5-5",
    "openai/gpt-5.5",
    "deepseek/deepseek-v4-pro",
    "minimax/MiniMax-M2.5",
    "moonshot/kimi-k3",
    "gemini/gemini-3.5-flash",
    "doubao/doubao-seed-2-0-pro",
]


@pytest.mark.parametrize("name", THINKERS)
def test_a_model_that_thinks_unasked_has_room_and_pays_for_it_and_has_a_limit(name):
    with Server(Recorder(MOVES), thinks_for=30_000) as server:
        model, request = open_model(server.settings(name)), tool_request()
        for _ in range(2):
            reply = model.reply(request)
            assert (reply.stop, reply.usage) == ("tools", server.usages[-1])
            assert reply.usage.output > reply.usage.reasoning == 30_000
            stored = from_chat(json.loads(json.dumps(to_chat(reply.message))))
            request = after(request, replace(reply, message=stored))
        assert open_model(server.settings(name, max_output=4600)).reply(request).stop == "length"


@pytest.mark.parametrize(
    ("given", "limit"),
    [
        ({"name": "compat/unknown"}, 32_500),
        ({"name": "compat/unknown", "thinking": "off"}, 500),
        ({"name": "compat/unknown", "window": 8192}, 7192),
        ({"name": "openai/gpt-4o"}, 500),
        ({"name": "openai/gpt-5.4-mini", "thinking": "low"}, 32_500),
        ({"name": "anthropic/claude-haiku-4-5", "thinking": 50_000}, 50_500),
    ],
)
def test_who_gets_room_to_think(given, limit):
    model = Recorder()
    with Server(model) as server:
        open_model(server.settings(**given)).reply(replace(tool_request(), tokens=1000))
    assert model.seen[0].max_output == limit


def test_room_to_think_never_makes_a_prompt_overflow():
    model = Recorder()
    with Server(model, window=16_000, output_in_window=True, states_window=False) as server:
        assert open_model(server.settings()).reply(tool_request()).stop == "end"
        with pytest.raises(Overflow):
            open_model(server.settings()).reply(text_request(["the " * 15_000]))
    assert [request.max_output for request in model.seen] == [12_500]


def test_a_hosts_cap_on_output_is_found_once():
    with Server(output_cap=8192) as server:
        model = open_model(server.settings("qwen/qwen-plus"))
        model.reply(tool_request())
        refused = len(server.requests) - 1
        model.reply(tool_request())
        assert (refused, len(server.requests)) == (3, 5)
        with pytest.raises(ModelError, match="Range of max_tokens"):
            open_model(server.settings("qwen/qwen-plus", max_output=9000)).reply(tool_request())


@pytest.mark.parametrize(
    ("name", "thinking", "sent"),
    [
        ("anthropic/claude-sonnet-5-5", "off", {"thinking": {"type": "between_tools"}}),
        ("anthropic/claude-haiku-4-5", "on", {"thinking": {"type": "enabled", "budget_tokens": 16_000}}),
        (
            "anthropic/claude-haiku-4-5-20251001",
            2000,
            {"thinking": {"type": "enabled", "budget_tokens": 2000}},
        ),
        ("anthropic/claude-sonnet-4-6", "on", {"thinking": {"type": "adaptive"}}),
        ("moonshot/kimi-k3", "max", {"reasoning_effort": "max"}),
        ("ollama/qwen3", "off", {"reasoning_effort": "none"}),
        ("gemini/gemini-3.5-flash", "low", {"reasoning_effort": "low"}),
    ],
)
def test_each_model_gets_its_own_switch(name, thinking, sent):
    with Server() as server:
        open_model(server.settings(name, thinking=thinking)).reply(tool_request())
    assert sent.items() <= server.requests[0].body.items()


@pytest.mark.parametrize(
    ("name", "given", "said"),
    [
        ("anthropic/claude-opus-5-5", {"thinking": "off"}, "It takes: on, an effort"),
        ("anthropic/claude-haiku-4-5", {"thinking": "high"}, "It takes: on, off, a budget"),
        ("moonshot/kimi-k3", {"thinking": "medium"}, "It takes: on, low, high, max"),
        ("moonshot/kimi-k3", {"temperature": 0}, "no temperature"),
    ],
)
def test_what_a_model_would_refuse_is_refused_before_any_call(name, given, said):
    with pytest.raises(ValidationError, match=said):
        ModelSettings(name=name, **given)


@pytest.mark.parametrize(
    "name", ["compat/mistralai/Devstral-Small", "compat/moonshotai/Kimi-K2.5", "compat/Qwen/Qwen3.5-9B"]
)
@pytest.mark.parametrize("past", [0, 3, 4, 11])
def test_histories_have_the_form_that_a_template_needs(name, past):
    request = tool_request()
    messages = [*request.messages[:-1], Message("system", "A reminder."), request.messages[-1]]
    request, seen = replace(request, messages=messages, past=past), Recorder(MOVES)
    with Server(seen) as server:
        model = open_model(server.settings(name))
        assert model.reply(after(request, model.reply(request))).stop == "tools"
    assert seen.seen[0].messages[-1] == Message("user", "A reminder.\n\nFile the new batch.")


def test_mistrals_own_validator_takes_a_real_episode():
    from mistral_common.protocol.instruct.request import ChatCompletionRequest
    from mistral_common.protocol.instruct.validator import MistralRequestValidatorV11, ValidationMode

    problem = next(rulekeep.generate(condition="zero-distance", samples=1, seed=1, workers=1)).problem

    def encode(name):
        wire = WIRES["chat"](ModelSettings(name=name, base_url="http://127.0.0.1:1/v1"))
        body = json.loads(wire.encode(Request(problem.messages, problem.tools), stream=False))
        request = ChatCompletionRequest.from_openai(body["messages"], body["tools"], model=name)
        return MistralRequestValidatorV11(ValidationMode.serving).validate_request(request)

    assert len(encode("compat/mistral-small").messages) == len(problem.messages)
    with pytest.raises(Exception, match="length of 9"):
        encode("compat/other")


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        ("claude-sonnet-5-5", {"thinking": {"type": "disabled"}}),
        ("claude-haiku-4-5", {"thinking": {"type": "adaptive"}}),
        ("kimi-k3", {"temperature": 0, "messages": []}),
        ("kimi-k3", {}),
        ("moonshotai/Kimi-K2.5", {}),
        ("mistral-small", {}),
        ("gemini-3.5-flash", {}),
        ("Qwen/Qwen3.5-9B", {}),
    ],
)
def test_the_server_refuses_what_the_clients_avoid(model, fields):
    messages = [*map(to_chat, tool_request().messages), {"role": "system", "content": "Late."}]
    with pytest.raises(Refused):
        contracts.check({"model": model, "messages": messages, **fields})


def room(name, **settings):
    plan = rulekeep.plan(model=name, length="2M", fit=True, samples=1, seed=1, workers=1, **settings)
    [load] = plan.workloads.values()
    return load.prompt * 1.1 * 1.2


def test_fit_keeps_under_openais_cap_on_input():
    for model, cap in contracts.INPUT_CAPS.items():
        assert prices.input_cap(ModelSettings(name=f"openai/{model}")) == cap
    assert 250_000 < room("openai/gpt-5.4-mini") < 272_000
    with Server(count=lambda text: 100_000) as server, pytest.raises(Overflow):
        open_model(server.settings("openai/gpt-5.4-mini")).reply(tool_request())


def test_fit_asks_a_server_for_its_context_and_leaves_most_of_a_small_one_to_the_history():
    with Server(window=32_768, ollama=True) as server:
        as_text = room("ollama/local", base_url=server.url, tools="none") / 1.2
        assert 24_000 < as_text <= 32_768 - 8192
        # With tools, room is also kept for every turn that the agent is allowed.
        assert as_text / 2 < room("ollama/local", base_url=server.url) < as_text


def test_a_protocols_short_limit_and_temperature_spare_a_model_that_thinks_unasked():
    from rulekeep.config.suite import Decoding

    decoding = Decoding(temperature=0, max_output=192, thinking_output=1536)
    assert decoding.defaults({"name": "moonshot/kimi-k3"}) == {"max_output": 1536}
    assert decoding.defaults({"name": "openai/gpt-4o"}) == {"max_output": 192, "temperature": 0}
