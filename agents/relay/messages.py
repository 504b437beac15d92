"""The server's side of Anthropic's Messages."""

import json
from collections.abc import Iterator

from rulekeep.agents.model import Reply
from rulekeep.agents.models.wire import Json, arguments_object
from rulekeep.agents.relay import dialect
from rulekeep.tasks.messages import Message

_NOT_TEXT = ("tool_use", "tool_result", "thinking", "redacted_thinking")


def read(body: Json) -> dialect.Prompt:
    wanted = (body.get("output_config") or {}).get("format") or body.get("output_format")
    system = [dialect.spoken("system", body["system"])] if body.get("system") else []
    tools, found = body.get("tools") or (), set[str]()
    messages = [message for turn in body["messages"] for message in _messages(turn, found)]
    # A deferred tool is shown once a result has referred to it.
    shown = [tool for tool in tools if not tool.get("defer_loading") or tool["name"] in found]
    return dialect.Prompt(
        system + messages,
        [
            dialect.tool_spec(tool, "custom", "input_schema")
            for tool in shown
            if not dialect.searches_the_web(tool)
        ],
        [dialect.string(stop) for stop in body.get("stop_sequences") or ()],
        wanted and wanted | {"strict": True},
        [tool["type"] for tool in tools if dialect.searches_the_web(tool)],
    )


def write(reply: Reply, model: str, prompt: dialect.Prompt) -> Json:
    message, usage = reply.message, reply.usage
    blocks: list[Json] = [{"type": "text", "text": message.content}] if message.content else []
    for id_, name, arguments in message.tool_calls:
        blocks.append({"type": "tool_use", "id": id_, "name": name, "input": arguments_object(arguments)})
    return {
        "id": dialect.fresh_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "tool_use" if message.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        },
    }


def stream(response: Json, body: Json) -> Iterator[Json]:
    usage = response["usage"]
    opened: Json = response | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": opened}
    for index, block in enumerate(response["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": response["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _messages(turn: Json, found: set[str]) -> Iterator[Message]:
    """The names of the tools that its results refer to are added to `found`."""
    if isinstance(turn["content"], str):
        yield dialect.spoken(turn["role"], turn["content"])
        return
    calls = []
    for block in turn["content"]:
        if block["type"] == "tool_result":
            if isinstance(content := block.get("content"), list):
                content = [
                    _referred(part, found) if part["type"] == "tool_reference" else part for part in content
                ]
            yield dialect.tool_result(block["tool_use_id"], content, bool(block.get("is_error")))
        elif block["type"] == "tool_use":
            arguments = json.dumps(block["input"], ensure_ascii=False)
            calls.append(dialect.tool_call(block["id"], block["name"], arguments))
    texts = [block for block in turn["content"] if block["type"] not in _NOT_TEXT]
    if texts or calls:
        yield dialect.spoken(turn["role"], texts)._replace(tool_calls=tuple(calls))


def _referred(part: Json, found: set[str]) -> Json:
    found.add(part["tool_name"])
    return {"type": "text", "text": f"The tool {part['tool_name']} can now be called."}
