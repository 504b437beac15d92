"""What particular hosts put on the wire, beyond what the loopback server does."""

import json
from dataclasses import replace

import pytest

from rulekeep.agents.model import Request
from rulekeep.agents.models import memo
from rulekeep.agents.models.calls import mended
from rulekeep.agents.models.failures import HostFailure
from rulekeep.agents.models.hosted import WIRES
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import DONE
from rulekeep.tasks.messages import Message
from support.conversation import text_request
from support.server import PROTOCOLS, Server

CHAT = WIRES["chat"](ModelSettings(name="minimax/x"))


def streamed(*deltas, finish="stop", **last):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return CHAT.decode(
        CHAT.assemble([*chunks, {"choices": [{"finish_reason": finish, **last}]}, {"type": DONE}])
    )


def sent_back(message):
    return json.loads(CHAT.encode(Request([message]), stream=True))["messages"][0]


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("<think>【Answer】 1</think>\n\n【Answer】 2", "【Answer】 2"),
        ("the template opened it\n</think>Two", "Two"),
        ("\n<think>never closed 【Answer】 1", ""),
        ("Use <think> and </think> tags", "Use <think> and </think> tags"),
    ],
)
def test_inline_thinking_is_hidden_and_sent_back(text, visible):
    message = streamed({"content": text[:4]}, {"content": text[4:]}).message
    assert (message.content, sent_back(message)["content"]) == (visible, text)


def test_reasoning_details_are_put_together_again():
    text, secret = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "z"}
    parts = [text | {"text": "a", "signature": None}, text | {"text": "b"}, text | {"signature": "s"}, secret]
    message = streamed(*({"reasoning_details": [part]} for part in parts)).message
    assert sent_back(message)["reasoning_details"] == [text | {"text": "ab", "signature": "s"}, secret]


@pytest.mark.parametrize(
    "marks",
    [
        [{"index": 0, "id": "a"}, {"index": 0}, {"index": 1, "id": "b"}],
        [{"index": 0, "id": "a"}, {"index": 0, "id": ""}, {"index": 0, "id": "b"}],
        [{"id": "a"}, {"id": "a"}, {"id": "b"}],
        [{"index": 0}, {"index": 0}, {"index": 1}],
    ],
)
def test_calls_are_told_apart_however_a_host_marks_them(marks):
    functions = [{"name": "f", "arguments": '{"x"'}, {"arguments": ": 1}"}, {"name": "g"}]
    reply = streamed(*({"tool_calls": [m | {"function": f}]} for m, f in zip(marks, functions, strict=True)))
    assert [call[1:] for call in reply.message.tool_calls] == [("f", '{"x": 1}'), ("g", "{}")]
    assert len({call.id for call in mended(reply.message).tool_calls} - {"", None}) == 2
    assert reply.stop == "tools"


def test_arguments_may_come_as_an_object():
    reply = streamed({"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": {"x": 1}}}]})
    assert reply.message.tool_calls == (("a", "f", '{"x":1}'),)


@pytest.mark.parametrize("cached", [{"prompt_cache_hit_tokens": 900}, {"cached_tokens": 900}])
def test_cache_reads_under_other_names(cached):
    assert streamed(usage={"prompt_tokens": 1000, "completion_tokens": 5, **cached}).usage[:3] == (
        1000,
        5,
        900,
    )


@pytest.mark.parametrize("finish", [None, "error", "insufficient_system_resource"])
def test_a_reply_that_the_host_abandoned_is_no_reply(finish):
    with pytest.raises(HostFailure) as raised:
        streamed({"content": "【Answer】 1"}, finish=finish)
    assert raised.value.passing


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_host_that_ignores_streaming_is_understood(name, monkeypatch):
    with Server() as server:
        answer = server.answer
        monkeypatch.setattr(
            server, "answer", lambda dialect, body: body.pop("stream") and answer(dialect, body)
        )
        assert open_model(server.settings(name)).reply(text_request()).message.content == "Done."


def test_histories_that_differ_anywhere_are_never_confused():
    request = text_request([f"passage {number}" for number in range(100)])
    wire = WIRES["messages"](ModelSettings(name="anthropic/x"))
    for place in range(request.past):
        messages = list(request.messages)
        messages[place] = messages[place]._replace(content=f"changed at {place}.")
        assert f"changed at {place}.".encode() in wire.encode(
            replace(request, messages=messages), stream=True
        )


def test_a_history_is_encoded_once_and_old_ones_are_let_go(monkeypatch):
    monkeypatch.setattr(memo, "MAX_CHARACTERS", 2500)
    encoded = []
    remembered = memo.HistoryMemo(lambda messages: encoded.append(messages[0].content[0]))
    histories = {letter: [Message("user", letter * 1000)] for letter in "abc"}
    for letter in "aabacab":
        remembered(list(histories[letter]))
    assert "".join(encoded) == "abcb"


def test_whole_calls_with_one_index_and_no_ids_stay_apart():
    functions = [{"name": "f", "arguments": text} for text in ('{"x": 1}', '{"x":', " 2}", "")]
    reply = streamed(*({"tool_calls": [{"index": 0, "id": "", "function": one}]} for one in functions))
    assert [call.arguments for call in reply.message.tool_calls] == ['{"x": 1}', '{"x": 2}']


def test_a_full_window_is_an_overflow_unless_the_reply_filled_it():
    assert streamed({"content": "So"}, finish="model_context_window_exceeded").stop == "length"
    with pytest.raises(HostFailure) as raised:
        streamed({"content": ""}, finish="model_context_window_exceeded")
    assert raised.value.kind == "overflow"


@pytest.mark.parametrize(
    ("thinking", "hidden", "visible"), [("on", 0, False), ("on", 90, True), ("off", 0, True)]
)
def test_reasoning_that_the_template_opened_and_the_limit_cut_is_no_answer(thinking, hidden, visible):
    wire = WIRES["chat"](ModelSettings(name="compat/x", thinking=thinking, base_url="http://127.0.0.1:1/v1"))
    cut = {"choices": [{"message": {"content": "Maybe 【Answer】 1"}, "finish_reason": "length"}]}
    usage = {"completion_tokens": 100, "completion_tokens_details": {"reasoning_tokens": hidden}}
    assert bool(wire.decode(cut | {"usage": usage}).message.content) is visible


def test_a_test_for_a_cut_leaves_the_encoded_history_in_place():
    encoded = []
    remembered = memo.HistoryMemo(lambda messages: encoded.append(messages[1].content))
    history = [Message("user", str(number)) for number in range(100)]
    for messages in (history, [history[0], Message("user", "padded"), *history[2:]], history):
        remembered(messages)
    assert encoded == ["1", "padded"]
