"""The vendors' own clients, over HTTP, against the relay and a scripted model."""

import json
from contextlib import ExitStack
from urllib.request import ProxyHandler, Request, build_opener

import anthropic
import openai
import pytest

from rulekeep.agents.model import FatalModelError, ModelError, Overflow, Reply, Usage
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.relay.server import MAX_OVERFLOWS, Relay
from rulekeep.agents.session import Session, Stopped
from rulekeep.sandbox.container.commands import Clock
from rulekeep.sandbox.container.listener import Listener
from rulekeep.sandbox.errors import SandboxError
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall
from support.scripted import Scripted, make_problem, size
from support.server import PROTOCOLS, Server

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOL = ToolSpec("bash", "Run it.", SCHEMA)
CALLS = (ToolCall("c1", "bash", '{"command": "ls \u00e9"}'), ToolCall("c2", "bash", '{"command": "pwd"}'))
THOUGHT = Message("assistant", "Looking.", CALLS, reasoning={"signature": "hidden"})
USAGE = Usage(input=100, output=10, cache_read=60, cache_write=5, reasoning=4)
OPENING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]
HELLO = json.dumps({"messages": OPENING})


@pytest.fixture(scope="module")
def listener():
    with Listener() as listener:
        yield listener
        listener.shutdown()


@pytest.fixture
def serve(listener):
    """Puts a relay behind the listener, as the container's channel would, and gives the address."""
    with ExitStack() as stack:

        def start(relay):
            stack.enter_context(listener.forwarding(lambda sent: relay.respond(*sent["request"]), Clock(60)))
            return f"http://127.0.0.1:{listener.server_address[1]}"

        yield start


def relay_for(*steps, max_turns=5):
    model = Scripted(*steps)
    session = Session(make_problem([], "Go.", max_turns=max_turns), model)
    return Relay(session), session, model


def openai_client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="x", max_retries=0, _strict_response_validation=True)


def chat_agent(url, stream):
    client, messages = openai_client(url), list(OPENING)
    settings = {"model": "m", "tools": [{"type": "function", "function": TOOL._asdict()}]}
    while True:
        if stream:
            counted = {"include_usage": True}
            deltas = openai.lib.streaming.chat.ChatCompletionStreamState()
            for chunk in client.chat.completions.create(
                messages=messages, stream=True, stream_options=counted, **settings
            ):
                deltas.handle_chunk(chunk)
            completion = deltas.get_final_completion()
        else:
            completion = client.chat.completions.create(messages=messages, **settings)
        message = completion.choices[0].message
        if completion.choices[0].finish_reason == "stop":
            return message.content, completion.usage.prompt_tokens
        messages.append(message.to_dict())
        messages += [
            {"role": "tool", "tool_call_id": c.id, "content": f"ran {c.id}"} for c in message.tool_calls
        ]


def responses_agent(url, stream):
    client, items = openai_client(url), OPENING[1:]
    settings = {"model": "m", "instructions": "Be brief.", "tools": [{"type": "function", **TOOL._asdict()}]}
    while True:
        if stream:
            with client.responses.stream(input=items, **settings) as events:
                response = events.get_final_response()
        else:
            response = client.responses.create(input=items, **settings)
        calls = [item.call_id for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text, response.usage.input_tokens
        items += [item.to_dict() for item in response.output]
        items += [{"type": "function_call_output", "call_id": c, "output": f"ran {c}"} for c in calls]


def messages_agent(url, stream):
    client, turns = anthropic.Anthropic(base_url=url, api_key="x", max_retries=0), OPENING[1:]
    tools = [{"name": TOOL.name, "description": TOOL.description, "input_schema": SCHEMA}]
    settings = {
        "model": "m",
        "max_tokens": 99,
        "system": [{"type": "text", "text": "Be brief."}],
        "tools": tools,
    }
    while True:
        if stream:
            with client.messages.stream(messages=turns, **settings) as events:
                message = events.get_final_message()
        else:
            message = client.messages.create(messages=turns, **settings)
        if message.stop_reason == "end_turn":
            usage = message.usage
            cached = usage.cache_read_input_tokens + usage.cache_creation_input_tokens
            return message.content[0].text, usage.input_tokens + cached
        calls = [block.id for block in message.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": c, "content": f"ran {c}"} for c in calls]
        turns += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]


AGENTS = [chat_agent, responses_agent, messages_agent]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("agent", AGENTS)
def test_a_conversation_passes_through_unchanged_and_is_metered(serve, agent, stream):
    done = Message("assistant", "Done \u2713")
    relay, session, model = relay_for(Reply(THOUGHT, USAGE, "tools"), Reply(done, USAGE))
    assert agent(serve(relay), stream) == (done.content, USAGE.input)
    results = [Message("tool", f"ran {call.id}", tool_call_id=call.id) for call in CALLS]
    last = model.requests[-1]
    assert last.messages == [Message("system", "Be brief."), Message("user", "Go."), THOUGHT, *results]
    assert last.tools == [TOOL]
    assert [request.tokens for request in model.requests] == [size(request) for request in model.requests]
    assert session.rollout.messages == [THOUGHT, *results, done]
    assert session.rollout.calls == [USAGE, USAGE]
    assert relay.failure is None


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize("agent", AGENTS)
def test_any_provider_can_stand_behind_any_protocol(serve, monkeypatch, agent, name):
    """The strict host refuses a second turn unless its reasoning comes back unchanged."""
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "sk-test")
    with Server(Scripted(THOUGHT._replace(reasoning=None)), thinking=True) as host:
        session = Session(make_problem([], "Go.", max_turns=2), open_model(host.settings(name)))
        assert agent(serve(Relay(session)), stream=True)[0] == "Done."
    assert session.rollout.messages[0].reasoning
    assert session.rollout.calls == host.usages


