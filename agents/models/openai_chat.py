"""The Chat Completions protocol, as the hosts that copy it speak it."""

from collections.abc import Iterable, Sequence
from typing import Literal
from uuid import uuid4

from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.agents.models.failures import HostFailure, ended_early
from rulekeep.agents.models.memo import HistoryMemo
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import (
    DONE,
    Json,
    Wire,
    arguments_text,
    body_json,
    items_json,
    join_neighbours,
    json_object,
    split_thinking,
    to_json,
)
from rulekeep.tasks.messages import Message, ToolCall, to_chat, tool_to_chat

_REASONING_TEXTS = ("reasoning_content", "reasoning", "encrypted_content")
_REASONING = (*_REASONING_TEXTS, "reasoning_details")
_INLINE = "inline"
"""The key, in a message's reasoning, of the `<think>` text that opened its content."""
_WINDOW_FULL = "model_context_window_exceeded"
_STOPS: dict[str, Literal["length", "refusal"]] = {
    _WINDOW_FULL: "length",
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
    "sensitive": "refusal",
}
_HOST_GAVE_UP = ("error", "abort", "network_error", "insufficient_system_resource")


class ChatWire(Wire):
    path = "/chat/completions"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._fill_reasoning = settings.preset.needs_reasoning and settings.thinking is not False
        self._breakpoints = settings.model.startswith(settings.preset.needs_breakpoints)
        self._past = HistoryMemo(self._encode_past)

    def encode(self, request: Request, stream: bool) -> bytes:
        # Every such host knows `max_tokens`, and some ignore its successor without a word.
        fields = {**self._fields, "max_tokens": self._output_limit(request)}
        if request.tools:
            fields["tools"] = [tool_to_chat(tool) for tool in request.tools]
        if (schema := request.json_schema) is not None:
            strict = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": schema, "strict": True},
            }
            fields["response_format"] = strict if schema else {"type": "json_object"}
        if stream:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        messages, split = request.messages, request.past
        marked = self._breakpoints and self._wants_cache(request)
        while not marked and 0 < split < len(messages) and messages[split].role == messages[split - 1].role:
            split += 1  # Neighbours are joined, so they are encoded together.
        (past, last), turns = self._past(messages[:split]), self._messages(messages[split:])
        if marked:
            last, turns = _with_breakpoint(last), _with_breakpoint(turns)
        return body_json(fields, "messages", past, last + turns)

    def _encode_past(self, past: Sequence[Message]) -> tuple[bytes, list[Json]]:
        """All but the last message, encoded, and the last, which may gain a breakpoint."""
        chats = self._messages(past)
        return items_json(chats[:-1]), chats[-1:]

    def _messages(self, messages: Sequence[Message]) -> list[Json]:
        return [self._message(message) for message in join_neighbours(messages)]

    def _message(self, message: Message) -> Json:
        chat: Json = {"role": message.role, "content": message.content}
        if message.role == "tool":
            chat["tool_call_id"] = message.tool_call_id
        elif message.role == "assistant":
            calls = tuple(ToolCall(id_, name, arguments_text(text)) for id_, name, text in message.tool_calls)
            chat = to_chat(Message("assistant", message.content, calls))
            if self._fill_reasoning:
                chat["reasoning_content"] = " "
            if reasoning := message.reasoning:
                chat |= {field: reasoning[field] for field in _REASONING if field in reasoning}
                chat["content"] = reasoning.get(_INLINE, "") + message.content
        return chat

    def assemble(self, events: Iterable[Json]) -> Json:
        response: Json = {}
        message: Json = {"tool_calls": [], "reasoning_details": []}
        finish, done = None, False
        for event in events:
            done |= event.get("type") == DONE
            response |= {field: event[field] for field in ("model", "usage") if event.get(field)}
            for choice in event.get("choices") or ():
                _add_delta(message, choice.get("delta") or {})
                finish = choice.get("finish_reason") or finish
                if choice.get("usage"):  # Kimi puts it here.
                    response["usage"] = choice["usage"]
        if not done and "usage" not in response:  # A host may omit either, so one is enough.
            raise ended_early()
        return response | {"choices": [{"message": message, "finish_reason": finish}]}

    def decode(self, response: Json) -> Reply:
        if not response.get("choices"):
            raise HostFailure(response)
        chat, finish = response["choices"][0]["message"], response["choices"][0].get("finish_reason")
        if not finish:
            raise ended_early()
        if finish in _HOST_GAVE_UP:
            raise HostFailure(f"the host gave up on the reply: {finish}")
        inline, text = split_thinking(chat.get("content") or chat.get("refusal") or "")
        reasoning = {field: value for field in _REASONING if (value := chat.get(field))}
        usage = chat_usage(response.get("usage") or {})
        thought_apart = inline or reasoning or 0 < usage.reasoning < usage.output
        if self._settings.thinking and _STOPS.get(finish) == "length" and not thought_apart:
            inline, text = text, ""  # The chat template opened the tag, and the limit came before its end.
        if inline:
            reasoning[_INLINE] = inline
        calls = tuple(_call(call) for call in chat.get("tool_calls") or ())
        if finish == _WINDOW_FULL and not (text or reasoning or calls):
            raise HostFailure("the prompt exceeds the context window")
        return Reply(
            Message("assistant", text, calls, reasoning=reasoning or None),
            usage,
            _STOPS.get(finish) or ("refusal" if chat.get("refusal") else "tools" if calls else "end"),
            response.get("model"),
        )


