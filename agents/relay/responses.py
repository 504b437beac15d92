"""The server's side of OpenAI's Responses, without stored state."""

import time
from collections.abc import Iterator

from rulekeep.agents.model import Reply
from rulekeep.agents.models.wire import Json
from rulekeep.agents.relay import dialect
from rulekeep.agents.relay.response_tools import CALLS, Toolbox, read_call, write_call
from rulekeep.tasks.messages import Message


def read(body: Json) -> dialect.Prompt:
    if body.get("previous_response_id") or body.get("conversation"):
        raise dialect.Unsupported("stored conversations; send every item each time")
    messages = [dialect.spoken("system", body["instructions"])] if body.get("instructions") else []
    items, tools = body["input"], Toolbox()
    tools.add(body.get("tools") or ())
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        _add(messages, tools, item)
    wanted = (body.get("text") or {}).get("format")
    return dialect.Prompt(messages, [*tools.specs.values()], (), wanted, tools.left_out, tools.kinds)


def write(reply: Reply, model: str, prompt: dialect.Prompt) -> Json:
    message, usage = reply.message, reply.usage
    items: list[Json] = []
    if message.content or not message.tool_calls:
        part = {"type": "output_text", "text": message.content, "annotations": [], "logprobs": []}
        items.append(
            {"type": "message", "id": dialect.fresh_id("msg_"), "role": "assistant", "content": [part]}
        )
    items += [write_call(call, prompt.kinds.get(call.name)) for call in message.tool_calls]
    return {
        "id": dialect.fresh_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": model,
        "status": "completed",
        "output": [item | {"status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        },
    }


def stream(response: Json, body: Json) -> Iterator[Json]:
    opened: Json = response | {"status": "in_progress", "output": [], "usage": None}
    events: list[tuple[str, Json]] = [(name, {"response": opened}) for name in ("created", "in_progress")]
    for index, item in enumerate(response["output"]):
        events += [(name, {"output_index": index, **fields}) for name, fields in _item_events(item)]
    events.append(("completed", {"response": response}))
    for number, (name, fields) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def failure(code: str, message: str) -> Iterator[Json]:
    """OpenAI reports an overflow inside a stream, and Codex recognises it nowhere else."""
    error = {"code": code, "message": message}
    response = {"id": dialect.fresh_id("resp_"), "object": "response", "status": "failed", "error": error}
    yield {
        "type": "error",
        "sequence_number": 0,
        **error,
        "error": {"type": "invalid_request_error", **error},
    }
    yield {"type": "response.failed", "sequence_number": 1, "response": response}


def _add(messages: list[Message], tools: Toolbox, item: Json) -> None:
    kind = item.get("type") or "message"
    if kind == "message":
        messages.append(dialect.spoken(item["role"], item["content"]))
    elif kind in CALLS:
        if not messages or messages[-1].role != "assistant":
            messages.append(Message("assistant"))
        messages[-1] = messages[-1]._replace(tool_calls=(*messages[-1].tool_calls, read_call(item)))
    elif kind in ("function_call_output", "custom_tool_call_output"):
        messages.append(dialect.tool_result(item["call_id"], item["output"]))
    elif kind == "additional_tools":
        tools.add(item["tools"])
    elif kind == "tool_search_output":
        found = Toolbox()
        for toolbox in (tools, found):
            toolbox.add(item["tools"], found=True)
        names = ", ".join(found.specs) or "none"
        messages.append(dialect.tool_result(item["call_id"], f"Tools that can now be called: {names}."))
    elif kind != "reasoning":
        raise dialect.Unsupported(f"items of type {kind!r}")


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    where: Json = {"item_id": item["id"]}
    if item["type"] == "message":
        (part,) = item["content"]
        where["content_index"] = 0
        yield "output_item.added", {"item": item | {"status": "in_progress", "content": []}}
        yield "content_part.added", where | {"part": part | {"text": ""}}
        yield "output_text.delta", where | {"delta": part["text"], "logprobs": []}
        yield "output_text.done", where | {"text": part["text"], "logprobs": []}
        yield "content_part.done", where | {"part": part}
    elif item["type"] != "function_call":
        yield "output_item.added", {"item": item | {"status": "in_progress"}}
    else:
        yield "output_item.added", {"item": item | {"status": "in_progress", "arguments": ""}}
        yield "function_call_arguments.delta", where | {"delta": item["arguments"]}
        yield "function_call_arguments.done", where | {"name": item["name"], "arguments": item["arguments"]}
    yield "output_item.done", {"item": item}
