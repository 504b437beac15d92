"""OpenAI's Responses protocol, with nothing stored on the host."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from zlib import crc32

from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.agents.models.failures import HostFailure, ended_early
from rulekeep.agents.models.memo import HistoryMemo
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import (
    Json,
    Wire,
    arguments_text,
    as_written,
    body_json,
    items_json,
    join_neighbours,
)
from rulekeep.tasks.messages import Message, ToolCall

_BREAKPOINTS_SINCE = (5, 6)
_INCOMPLETE: dict[str | None, Literal["length", "refusal"]] = {
    "max_output_tokens": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "refusal",
}


class _Past(NamedTuple):
    encoded: bytes
    rest: list[Json]
    """The items from the last that can carry a breakpoint, which an assistant's cannot."""
    cache_key: str


class ResponsesWire(Wire):
    path = "/responses"
    least_output = 16

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._past = HistoryMemo(_encode_past)
        # Earlier models refuse breakpoints. They cache every prefix, at no charge.
        version = re.match(r"gpt-(\d+)(?:\.(\d+))?(?:-|$)", settings.model)
        self._breakpoints = bool(version and (int(version[1]), int(version[2] or 0)) >= _BREAKPOINTS_SINCE)

    def encode(self, request: Request, stream: bool) -> bytes:
        fields = {**self._fields, "max_output_tokens": request.max_output}
        if request.tools:
            # Strict mode, the default, would make every optional argument required.
            fields["tools"] = [
                {"type": "function", **tool._asdict(), "strict": False} for tool in request.tools
            ]
        if (schema := request.json_schema) is not None:
            strict = {"type": "json_schema", "name": "reply", "schema": schema, "strict": True}
            fields["text"] = fields.get("text", {}) | {
                "format": strict if schema else {"type": "json_object"}
            }
        if stream:
            fields["stream"] = True
        split = request.cached or request.past
        encoded, rest, cache_key = self._past(request.messages[:split])
        if request.cached:  # The key chooses the machine, which must be the same as the conversation grows.
            cache_key = self._past(request.messages[:2]).cache_key
        if self._wants_cache(request):
            fields.setdefault("prompt_cache_key", cache_key)
            if self._breakpoints and rest:
                rest = [_with_breakpoint(rest[0]), *rest[1:]]
        elif self._breakpoints:
            fields.setdefault("prompt_cache_options", {"mode": "explicit"})
        return body_json(fields, "input", encoded, rest + _items(request.messages[split:]))

    def assemble(self, events: Iterable[Json]) -> Json:
        response: Json | None = None
        items = []
        for event in events:
            match event["type"]:
                case "response.output_item.done":
                    items.append(event["item"])
                case "response.completed" | "response.incomplete" | "response.failed":
                    response = event["response"]
        if response is None:
            raise ended_early()
        return response | {"output": response.get("output") or items}

    def decode(self, response: Json) -> Reply:
        cause = (response.get("incomplete_details") or {}).get("reason")
        if response["status"] != "completed" and cause not in _INCOMPLETE:
            raise HostFailure(response.get("error") or f"the response is {response['status']}: {cause}")
        items = response["output"]
        made = [item for item in items if item["type"] == "function_call"]
        for item in made:
            item["arguments"] = as_written(item.get("arguments")) or "{}"
        calls = tuple(ToolCall(item.get("call_id"), item.get("name"), item["arguments"]) for item in made)
        said = [item["content"] for item in items if item["type"] == "message"]
        text = "\n\n".join("".join(p.get("text") or p.get("refusal") or "" for p in parts) for parts in said)
        refused = any(part["type"] == "refusal" for parts in said for part in parts)
        replay = any(item["type"] == "reasoning" or item.get("phase") for item in items)
        return Reply(
            Message("assistant", text, calls, reasoning={"items": items} if replay else None),
            _usage(response.get("usage") or {}),
            _INCOMPLETE.get(cause) or ("refusal" if refused else "tools" if calls else "end"),
            response.get("model"),
        )


def _usage(usage: Json) -> Usage:
    cache = usage.get("input_tokens_details") or {}
    return Usage(
        usage.get("input_tokens") or 0,
        usage.get("output_tokens") or 0,
        cache.get("cached_tokens") or 0,
        cache.get("cache_write_tokens") or 0,
        (usage.get("output_tokens_details") or {}).get("reasoning_tokens") or 0,
    )


def _encode_past(past: Sequence[Message]) -> _Past:
    items = _items(past)
    split = next((n for n in reversed(range(len(items))) if _takes_breakpoint(items[n])), len(items))
    encoded, rest = items_json(items[:split]), items[split:]
    return _Past(encoded, rest, f"rulekeep-{crc32(items_json(rest), crc32(encoded)):08x}")


def _items(messages: Sequence[Message]) -> list[Json]:
    items: list[Json] = []
    for message in join_neighbours(messages):
        if message.role == "tool":
            items.append(
                {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
            )
        elif message.reasoning and "items" in message.reasoning:
            items += message.reasoning["items"]
        else:
            if message.content:
                items.append({"role": message.role, "content": message.content})
            for call in message.tool_calls:
                arguments = arguments_text(call.arguments)
                items.append(
                    {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
                )
    return items


def _takes_breakpoint(item: Json) -> bool:
    return item.get("type") == "function_call_output" or item.get("role") in ("system", "user")


def _with_breakpoint(item: Json) -> Json:
    field = "output" if "output" in item else "content"
    return item | {
        field: [{"type": "input_text", "text": item[field], "prompt_cache_breakpoint": {"mode": "explicit"}}]
    }
