"""The kinds of tool in OpenAI's Responses, as the plain functions that every model can call, and back."""

import json
from collections.abc import Iterable
from zlib import crc32

from rulekeep.agents.models.wire import Json, arguments_object, json_object
from rulekeep.agents.relay import dialect
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import ToolCall

CALLS = ("function_call", "custom_tool_call", "tool_search_call")
_SEARCH = "tool_search"
_TEXT_INPUT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_LONGEST_NAME = 64


class Toolbox:
    def __init__(self) -> None:
        self.specs: dict[str, ToolSpec] = {}
        self.kinds: dict[str, Json] = {}
        """A function's name -> the fields that mark a call to the tool that it stands for."""
        self.left_out: list[str] = []

    def add(self, tools: Iterable[Json], namespace: str | None = None, found: bool = False) -> None:
        """A deferred tool is shown once a search has `found` it."""
        for tool in tools:
            kind = tool.get("type") or "function"
            if kind == "namespace":
                self.add(tool["tools"], dialect.string(tool["name"]), found)
            elif dialect.searches_the_web(tool):
                self.left_out.append(kind)
            elif found or not tool.get("defer_loading"):
                self._add(tool, kind, namespace)

    def _add(self, tool: Json, kind: str, namespace: str | None) -> None:
        if kind == _SEARCH and tool.get("execution") == "client":
            spec = dialect.tool_spec(tool | {"name": _SEARCH}, _SEARCH, "parameters")
            self.specs[_SEARCH], self.kinds[_SEARCH] = (
                spec,
                {"type": "tool_search_call", "execution": "client"},
            )
            return
        if kind == "custom":
            grammar = (tool.get("format") or {}).get("definition")
            about = f"{tool.get('description') or ''}\n\nPut the tool's raw text in `input`."
            about += f" Its grammar:\n{grammar}" * bool(grammar)
            tool = {"name": tool["name"], "description": about, "parameters": _TEXT_INPUT}
        spec = dialect.tool_spec(tool, "function", "parameters")
        name = _flat(namespace, spec.name)
        self.specs[name] = spec._replace(name=name)
        self.kinds[name] = {
            "type": "custom_tool_call" if kind == "custom" else "function_call",
            "name": spec.name,
        }
        self.kinds[name] |= {"namespace": namespace} if namespace else {}


def read_call(item: Json) -> ToolCall:
    if item["type"] == "tool_search_call":
        return dialect.tool_call(item["call_id"], _SEARCH, json.dumps(item["arguments"], ensure_ascii=False))
    custom = item["type"] == "custom_tool_call"
    arguments = json.dumps({"input": item["input"]}, ensure_ascii=False) if custom else item["arguments"]
    return dialect.tool_call(item["call_id"], _flat(item.get("namespace"), item["name"]), arguments)


def write_call(call: ToolCall, kind: Json | None) -> Json:
    item = {"id": dialect.fresh_id("fc_"), "call_id": call.id}
    item |= kind or {"type": "function_call", "name": call.name}
    if item["type"] == "custom_tool_call":
        text = (json_object(call.arguments) or {}).get("input")
        return item | {"input": text if isinstance(text, str) else call.arguments}
    searches = item["type"] == "tool_search_call"
    return {**item, "arguments": arguments_object(call.arguments) if searches else call.arguments}


def _flat(namespace: str | None, name: str) -> str:
    whole = name if namespace in (None, "functions") else f"{namespace}__{name}"
    return (
        whole if len(whole) <= _LONGEST_NAME else f"{whole[: _LONGEST_NAME - 9]}_{crc32(whole.encode()):08x}"
    )
