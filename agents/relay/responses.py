"""The server's side of OpenAI's Responses, without stored state."""

import time
from collections.abc import Iterator

from rulekeep.agents.model import Reply
from rulekeep.agents.models.wire import Json
from rulekeep.agents.relay import dialect
from rulekeep.tasks.messages import Message


def read(body: Json) -> dialect.Prompt:
    dialect.refuse_structured((body.get("text") or {}).get("format"))
    if body.get("previous_response_id") or body.get("conversation"):
        raise dialect.Unsupported("stored conversations; send every item each time")
    messages = [dialect.spoken("system", body["instructions"])] if body.get("instructions") else []
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        _add(messages, item)
    tools = [dialect.tool_spec(tool, "function", "parameters") for tool in body.get("tools") or ()]
    return dialect.Prompt(messages, tools)


def write(reply: Reply, model: str) -> Json:
    message, usage = reply.message, reply.usage
    items: list[Json] = []
    if message.content or not message.tool_calls:
        part = {"type": "output_text", "text": message.content, "annotations": [], "logprobs": []}
        items.append(
            {"type": "message", "id": dialect.fresh_id("msg_"), "role": "assistant", "content": [part]}
        )
    for call_id, name, arguments in message.tool_calls:
        call = {"call_id": call_id, "name": name, "arguments": arguments}
        items.append({"type": "function_call", "id": dialect.fresh_id("fc_"), **call})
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


def _add(messages: list[Message], item: Json) -> None:
    kind = item.get("type") or "message"
    if kind == "message":
        messages.append(dialect.spoken(item["role"], item["content"]))
    elif kind == "function_call":
        if not messages or messages[-1].role != "assistant":
            messages.append(Message("assistant"))
        call = dialect.tool_call(item["call_id"], item["name"], item["arguments"])
        messages[-1] = messages[-1]._replace(tool_calls=(*messages[-1].tool_calls, call))
    elif kind == "function_call_output":
        messages.append(dialect.tool_result(item["call_id"], item["output"]))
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
    else:
        yield "output_item.added", {"item": item | {"status": "in_progress", "arguments": ""}}
        yield "function_call_arguments.delta", where | {"delta": item["arguments"]}
        yield "function_call_arguments.done", where | {"name": item["name"], "arguments": item["arguments"]}
    yield "output_item.done", {"item": item}
