"""Messages as they pass between an `Environment` and its driver, in the shape of OpenAI's chat API."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, JsonValue

from rulekeep.config.validation import validated
from rulekeep.tasks.messages import Message, ToolCall, to_chat


class _Function(BaseModel):
    name: str
    arguments: JsonValue = None


class _Call(BaseModel):
    id: str | None = None
    function: _Function


class _Text(BaseModel):
    text: str = Field(validation_alias=AliasChoices("text", "refusal"))


class _Reply(BaseModel):
    """Other fields, such as `refusal` and reasoning, are passed over."""

    role: Literal["assistant"]
    content: str | list[_Text] | None = None
    tool_calls: list[_Call] | None = None
    function_call: None = None
    """The older form of a call. Passed over, it would end the request."""


def read_reply(message: object, stem: str) -> Message:
    """From a dict or an SDK's message. A call may lack its id, and hold its arguments already parsed."""
    if isinstance(message, Message | BaseModel):
        message = to_chat(message) if isinstance(message, Message) else message.model_dump()
    reply = validated(
        _Reply, message, "step() takes {'role': 'assistant', 'content': ..., 'tool_calls': [...]}"
    )
    text = "".join(part.text for part in reply.content) if isinstance(reply.content, list) else reply.content
    calls = (
        ToolCall(call.id or f"{stem}_{number}", call.function.name, _written(call.function.arguments))
        for number, call in enumerate(reply.tool_calls or ())
    )
    return Message("assistant", text or "", tuple(calls))


def _written(arguments: JsonValue) -> str:
    return arguments if isinstance(arguments, str) else json.dumps({} if arguments is None else arguments)


def sendable(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Without the fields of ours that a host would refuse."""
    return [to_chat(message._replace(is_error=False, reasoning=None)) for message in messages]
