"""Anthropic's Messages protocol."""

import json
from collections.abc import Iterable, Sequence
from typing import Literal

from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.agents.models.failures import HostFailure, ended_early
from rulekeep.agents.models.memo import HistoryMemo
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import Json, Wire, arguments_object, body_json, items_json, join_neighbours
from rulekeep.tasks.messages import Message, ToolCall

_BREAKPOINT = {"type": "ephemeral"}
_THINKING = ("thinking", "redacted_thinking")
_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_STOPS: dict[str, Literal["tools", "length", "refusal"]] = {
    "tool_use": "tools",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class MessagesWire(Wire):
    path = "/v1/messages"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._past = HistoryMemo(_encode_past)

    def encode(self, request: Request, stream: bool) -> bytes:
        fields = {**self._fields, "max_tokens": request.max_output}
        messages, start = request.messages, 0
        while start < len(messages) and messages[start].role == "system":
            start += 1
        if system := "\n\n".join(message.content for message in messages[:start]).strip():
            fields["system"] = system
        if request.tools:
            fields["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        if request.json_schema:  # It has no mode for any object.
            strict = {"type": "json_schema", "schema": request.json_schema}
            fields["output_config"] = fields.get("output_config", {}) | {"format": strict}
        if stream:
            fields["stream"] = True
        split = max(start, request.cached or request.past)
        past, last = self._past(messages[start:split])
        if self._wants_cache(request):
            # One breakpoint ends the history, for the other queries. The other follows the turns.
            last = [_with_breakpoint(turn) for turn in last]
            fields["cache_control"] = _BREAKPOINT
        return body_json(fields, "messages", past, _continued(last, _turns(messages[split:])))

    def assemble(self, events: Iterable[Json]) -> Json:
        response: Json = {}
        blocks: dict[int, Json] = {}
        complete = False
        for event in events:
            match event["type"]:
                case "message_start":
                    response = event["message"]
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta" if field := _DELTAS.get(event["delta"]["type"]):
                    block = blocks[event["index"]]
                    block[field] = (block.get(field) or "") + event["delta"][field]
                case "message_delta":
                    counts = {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
                    response |= event["delta"] | {"usage": (response.get("usage") or {}) | counts}
                case "message_stop":
                    complete = True
        if not complete:
            raise ended_early()
        return response | {"content": list(blocks.values())}

    def decode(self, response: Json) -> Reply:
        stop = response["stop_reason"]
        if stop in (None, "schema_enforcement_failed"):
            raise HostFailure(f"the reply is incomplete: its stop reason is {stop}")
        blocks, calls = response["content"] or [], []
        for block in blocks:
            if block["type"] == "tool_use":
                arguments = block.pop("partial_json", "") or _input(block.get("input"))
                block["input"] = arguments_object(arguments)
                calls.append(ToolCall(block.get("id"), block.get("name"), arguments))
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        # Thinking is signed where it stands among the other blocks, so all of them are kept.
        reasoning = {"blocks": blocks} if any(block["type"] in _THINKING for block in blocks) else None
        message = Message("assistant", text, tuple(calls), reasoning=reasoning)
        return Reply(
            message, _usage(response.get("usage") or {}), _STOPS.get(stop, "end"), response.get("model")
        )


def _input(given: object) -> str:
    return given if isinstance(given, str) else json.dumps({} if given is None else given, ensure_ascii=False)


def _usage(usage: Json) -> Usage:
    read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    thinking = (usage.get("output_tokens_details") or {}).get("thinking_tokens") or 0
    fresh, output = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
    return Usage(fresh + read + written, output, read, written, thinking)


def _encode_past(past: Sequence[Message]) -> tuple[bytes, list[Json]]:
    """All but the last turn, encoded, and the last, which may gain a breakpoint or further blocks."""
    turns = _turns(past)
    return items_json(turns[:-1]), turns[-1:]


def _turns(messages: Sequence[Message]) -> list[Json]:
    turns: list[Json] = []
    for message in join_neighbours(messages):
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _blocks(message)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        result: Json = {
            "type": "tool_result",
            "tool_use_id": message.tool_call_id,
            "content": message.content,
        }
        return [result | {"is_error": True} if message.is_error else result]
    if message.reasoning and "blocks" in message.reasoning:
        return [
            block for block in message.reasoning["blocks"] if block["type"] != "text" or block["text"].strip()
        ]
    blocks: list[Json] = [{"type": "text", "text": message.content}] if message.content.strip() else []
    for id_, name, arguments in message.tool_calls:
        blocks.append({"type": "tool_use", "id": id_, "name": name, "input": arguments_object(arguments)})
    return blocks


def _with_breakpoint(turn: Json) -> Json:
    *blocks, last = turn["content"]
    if last["type"] in _THINKING:
        return turn
    return turn | {"content": [*blocks, last | {"cache_control": _BREAKPOINT}]}


def _continued(last: list[Json], turns: list[Json]) -> list[Json]:
    """The history's last turn and those after it. If two user turns meet, they stay separate blocks."""
    if not (last and turns and last[0]["role"] == turns[0]["role"]):
        return last + turns
    before, (first, *rest) = last[0]["content"], turns[0]["content"]
    if before[-1]["type"] == first["type"] == "text":
        first = first | {"text": "\n\n" + first["text"]}
    return [turns[0] | {"content": [*before, first, *rest]}, *turns[1:]]
