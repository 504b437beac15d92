"""What the relay needs of each protocol that it serves."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

from rulekeep.agents.model import Reply
from rulekeep.agents.models.wire import Json
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall


class Unsupported(ValueError):
    """The request needs something that cannot be passed on. Dropping it would change what is measured."""


class Prompt(NamedTuple):
    messages: list[Message]
    tools: list[ToolSpec]
    stops: Sequence[str] = ()


class Dialect(Protocol):
    """A module. `read` may raise any of `MALFORMED`."""

    def read(self, body: Json) -> Prompt: ...

    def write(self, reply: Reply, model: str) -> Json: ...

    def stream(self, response: Json, body: Json) -> Iterable[Json | str]:
        """The events that spell out what `write` returned."""


MALFORMED = (AttributeError, KeyError, RecursionError, TypeError, ValueError)


def string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value.encode(errors="replace").decode()  # Half a surrogate pair would fail in the run's files.


def text_of(content: Any) -> str:
    """Content in any of its forms: nothing, a string, or a list of text parts."""
    if not isinstance(content, list):
        return "" if content is None else string(content)
    for part in content:
        if part["type"] not in ("text", "input_text", "output_text"):
            raise Unsupported(f"content of type {part['type']!r}")
    return "\n\n".join(string(part["text"]) for part in content)


def spoken(role: str, content: Any) -> Message:
    if role in ("system", "developer"):
        return Message("system", text_of(content))
    if role not in ("user", "assistant"):
        raise Unsupported(f"the role {role!r}")
    return Message("user" if role == "user" else "assistant", text_of(content))


def tool_call(id_: object, name: object, arguments: object) -> ToolCall:
    return ToolCall(string(id_), string(name), string(arguments))


def tool_result(call_id: object, content: Any, is_error: bool = False) -> Message:
    return Message("tool", text_of(content), tool_call_id=string(call_id), is_error=is_error)


def tool_spec(tool: Json, own_type: str, schema_field: str) -> ToolSpec:
    """`own_type` marks a tool that the agent runs itself. Any other is run by a provider."""
    if tool.get("type") not in (None, own_type):
        raise Unsupported(f"tools of type {tool['type']!r}")
    schema = dict(tool.get(schema_field) or {"type": "object", "properties": {}})
    return ToolSpec(string(tool["name"]), string(tool.get("description") or ""), schema)


def refuse_structured(output_format: Json | None) -> None:
    if output_format and output_format["type"] != "text":
        raise Unsupported("structured output")


def fresh_id(prefix: str) -> str:
    return prefix + uuid4().hex[:24]
