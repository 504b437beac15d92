"""A scaffold's own tool, made from a Python function."""

import inspect
from collections.abc import Callable

from pydantic import TypeAdapter, ValidationError

from rulekeep.sandbox.protocol import ToolResult, ToolSpec


class ToolError(Exception):
    """Raised by a tool's function to give the agent an error result."""


class Tool:
    """The function's name, docstring and annotations are what the model is told about it."""

    def __init__(self, function: Callable[..., str]) -> None:
        self._adapter: TypeAdapter[str] = TypeAdapter(function)  # type: ignore[arg-type]
        schema = self._adapter.json_schema()
        for parameter in schema["properties"].values():
            parameter.pop("title", None)
        self.spec = ToolSpec(function.__name__, " ".join((inspect.getdoc(function) or "").split()), schema)

    def run(self, arguments: str) -> ToolResult:
        try:
            return ToolResult(self._adapter.validate_json(arguments.strip() or "{}"))
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))[:80] or "arguments"
            return ToolResult(f"Error: {where}: {fault['msg']}.", is_error=True)
        except ToolError as error:
            return ToolResult(f"Error: {error}", is_error=True)
