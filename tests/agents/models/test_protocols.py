"""One contract for every hosted provider, through the real SDKs against the strict server."""

import json
from dataclasses import replace

import pytest

from rulekeep.agents.model import ModelError, Overflow, Reply
from rulekeep.agents.models.providers import PROVIDERS, open_model
from rulekeep.tasks.messages import Message, ToolCall, from_chat, to_chat
from support.conversation import Recorder, after, move, text_request, tool_request
from support.server import PROTOCOLS, Server

every_protocol = pytest.mark.parametrize("name", PROTOCOLS)
MOVES = Message("assistant", "Moving 【two】.", (move("x", "é.txt"), move("y")))


def parsed(messages):
    calls = [[(c.id, c.name, json.loads(c.arguments)) for c in m.tool_calls] for m in messages]
    return [(m.role, m.content, m.tool_call_id) for m in messages], calls


@pytest.mark.parametrize("provider", [name for name, preset in PROVIDERS.items() if preset.key_variable])
def test_the_host_gets_the_request_and_we_get_its_reply(provider):
    request, model = tool_request(), Recorder(MOVES)
    with Server(model) as server:
        reply = open_model(server.settings(f"{provider}/some/model")).reply(request)
    [seen] = model.seen
    assert parsed(seen.messages) == parsed(request.messages)
    assert (tuple(seen.tools), seen.max_output) == (request.tools, 32_500)
    assert reply.message.content == MOVES.content
    assert [call[1:] for call in reply.message.tool_calls] == [call[1:] for call in MOVES.tool_calls]
    assert (reply.stop, reply.served, [reply.usage]) == ("tools", "some/model", server.usages)
    assert server.requests[0].body["stream"] is True


@every_protocol
def test_passages_and_the_question_are_joined_by_blank_lines(name):
    model = Recorder()
    with Server(model) as server:
        open_model(server.settings(name)).reply(text_request())
    joined = "\n\n".join(message.content for message in model.seen[0].messages[1:])
    assert joined == "One.\n\nTwo.\n\nWhich?"


@every_protocol
@pytest.mark.parametrize("past", [0, 1, 3, 4, 5, 12])
def test_where_the_history_ends_changes_nothing_that_the_model_sees(name, past):
    request, model = tool_request(), Recorder()
    with Server(model) as server:
        open_model(server.settings(name)).reply(replace(request, past=past))
    assert parsed(model.seen[0].messages) == parsed(request.messages)


@every_protocol
@pytest.mark.parametrize("stop", ["end", "length", "refusal"])
def test_stop_reasons(name, stop):
    with Server(Recorder(Reply(Message("assistant", "No"), stop=stop))) as server:
        reply = open_model(server.settings(name)).reply(text_request())
    assert (reply.stop, reply.message.content) == (stop, "No")


@pytest.mark.parametrize("name", [*PROTOCOLS, "deepseek/deepseek-v4-pro", "moonshot/kimi-k3"])
def test_reasoning_is_hidden_and_comes_back_unchanged_even_after_storage(name):
    request = tool_request()
    with Server(Recorder(MOVES), thinking=True) as server:
        model = open_model(server.settings(name))
        for _ in range(3):
            reply = model.reply(request)
            assert reply.message.content == MOVES.content
            assert reply.usage.reasoning > 0
            stored = from_chat(json.loads(json.dumps(to_chat(reply.message))))
            before, request = request, after(request, replace(reply, message=stored))
        with pytest.raises(ModelError, match="without its reasoning"):
            model.reply(after(before, replace(reply, message=stored._replace(reasoning=None))))


def test_hosts_that_demand_reasoning_on_recorded_turns_get_a_space():
    with Server() as server:
        open_model(server.settings("deepseek/deepseek-v4-pro")).reply(tool_request())
        open_model(server.settings("deepseek/deepseek-v4-pro", thinking=False)).reply(tool_request())
        with pytest.raises(ModelError, match="reasoning_content is missing"):
            open_model(server.settings("compat/deepseek-v4-pro")).reply(tool_request())
    filled = [received.body["messages"][2].get("reasoning_content") for received in server.requests]
    assert filled == [" ", None, None]


@every_protocol
@pytest.mark.parametrize("arguments", ['{"source": "a', "[1]", '{"head": NaN}', "[" * 500])
def test_malformed_arguments_reach_the_caller_as_written_and_do_not_poison_the_next_turn(name, arguments):
    request = tool_request()
    with Server(Recorder(Message("assistant", "", (ToolCall("x", "move_file", arguments),)))) as server:
        model = open_model(server.settings(name))
        reply = model.reply(request)
        assert reply.message.tool_calls[0].arguments == arguments
        assert model.reply(after(request, reply)).stop == "tools"


@every_protocol
def test_half_a_surrogate_pair_does_not_fail_the_call(name):
    model = Recorder()
    with Server(model) as server:
        open_model(server.settings(name)).reply(tool_request(ask="a\ud83db"))
    assert model.seen[0].messages[-1].content == "a?b"


@every_protocol
def test_the_models_own_output_limit_replaces_the_episodes(name):
    model = Recorder()
    with Server(model) as server:
        open_model(server.settings(name, max_output=9000)).reply(tool_request())
    assert model.seen[0].max_output == 9000


@every_protocol
def test_a_prompt_past_the_window_is_an_overflow_and_is_not_sent_again(name):
    with Server(window=100) as server, pytest.raises(Overflow, match="--fit"):
        open_model(server.settings(name)).reply(tool_request())
    assert len(server.requests) == 1


@every_protocol
def test_a_host_that_refuses_a_long_native_history_gets_text_history(name):
    with Server(max_messages=50) as server:
        with pytest.raises(ModelError, match="--history text"):
            open_model(server.settings(name)).reply(tool_request(20))
        assert open_model(server.settings(name, history="text")).reply(tool_request(20)).stop == "end"


def test_openai_stores_nothing_and_openrouter_compresses_nothing():
    with Server() as server:
        open_model(server.settings("openai/gpt-6-sol")).reply(tool_request())
        open_model(server.settings("openrouter/a/b", extra_body={"plugins": [{"id": "x"}]})).reply(
            tool_request()
        )
    openai, openrouter = (received.body for received in server.requests)
    assert openai["store"] is False
    assert {tool["strict"] for tool in openai["tools"]} == {False}
    assert openrouter["plugins"] == [{"id": "context-compression", "enabled": False}, {"id": "x"}]
