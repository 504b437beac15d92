"""The server's side of OpenAI's Chat Completions."""

import time
from collections.abc import Iterator

from rulekeep.agents.model import Reply
from rulekeep.agents.models.wire import Json
from rulekeep.agents.relay import dialect
from rulekeep.tasks.messages import Message, to_chat


def read(body: Json) -> dialect.Prompt:
    if body.get("functions") or body.get("n") not in (None, 1):
        raise dialect.Unsupported("`functions`, or `n` above 1")
    tools = [tool.get("function", tool) for tool in body.get("tools") or ()]
    stops, wanted = body.get("stop") or (), body.get("response_format")
    return dialect.Prompt(
        [_message(chat) for chat in body["messages"]],
        [dialect.tool_spec(tool, "function", "parameters") for tool in tools],
        [dialect.string(stop) for stop in ([stops] if isinstance(stops, str) else stops)],
        wanted and {"type": wanted["type"], **wanted.get("json_schema", {})},
    )


def write(reply: Reply, model: str, prompt: dialect.Prompt) -> Json:
    usage = reply.usage
    finish = "tool_calls" if reply.message.tool_calls else "stop"
    return {
        "id": dialect.fresh_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": to_chat(reply.message), "finish_reason": finish}],
        "usage": {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        },
    }


def stream(response: Json, body: Json) -> Iterator[Json | str]:
    chunk = {key: response[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    (choice,) = response["choices"]
    calls = enumerate(choice["message"].get("tool_calls", ()))
    deltas: list[Json] = [{"role": "assistant", "content": choice["message"]["content"]}]
    deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in calls]
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if isinstance(options := body.get("stream_options"), dict) and options.get("include_usage"):
        yield chunk | {"choices": [], "usage": response["usage"]}
    yield "[DONE]"


def _message(chat: Json) -> Message:
    if chat["role"] == "tool":
        return dialect.tool_result(chat["tool_call_id"], chat.get("content"))
    calls = tuple(
        dialect.tool_call(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in chat.get("tool_calls") or ()
    )
    return dialect.spoken(chat["role"], chat.get("content"))._replace(tool_calls=calls)