def chat_usage(usage: Json) -> Usage:
    cache = usage.get("prompt_tokens_details") or {}
    return Usage(
        usage.get("prompt_tokens") or 0,
        usage.get("completion_tokens") or 0,
        cache.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens") or 0,
        cache.get("cache_write_tokens") or 0,
        (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0,
    )


def _with_breakpoint(chats: list[Json]) -> list[Json]:
    if not (chats and chats[-1]["content"].strip()):
        return chats
    part = {"type": "text", "text": chats[-1]["content"], "cache_control": {"type": "ephemeral"}}
    return [*chats[:-1], chats[-1] | {"content": [part]}]


def _call(call: Json) -> ToolCall:
    function = call["function"]
    return ToolCall(
        call.get("id") or f"call_{uuid4().hex[:16]}", function["name"], _arguments(function) or "{}"
    )


def _arguments(function: Json) -> str:
    """Some local servers send the object itself."""
    given = function.get("arguments") or ""
    return given if isinstance(given, str) else to_json(given).decode()


def _add_delta(message: Json, delta: Json) -> None:
    for field in ("content", "refusal", *_REASONING_TEXTS):
        if delta.get(field):
            message[field] = message.get(field, "") + delta[field]
    for part in delta.get("tool_calls") or ():
        _add_call_part(message["tool_calls"], part)
    for part in delta.get("reasoning_details") or ():
        _add_detail(message["reasoning_details"], part)


def _add_call_part(calls: list[Json], part: Json) -> None:
    index, id_, function = part.get("index"), part.get("id"), part.get("function") or {}
    call = next((call for call in reversed(calls) if call["index"] == index), None)
    if call is None or _opens_another(call, id_, function):
        call = {"index": index, "id": None, "function": {"name": "", "arguments": ""}}
        calls.append(call)
    call["id"] = call["id"] or id_
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += _arguments(function)


def _opens_another(call: Json, id_: str | None, function: Json) -> bool:
    """Some hosts give every call the same index, and some repeat a call's name in each of its parts."""
    if not function.get("name"):
        return False
    if id_ and call["id"]:
        return bool(id_ != call["id"])
    return _arguments(function).startswith("{") and json_object(call["function"]["arguments"]) is not None


def _add_detail(details: list[Json], part: Json) -> None:
    """Text arrives in pieces, and its signature holds only for the whole."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
    last = details[-1] if details else {}
    if field and all(last.get(key) == part.get(key) for key in ("type", "index")):
        text = (last.get(field) or "") + (part.get(field) or "")
        last |= {key: value for key, value in part.items() if value} | {field: text}
    else:
        details.append(part)