@pytest.mark.parametrize("agent", AGENTS)
def test_a_client_sees_an_overflow_as_its_vendor_s_error(serve, agent):
    relay, _, _ = relay_for(Overflow("m: HTTP 400: prompt is too long: 2100 tokens > 2000 maximum"))
    with pytest.raises(
        (openai.APIError, anthropic.BadRequestError), match="too long: 2100 tokens > 2000 maximum"
    ):
        agent(serve(relay), stream=True)
    assert isinstance(relay.failure, Overflow)


def test_counting_and_listing_cost_no_turn(serve):
    relay, _, model = relay_for()
    url = serve(relay)
    client = anthropic.Anthropic(base_url=url, api_key="x", max_retries=0)
    assert 0 < client.messages.count_tokens(model="m", messages=OPENING[1:]).input_tokens < 10
    assert [listed.id for listed in openai.OpenAI(base_url=f"{url}/v1", api_key="x").models.list()] == [
        "relay"
    ]
    assert model.requests == []


def test_a_chunked_body_is_read(serve):
    relay, _, _ = relay_for("Hi.")
    pieces = iter([HELLO[:9].encode(), HELLO[9:].encode()])
    with build_opener(ProxyHandler({})).open(
        Request(f"{serve(relay)}/v1/chat/completions", pieces)
    ) as answer:
        assert json.load(answer)["choices"][0]["message"]["content"] == "Hi."


def post(relay, body=HELLO, path="/v1/chat/completions"):
    return relay.respond("POST", path, body if isinstance(body, str) else json.dumps(body))


def test_hidden_reasoning_never_reaches_the_program():
    assert "hidden" not in post(relay_for(THOUGHT)[0]).body


def test_stop_sequences_cut_the_reply():
    answer = post(
        relay_for("Act: ls\nObservation: made up")[0], {"messages": OPENING, "stop": "Observation:"}
    )
    assert json.loads(answer.body)["choices"][0]["message"]["content"] == "Act: ls\n"


def test_an_agent_that_shortens_its_prompt_recovers_but_cannot_try_for_ever():
    relay, _, _ = relay_for(Overflow(), "Fine.", *[Overflow()] * MAX_OVERFLOWS)
    assert [post(relay).status, post(relay).status, relay.failure] == [400, 200, None]
    assert [post(relay) is None for _ in range(MAX_OVERFLOWS)] == [False, False, True]
    assert relay.failure.ending == "outgrew_window"


@pytest.mark.parametrize("error", [ModelError("down"), FatalModelError("bad key sk-secret"), LookupError()])
def test_a_failure_ends_the_program_and_tells_it_nothing(error):
    relay, _, _ = relay_for(error)
    assert post(relay) is None
    assert relay.failure is error


def test_the_turn_limit_ends_the_program():
    relay, _, model = relay_for(max_turns=2)
    assert [post(relay) is None for _ in range(3)] == [False, False, True]
    assert isinstance(relay.failure, Stopped)
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("chat/completions", "{", "cannot read"),
        ("chat/completions", [], "cannot read"),
        ("chat/completions", {"messages": []}, "no messages"),
        ("chat/completions", {"messages": [{"role": "user", "content": 7}]}, "expected a string"),
        (
            "chat/completions",
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "image_url",
        ),
        ("chat/completions", {"messages": OPENING, "response_format": {"type": "grammar"}}, "grammar"),
        ("responses", {"input": "Go.", "previous_response_id": "resp_1"}, "stored conversations"),
        ("responses", {"input": "Go.", "tools": [{"type": "code_interpreter"}]}, "code_interpreter"),
        (
            "messages",
            {"messages": OPENING[1:], "tools": [{"type": "bash_20250124", "name": "bash"}]},
            "bash_2",
        ),
    ],
)
def test_what_cannot_be_passed_on_is_refused_and_never_scored(path, body, words):
    relay, _, model = relay_for()
    answer = post(relay, body, f"/v1/{path}")
    assert answer.status == 400
    assert words in json.loads(answer.body)["error"]["message"]
    assert isinstance(relay.failure, SandboxError)
    assert model.requests == []


def test_probing_for_an_endpoint_is_harmless():
    relay, _, _ = relay_for()
    assert post(relay, path="/v1/embeddings").status == 404
    assert relay.failure is None


def test_a_reply_that_runs_on_past_a_stop_sequence_to_the_limit_is_whole():
    relay, _, _ = relay_for(Reply(Message("assistant", "Act: ls\nObservation: made"), stop="length"))
    [choice] = json.loads(post(relay, {"messages": OPENING, "stop": "Observation:"}).body)["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Act: ls\n", "stop")


@pytest.mark.parametrize(
    ("said", "failure"), [([], Overflow), ([{"role": "assistant", "content": "Hi."}], Stopped)]
)
def test_a_greeting_does_not_make_an_overflow_the_agents_doing(said, failure):
    relay, _, _ = relay_for("Hi.", Overflow())
    post(relay)
    post(relay, {"messages": [*OPENING, *said, {"role": "user", "content": "history " * 200}]})
    assert type(relay.failure) is failure
