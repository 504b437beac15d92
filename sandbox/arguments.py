"""Checks a call against the tools on offer, before any backend sees it."""

import json
from collections.abc import Mapping
from typing import Any

from rulekeep.sandbox.paths import ToolError
from rulekeep.sandbox.protocol import ToolSpec

_QUOTED_CHARACTERS = 80


def parse_arguments(tools: Mapping[str, ToolSpec], name: str, text: str) -> dict[str, Any]:
    """The arguments of a call, which fit its tool's schema. A null counts as not given."""
    if name not in tools:
        raise ToolError(f"There is no tool {name[:_QUOTED_CHARACTERS]!r}. Tools: {', '.join(tools)}.")
    schema = tools[name].parameters
    given = {key: value for key, value in _json_object(text).items() if value is not None}
    for key, value in given.items():
        if key not in schema["properties"]:
            valid = ", ".join(schema["properties"])
            raise ToolError(f"{name} has no argument {key[:_QUOTED_CHARACTERS]!r}. Arguments: {valid}.")
        given[key] = (_count if schema["properties"][key]["type"] == "integer" else _string)(key, value)
    for key in schema["required"]:
        if key not in given:
            raise ToolError(f"{name} needs the argument {key!r}.")
    return given


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError):
        raise ToolError("The arguments are not valid JSON.") from None
    if not isinstance(value, dict):
        raise ToolError("The arguments must be a JSON object.")
    return value


def _string(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise ToolError(f"The argument {key!r} must be a string.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ToolError(f"The argument {key!r} is not valid Unicode.") from None
    return value


def _count(key: str, value: object) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise ToolError(f"The argument {key!r} must be a whole number, 0 or more.")
    return value
