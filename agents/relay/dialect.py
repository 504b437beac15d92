"""What the relay needs of each protocol that it serves."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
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
    output_format: Json | None = None
    """In the shape of OpenAI's Responses: a `type`, and perhaps a `schema` and `strict`."""
    left_out: Sequence[str] = ()
    """Tools that the model is not shown."""
    kinds: Mapping[str, Json] = {}
    """For the dialect's `write`: how to spell a call to each tool."""

    @property
    def schema(self) -> Json | None:
        """As `Request.json_schema`. Hosts refuse to enforce a schema that was not written to be strict."""
        wanted = self.output_format or {"type": "text"}
        return None if wanted["type"] == "text" else wanted["schema"] if wanted.get("strict") else {}


class Dialect(Protocol):
    """A module. `read` may raise any of `MALFORMED`."""

    def read(self, body: Json) -> Prompt: ...

    def write(self, reply: Reply, model: str, prompt: Prompt) -> Json: ...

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


def searches_the_web(tool: Json) -> bool:
    """Agents offer this to every model. An episode has no network, so leaving it out takes nothing away."""
    return str(tool.get("type")).startswith(("web_search", "web_fetch"))


def for_any_host(prompt: Prompt, tool_choice: object = None) -> Prompt:
    """Many hosts take a system message only at the start, and few can be made to follow a format."""
    if not prompt.messages:
        raise ValueError("there are no messages")
    start = next((n for n, one in enumerate(prompt.messages) if one.role != "system"), len(prompt.messages))
    rest = [_reminder(one.content) if one.role == "system" else one for one in prompt.messages[start:]]
    demands = []
    if isinstance(tool_choice, dict) and (name := tool_choice.get("function", tool_choice).get("name")):
        demands.append(f"Reply by calling the tool {string(name)}.")
    if prompt.schema is not None and (wanted := prompt.output_format):
        if wanted["type"] not in ("json_object", "json_schema"):
            raise Unsupported(f"the output format {wanted['type']!r}")
        schema = f" It must fit this schema: {json.dumps(wanted['schema'])}" if "schema" in wanted else ""
        demands.append(f"Give your final reply as one JSON object, with nothing else.{schema}")
    opening = [*prompt.messages[:start], *(Message("system", demand) for demand in demands)]
    return prompt._replace(messages=opening + rest)


def without_noise(prompt: Prompt, noise: re.Pattern[str]) -> Prompt:
    """A checkpoint answers only the same prompt, so a random id in a result would cost every later turn."""
    messages = [
        one._replace(content=noise.sub("", one.content)) if one.role == "tool" else one
        for one in prompt.messages
    ]
    return prompt._replace(messages=messages)


def _reminder(text: str) -> Message:
    return Message("user", f"<system-reminder>\n{text}\n</system-reminder>")


def fresh_id(prefix: str) -> str:
    return prefix + uuid4().hex[:24]
