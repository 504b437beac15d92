"""A host's side of Chat Completions."""

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall
from support.dialects.common import (
    THOUGHT,
    OpenAIErrors,
    Prompt,
    Refused,
    check_fields,
    check_pairs,
    demand,
    halves,
    heading,
    loads_or,
    text_of,
)
from support.prompt_cache import Unit


class Chat(OpenAIErrors):
    named_events = False
    overflow = ("This model's maximum context length is {window} tokens. You requested {tokens}.", None)
    _VENDOR_FIELDS = (
        "thinking",
        "enable_thinking",
        "thinking_budget",
        "reasoning",
        "plugins",
        "chat_template_kwargs",
    )

    def parse(self, body):
        from openai.types.chat.completion_create_params import CompletionCreateParamsBase

        check_fields(body, CompletionCreateParamsBase, self._VENDOR_FIELDS)
        functions = [tool["function"] for tool in body.get("tools", ())]
        tools = [ToolSpec(f["name"], f.get("description", ""), f["parameters"]) for f in functions]
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or 4096
        rules = "messages" if body["model"].startswith("anthropic/") else "automatic"  # As on OpenRouter.
        prompt = Prompt(limit, tools, rules, [heading(body)])
        thinks = body["model"].startswith(("deepseek", "kimi")) and body.get("thinking") != {
            "type": "disabled"
        }
        for chat in body["messages"]:
            calls = tuple(self._call(call) for call in chat.get("tool_calls") or ())
            demand(not (thinks and calls) or chat.get("reasoning_content"), "reasoning_content is missing")
            demand(not {"is_error", "inline"} & set(chat), "An unknown field in a message")
            if chat.get("reasoning_content", " ") != " ":
                prompt.signatures.append((chat["reasoning_content"].removeprefix(THOUGHT), len(prompt.units)))
                prompt.thought_before.update(call.id for call in calls)
            role, text = chat["role"].replace("developer", "system"), text_of(chat.get("content"))
            prompt.messages.append(Message(role, text, calls, chat.get("tool_call_id")))
            marked = isinstance(chat.get("content"), list) and any(
                "cache_control" in p for p in chat["content"]
            )
            kind = "tool_result" if role == "tool" else "text"
            prompt.units.append(Unit(f"{role} {text} {' '.join(map(' '.join, calls))}", marked, kind))
        check_pairs(prompt.messages, r".{1,40}")
        return prompt

    def _call(self, call):
        function = call["function"]
        demand(isinstance(loads_or(function["arguments"], None), dict), "arguments must be a JSON object")
        return ToolCall(call["id"], function["name"], function["arguments"])

    def response(self, body, reply, signature):
        usage, chat = reply.usage, {"role": "assistant", "content": reply.message.content or None}
        if signature:
            chat["reasoning_content"] = THOUGHT + signature
        if reply.message.tool_calls:
            chat["tool_calls"] = [
                {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id_, name, arguments in reply.message.tool_calls
            ]
        stops = {"end": "stop", "tools": "tool_calls", "length": "length", "refusal": "content_filter"}
        gemini = body["model"].startswith("gemini-3")
        for call in chat.get("tool_calls", [])[:gemini]:
            call["extra_content"] = {"google": {"thought_signature": f"signed {call['id']}"}}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": reply.served,
            "choices": [{"index": 0, "message": chat, "finish_reason": stops[reply.stop]}],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output - usage.reasoning * gemini,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {
                    "cached_tokens": usage.cache_read,
                    "cache_write_tokens": usage.cache_write,
                },
                "completion_tokens_details": None if gemini else {"reasoning_tokens": usage.reasoning},
            },
        }

    def events(self, body, response, reply):
        [choice] = response["choices"]
        chat, chunk = choice["message"], response | {"object": "chat.completion.chunk", "usage": None}
        deltas = [{"role": "assistant"}]
        deltas += [
            {name: part} for name in ("reasoning_content", "content") for part in halves(chat.get(name) or "")
        ]
        for index, call in enumerate(chat.get("tool_calls", ())):
            deltas.append(
                {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
            )
            for part in halves(call["function"]["arguments"]):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
        for delta in deltas:
            yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        if body.get("stream_options", {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": response["usage"]}

    def stream_error(self):
        return self.error(Refused("The server had an error.", kind="server_error"))
