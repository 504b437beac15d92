"""Our messages, tools and usage in Inspect's types, and back."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from inspect_ai import model, tool

from rulekeep.agents.model import Usage
from rulekeep.environment import Environment
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall

_ERROR = "Error: "
"""Inspect puts this before the text of a tool error, and so do our tools."""


def to_inspect(messages: Sequence[Message]) -> list[model.ChatMessage]:
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    chat: list[model.ChatMessage] = []
    for role, run in groupby(messages, lambda message: message.role):
        if role == "system":
            chat += [model.ChatMessageSystem(content=message.content) for message in run]
        elif role == "user":
            chat.append(model.ChatMessageUser(content="\n\n".join(message.content for message in run)))
        elif role == "assistant":
            chat += map(_assistant, run)
        else:
            chat += [_result(message, names[message.tool_call_id or ""]) for message in run]
    return chat


def _assistant(message: Message) -> model.ChatMessageAssistant:
    calls = [tool.ToolCall(call.id, call.name, json.loads(call.arguments)) for call in message.tool_calls]
    return model.ChatMessageAssistant(content=message.content, tool_calls=calls or None)


def _result(message: Message, name: str) -> model.ChatMessageTool:
    error = tool.ToolCallError("unknown", message.content.removeprefix(_ERROR)) if message.is_error else None
    return model.ChatMessageTool(
        content=message.content, tool_call_id=message.tool_call_id, function=name, error=error
    )


def from_inspect(message: model.ChatMessage) -> Message:
    if message.role == "tool":
        text = _ERROR + message.error.message if message.error else message.text
        return Message("tool", text, tool_call_id=message.tool_call_id, is_error=bool(message.error))
    made = message.tool_calls if message.role == "assistant" else None
    calls = (ToolCall(one.id, one.function, json.dumps(one.arguments)) for one in made or ())
    return Message(message.role, message.text, tuple(calls))


def tools_of(environment: Environment) -> list[tool.ToolDef]:
    return [_tool(spec, environment) for spec in environment.episode.problem.tools]


def _tool(spec: ToolSpec, environment: Environment) -> tool.ToolDef:
    async def execute(**kwargs: Any) -> str:
        output, is_error = environment.call(spec.name, json.dumps(kwargs))
        if is_error:
            raise tool.ToolError(output.removeprefix(_ERROR))
        return output

    # Inspect wants a description of each parameter. Its name is the one that tells the model nothing new.
    described = {name: {**kind, "description": name} for name, kind in spec.parameters["properties"].items()}
    parameters = tool.ToolParams.model_validate({**spec.parameters, "properties": described})
    return tool.ToolDef(execute, spec.name, spec.description, parameters, max_output=0)


def usages(outputs: Iterable[model.ModelOutput]) -> list[Usage]:
    """Inspect leaves cached tokens out of the input, and we count them in."""
    found = []
    for usage in filter(None, (output.usage for output in outputs)):
        read, written = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
        tokens = usage.input_tokens + read + written
        found.append(Usage(tokens, usage.output_tokens, read, written, usage.reasoning_tokens or 0))
    return found
