"""Messages in Harbor's Agent Trajectory Interchange Format."""

import json
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any, TypeAlias

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall, tool_to_chat

Part: TypeAlias = tuple[Sequence[Message], Sequence[Message]]
"""The messages that were given for a request, and the agent's own."""


def trajectory(parts: Iterable[Part], tools: Sequence[ToolSpec], **agent: str) -> dict[str, Any]:
    """The given messages are marked as copied context, which ATIF keeps out of training data."""
    steps = []
    for given, own in parts:
        steps += [*(step | {"is_copied_context": True} for step in _steps(given)), *_steps(own)]
    about = {"name": "rulekeep", "version": version("rulekeep"), **agent}
    return {
        "schema_version": "ATIF-v1.7",
        "agent": about | {"tool_definitions": [*map(tool_to_chat, tools)]},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
    }


def _steps(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """A tool's result is no step of its own, but part of the step that called it."""
    steps: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "tool":
            result = {"source_call_id": message.tool_call_id, "content": message.content}
            steps[-1].setdefault("observation", {"results": []})["results"].append(result)
            continue
        source = "agent" if message.role == "assistant" else message.role
        calls = {"tool_calls": [*map(_call, message.tool_calls)]} if message.tool_calls else {}
        steps.append({"source": source, "message": message.content, **calls})
    return steps


def _call(call: ToolCall) -> dict[str, Any]:
    named = {"tool_call_id": call.id, "function_name": call.name}
    try:
        arguments = json.loads(call.arguments)
        json.dumps(arguments, allow_nan=False)
    except (ValueError, RecursionError):
        arguments = None
    if isinstance(arguments, dict):
        return named | {"arguments": arguments}
    return named | {"arguments": {}, "extra": {"malformed_arguments": call.arguments}}
