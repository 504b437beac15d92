"""Messages, and the plain-text rendering by which their length is measured."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from rulekeep.sandbox.protocol import ToolSpec

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """JSON text, as the model wrote it. It may be malformed."""


class Message(NamedTuple):
    """One turn. A tuple, because a long history holds tens of thousands."""

    role: Role
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    is_error: bool = False
    reasoning: Mapping[str, Any] | None = None
    """Hidden reasoning, as JSON in its provider's own form. It is passed back unchanged and never graded."""


def to_chat(message: Message) -> dict[str, Any]:
    """The stored form: the OpenAI chat shape, with `is_error` and `reasoning` where they are set."""
    chat: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        chat["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    if message.tool_call_id is not None:
        chat["tool_call_id"] = message.tool_call_id
    if message.is_error:
        chat["is_error"] = True
    if message.reasoning is not None:
        chat["reasoning"] = message.reasoning
    return chat


def from_chat(chat: Mapping[str, Any]) -> Message:
    calls: tuple[ToolCall, ...] = ()
    if asked := chat.get("tool_calls"):
        calls = tuple([ToolCall(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in asked])
    return Message(
        chat["role"],
        chat.get("content") or "",
        calls,
        chat.get("tool_call_id"),
        chat.get("is_error", False),
        chat.get("reasoning"),
    )


def tool_to_chat(tool: ToolSpec) -> dict[str, Any]:
    return {"type": "function", "function": tool._asdict()}


def tool_from_chat(chat: Mapping[str, Any]) -> ToolSpec:
    return ToolSpec(**chat["function"])


_LABELS: dict[Role, str] = {"system": "System", "user": "User", "assistant": "Assistant", "tool": "Result"}
_ROLES = {label: role for role, label in _LABELS.items()}
_LABELLED = re.compile(r"^(System|User|Assistant|Result|Call): ", re.MULTILINE)
# Content that reads like a label gains a backslash, so that a transcript parses back exactly.
_LOOKS_LABELLED = re.compile(r"\n(?=\\*(?:System|User|Assistant|Result|Call): )")
_ESCAPED = re.compile(r"\n\\(?=\\*(?:System|User|Assistant|Result|Call): )")


def _entry(label: str, text: str) -> str:
    if "\n" in text and ": " in text:
        text = _LOOKS_LABELLED.sub("\n\\\\", text)
    return f"{label}: {text}\n"


def transcript(messages: Iterable[Message]) -> str:
    """The text rendering of messages. Each entry opens with a word and ends a line, so token counts add."""
    entries = []
    for message in messages:
        if message.content or not message.tool_calls:
            entries.append(_entry(_LABELS[message.role], message.content))
        for call in message.tool_calls:
            entries.append(_entry("Call", f"{call.name} {call.arguments}"))
    return "".join(entries)


def parse_transcript(text: str) -> list[Message]:
    """The messages in a transcript, with fresh call ids. Text before the first entry is dropped."""
    messages: list[Message] = []
    unanswered: list[str] = []
    parts = _LABELLED.split(text)
    for number, (label, body) in enumerate(zip(parts[1::2], parts[2::2], strict=True)):
        body = _ESCAPED.sub("\n", body.removesuffix("\n"))
        if label == "Call":
            if not messages or messages[-1].role != "assistant":
                messages.append(Message("assistant"))
            name, _, arguments = body.partition(" ")
            call = ToolCall(f"t{number}", name, arguments)
            messages[-1] = messages[-1]._replace(tool_calls=(*messages[-1].tool_calls, call))
            unanswered.append(call.id)
        elif label == "Result":
            messages.append(Message("tool", body, tool_call_id=unanswered.pop(0) if unanswered else None))
        else:
            unanswered.clear()
            messages.append(Message(_ROLES[label], body))
    return messages


def render_tools(tools: Sequence[ToolSpec]) -> str:
    return "".join(f"Tool: {tool.name} {json.dumps(tool.parameters)} {tool.description}\n" for tool in tools)


def render(messages: Iterable[Message], tools: Sequence[ToolSpec] = ()) -> str:
    """A whole prompt as text. Its token count is the prompt's length."""
    return render_tools(tools) + transcript(messages)
