"""The Chat Completions protocol, as the hosts that copy it speak it."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.agents.models.calls import with_ids
from rulekeep.agents.models.chat_deltas import REASONING_TEXTS, add_delta, texts_of
from rulekeep.agents.models.failures import HostFailure, ended_early
from rulekeep.agents.models.markup import split_thinking
from rulekeep.agents.models.memo import HistoryMemo
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import (
    DONE,
    Json,
    Wire,
    arguments_text,
    as_written,
    body_json,
    items_json,
    join_neighbours,
)
from rulekeep.tasks.messages import Message, ToolCall, to_chat, tool_to_chat

_REASONING = (*REASONING_TEXTS, "reasoning_details")
_INLINE = "inline"
"""The key, in a message's reasoning, of the `<think>` text that opened its content."""
_CHUNKS = "thinking"
"""Reasoning that came as chunks of the content. It is stored, but its host takes no field for it."""
_SIGNATURES = "extra_content"
"""Gemini signs each call in this field. A message's reasoning has them as a list, under the same key."""
_WINDOW_FULL = "model_context_window_exceeded"
_STOPS: dict[str, Literal["length", "refusal"]] = {
    _WINDOW_FULL: "length",
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "refusal",
    "sensitive": "refusal",
}
_HOST_GAVE_UP = ("error", "abort", "network_error", "insufficient_system_resource")


class _Past(NamedTuple):
    encoded: bytes
    last: list[Json]
    """The last message, which may gain a breakpoint."""
    calls: int


class ChatWire(Wire):
    path = "/chat/completions"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._fill_reasoning = settings.preset.needs_reasoning and settings.thinking is not False
        self._breakpoints = settings.model.startswith(settings.preset.needs_breakpoints)
        self._quirks, self._omits_empty = settings.quirks, settings.preset.omits_empty_content
        self._past = HistoryMemo(self._encode_past)

    def encode(self, request: Request, stream: bool) -> bytes:
        fields = {**self._fields, self._quirks.limit_field: request.max_output}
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
        messages, split = request.messages, request.cached or request.past
        marked = self._breakpoints and self._wants_cache(request)
        while not marked and 0 < split < len(messages) and _belong_together(*messages[split - 1 : split + 1]):
            split += 1
        past, last, calls = self._past(messages[:split])
        turns = self._messages(messages[split:], calls, opening=not split)
        if marked:
            last, turns = _with_breakpoint(last), _with_breakpoint(turns)
        return body_json(fields, "messages", past, last + turns)

    def _encode_past(self, past: Sequence[Message]) -> _Past:
        chats = self._messages(past, 0, opening=True)
        return _Past(items_json(chats[:-1]), chats[-1:], sum([len(message.tool_calls) for message in past]))

    def _messages(self, messages: Sequence[Message], calls_before: int, opening: bool) -> list[Json]:
        # Many chat templates refuse a system message that is not first.
        first = next((n for n, m in enumerate(messages) if m.role != "system"), len(messages)) * opening
        later = [m._replace(role="user") if m.role == "system" else m for m in messages[first:]]
        joined = join_neighbours([*messages[:first], *later])
        if form := self._quirks.call_ids:
            joined = with_ids(joined, form, calls_before)
        return [self._message(message) for message in joined]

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
            if calls and (signatures := (reasoning or {}).get(_SIGNATURES) or [self._quirks.unsigned_call]):
                for call, signature in zip(chat["tool_calls"], signatures, strict=False):
                    call |= {_SIGNATURES: signature} if signature else {}
            if calls and self._omits_empty and not chat["content"]:
                del chat["content"]
        return chat

    def assemble(self, events: Iterable[Json]) -> Json:
        response: Json = {}
        message: Json = {"tool_calls": [], "reasoning_details": []}
        finish, done = None, False
        for event in events:
            done |= event.get("type") == DONE
            response |= {field: event[field] for field in ("model", "usage") if event.get(field)}
            for choice in event.get("choices") or ():
                if choice.get("error"):
                    raise HostFailure(choice)
                add_delta(message, choice.get("delta") or {})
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
        if "MALFORMED_FUNCTION_CALL" in finish.upper() and not chat.get("tool_calls"):
            raise HostFailure(finish)
        finish = finish.partition(":")[0].lower()  # Gemini adds the filter's reason.
        chat = chat | texts_of(chat)
        inline, text = split_thinking(chat.get("content") or chat.get("refusal") or "")
        reasoning = {field: value for field in (*_REASONING, _CHUNKS) if (value := chat.get(field))}
        usage = chat_usage(response.get("usage") or {})
        if self._settings.preset.states_cost:
            usage = usage._replace(charged=_charged(response.get("usage") or {}))
        thought_apart = inline or reasoning or 0 < usage.reasoning < usage.output
        if self._settings.thinking and _STOPS.get(finish) == "length" and not thought_apart:
            inline, text = text, ""  # The chat template opened the tag, and the limit came before its end.
        if inline:
            reasoning[_INLINE] = inline
        calls = tuple(_call(call) for call in chat.get("tool_calls") or ())
        if any(signatures := [call.get(_SIGNATURES) for call in chat.get("tool_calls") or ()]):
            reasoning[_SIGNATURES] = signatures
        if finish == _WINDOW_FULL and not (text or reasoning or calls):
            raise HostFailure("the prompt exceeds the context window")
        called = calls or (finish == "tool_calls" and not text)
        return Reply(
            Message("assistant", text, calls, reasoning=reasoning or None),
            usage,
            _STOPS.get(finish) or ("refusal" if chat.get("refusal") else "tools" if called else "end"),
            response.get("model"),
        )


def chat_usage(usage: Json) -> Usage:
    cache = usage.get("prompt_tokens_details") or {}
    prompt, output = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    # Gemini and xAI bill thinking as output, but count it only in the total.
    apart = max(0, (usage.get("total_tokens") or 0) - prompt - output) if prompt > 0 else 0
    counts = (
        prompt,
        output + apart,
        cache.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens") or 0,
        cache.get("cache_write_tokens") or 0,
        (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or apart,
    )
    # Some servers give -1 for a count that they lack, which would pay into the budget.
    return Usage(*(max(0, round(count)) for count in counts))


def _charged(usage: Json) -> float:
    """With the user's own key for the host behind it, OpenRouter's `cost` is only its fee."""
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    known = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return sum(known) if known == parts else 0


def _with_breakpoint(chats: list[Json]) -> list[Json]:
    if not (chats and chats[-1]["content"].strip()):
        return chats
    part = {"type": "text", "text": chats[-1]["content"], "cache_control": {"type": "ephemeral"}}
    return [*chats[:-1], chats[-1] | {"content": [part]}]


def _belong_together(before: Message, after: Message) -> bool:
    """Neighbours are joined, and a result takes the id of its call, so each pair is encoded together."""
    return after.role == "tool" or {before.role, after.role} <= {"system", "user"}


def _call(call: Json) -> ToolCall:
    function = call.get("function") or {}
    return ToolCall(
        call.get("id") or "", function.get("name") or "", as_written(function.get("arguments")) or "{}"
    )
