"""The host's side of each protocol. It shares no code with the clients, so that it can catch them out."""

import json
import re
from dataclasses import dataclass, field

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall
from support.prompt_cache import Unit

THOUGHT = "Let me think. 【Answer】 hidden"


class Refused(Exception):
    def __init__(self, message, status=400, kind="invalid_request_error", code=None, headers=None):
        super().__init__(message)
        self.status, self.kind, self.code, self.headers = status, kind, code, headers or {}


def demand(condition, message, code=None):
    if not condition:
        raise Refused(message, code=code)


@dataclass
class Prompt:
    max_output: int
    tools: list
    cache_rules: str
    units: list
    messages: list = field(default_factory=list)
    signatures: list = field(default_factory=list)
    """Each piece of reasoning that came back, with the number of units before it."""
    thought_before: set = field(default_factory=set)
    """The ids of the calls that came back with their reasoning."""


def check_fields(body, params, also=()):
    extra = set(body) - params.__required_keys__ - params.__optional_keys__ - {"stream", *also}
    demand(not extra, f"Unknown parameter: {sorted(extra)}", "unknown_parameter")


def check_pairs(messages, id_pattern):
    """Ids are unique and well formed, and every call is answered before anything else is said."""
    seen, waiting = set(), set()
    for message in messages:
        if message.role == "tool":
            demand(message.tool_call_id in waiting, f"No call for the result {message.tool_call_id!r}")
            waiting.remove(message.tool_call_id)
            continue
        demand(not waiting, f"No result for the calls {sorted(waiting)}")
        for call in message.tool_calls:
            demand(call.id not in seen and re.fullmatch(id_pattern, call.id), f"Bad call id {call.id!r}")
            seen.add(call.id)
            waiting.add(call.id)
    demand(not waiting, f"No result for the calls {sorted(waiting)}")


def text_of(content):
    return content or "" if not isinstance(content, list) else "".join(part["text"] for part in content)


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def loads_or(text, default):
    try:
        return json.loads(text)
    except ValueError:
        return default


def heading(body, *settings):
    """The first unit. A change to any of this empties the cache."""
    return Unit(json.dumps([body.get(name) for name in ("model", "tools", *settings)]))


class Messages:
    named_events = True
    overflow = ("prompt is too long: {tokens} tokens > {window} maximum", None)
    too_many = ("The request has too many JSON values", "request_json_values_limit_exceeded")

    def parse(self, body):
        from anthropic.types.message_create_params import MessageCreateParamsBase

        check_fields(body, MessageCreateParamsBase)
        demand(body["messages"][-1]["role"] == "user", "This model does not support assistant prefill")
        demand(
            body.get("thinking", {}).get("budget_tokens", 0) < body["max_tokens"], "Budget over max_tokens"
        )
        tools = [
            ToolSpec(t["name"], t.get("description", ""), t["input_schema"]) for t in body.get("tools", ())
        ]
        prompt = Prompt(body["max_tokens"], tools, "messages", [heading(body, "thinking", "tool_choice")])
        if system := text_of(body.get("system")):
            prompt.messages.append(Message("system", system))
            prompt.units.append(Unit(system, "cache_control" in body["system"][-1]))
        for turn in body["messages"]:
            demand(turn["role"] in ("user", "assistant") and turn["content"], "A bad role, or no content")
            content = turn["content"]
            self._turn(
                prompt,
                turn["role"],
                [{"type": "text", "text": content}] if isinstance(content, str) else content,
            )
        if body.get("cache_control"):
            prompt.units[-1] = prompt.units[-1]._replace(breakpoint=True)
        demand(sum(unit.breakpoint for unit in prompt.units) <= 4, "At most 4 blocks may have cache_control")
        check_pairs(prompt.messages, r"[a-zA-Z0-9_-]+")
        return prompt

    def _turn(self, prompt, role, blocks):
        text, calls, thought = "", [], False
        for block in blocks:
            kind, mark = block["type"], bool(block.get("cache_control"))
            if kind == "text":
                demand(block["text"].strip(), "Text content blocks must contain non-whitespace text")
                text += block["text"]
                prompt.units.append(Unit(f"{role} {block['text']}", mark))
            elif kind == "tool_use":
                demand(isinstance(block["input"], dict), "tool_use.input must be an object")
                demand(block["name"] and "partial_json" not in block, "A bad tool_use block")
                calls.append(
                    ToolCall(block["id"], block["name"], json.dumps(block["input"], ensure_ascii=False))
                )
                prompt.units.append(Unit(" ".join(calls[-1]), mark, kind))
            elif kind == "tool_result":
                demand(not text, "tool_result blocks must come before any text")
                output = text_of(block.get("content"))
                prompt.messages.append(
                    Message("tool", output, (), block["tool_use_id"], bool(block.get("is_error")))
                )
                prompt.units.append(Unit(f"result {output}", mark, kind))
            else:
                demand(kind == "redacted_thinking" or block["thinking"] == THOUGHT, "Thinking was modified")
                demand(not (mark or text or calls), "Thinking must come first, with no cache_control")
                prompt.signatures.append((block.get("signature") or block["data"], len(prompt.units)))
                thought = True
        if thought:
            prompt.thought_before.update(call.id for call in calls)
        if text or calls:
            prompt.messages.append(Message(role, text, tuple(calls)))

    def response(self, body, reply, signature):
        usage, message = reply.usage, reply.message
        blocks = [{"type": "text", "text": message.content}] if message.content else []
        if signature:
            thinking = {"type": "thinking", "thinking": THOUGHT, "signature": signature}
            blocks = [thinking, {"type": "redacted_thinking", "data": signature}, *blocks]
        for id_, name, arguments in message.tool_calls:
            blocks.append({"type": "tool_use", "id": id_, "name": name, "input": loads_or(arguments, {})})
        stops = {"end": "end_turn", "tools": "tool_use", "length": "max_tokens", "refusal": "refusal"}
        counts = {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens_details": {"thinking_tokens": usage.reasoning},
        }
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": reply.served}
        return head | {"content": blocks, "stop_reason": stops[reply.stop], "usage": counts}

    def events(self, body, response, reply):
        usage = response["usage"] | {"output_tokens": 1}
        yield {
            "type": "message_start",
            "message": response | {"content": [], "stop_reason": None, "usage": usage},
        }
        yield {"type": "ping"}
        arguments = {call.id: call.arguments for call in reply.message.tool_calls}
        for index, block in enumerate(response["content"]):
            streamed = {
                f"{name}_delta": (name, block[name])
                for name in ("text", "thinking", "signature")
                if name in block
            }
            start = block | {name: "" for name, _ in streamed.values()}
            if block["type"] == "tool_use":
                start["input"], streamed["input_json_delta"] = {}, ("partial_json", arguments[block["id"]])
            yield {"type": "content_block_start", "index": index, "content_block": start}
            for kind, (name, text) in streamed.items():
                for part in [text] if name == "signature" else halves(text):
                    yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, name: part}}
            yield {"type": "content_block_stop", "index": index}
        usage = {"input_tokens": None, "output_tokens": reply.usage.output}
        yield {"type": "message_delta", "delta": {"stop_reason": response["stop_reason"]}, "usage": usage}
        yield {"type": "message_stop"}

    def error(self, refused):
        details = {"details": {"error_code": refused.code}} if refused.code else {}
        return {"type": "error", "error": {"type": refused.kind, "message": str(refused), **details}}

    def stream_error(self):
        return self.error(Refused("Overloaded", kind="overloaded_error"))


class _OpenAI:
    too_many = ("Invalid 'messages': array too long.", "array_above_max_length")

    def error(self, refused):
        return {"error": {"message": str(refused), "type": refused.kind, "param": None, "code": refused.code}}


class Responses(_OpenAI):
    named_events = True
    overflow = ("Your input exceeds the context window of this model.", "context_length_exceeded")

    def parse(self, body):
        from openai.types.responses.response_create_params import ResponseCreateParamsBase

        check_fields(body, ResponseCreateParamsBase)
        demand(body.get("truncation", "disabled") == "disabled", "This server refuses truncation")
        modern = bool(re.match(r"gpt-(5\.[6-9]|[6-9])", body["model"]))
        tools = [
            ToolSpec(t["name"], t.get("description", ""), t["parameters"]) for t in body.get("tools", ())
        ]
        rules = "responses" if modern else "automatic"
        prompt = Prompt(body.get("max_output_tokens") or 4096, tools, rules, [heading(body, "reasoning")])
        items = (
            [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        )
        if body.get("instructions"):
            items = [{"role": "system", "content": body["instructions"]}, *items]
        thought = False
        for item in items:
            thought = self._item(prompt, item, thought)
        marked = any(unit.breakpoint for unit in prompt.units) or "prompt_cache_options" in body
        demand(modern or not marked, "This model has no cache breakpoints", "unsupported_parameter")
        if modern and body.get("prompt_cache_options", {}).get("mode") != "explicit":
            prompt.units[-1] = prompt.units[-1]._replace(breakpoint=True)
        check_pairs(prompt.messages, r".{1,64}")
        return prompt

    def _item(self, prompt, item, thought):
        """Returns whether the turn so far has its reasoning."""
        kind, messages = item.get("type", "message"), prompt.messages
        if kind == "reasoning":
            prompt.signatures.append((item["encrypted_content"], len(prompt.units)))
            return True
        if kind == "function_call":
            call = ToolCall(item["call_id"], item["name"], item["arguments"])
            before = messages.pop() if messages[-1].role == "assistant" else Message("assistant")
            messages.append(before._replace(tool_calls=(*before.tool_calls, call)))
            prompt.units.append(Unit(" ".join(call)))
            prompt.thought_before.update([call.id] * thought)
            return thought
        role = item["role"].replace("developer", "system") if kind == "message" else "tool"
        content = item["content" if kind == "message" else "output"]
        parts = content if isinstance(content, list) else []
        demand(all((p["type"] == "input_text") == (role != "assistant") for p in parts), "A bad content type")
        demand(not (thought and role == "assistant") or item.get("phase"), "A message lost its phase")
        messages.append(Message(role, text_of(content), tool_call_id=item.get("call_id")))
        prompt.units.append(
            Unit(f"{role} {text_of(content)}", any("prompt_cache_breakpoint" in p for p in parts))
        )
        return thought and role == "assistant"

    def response(self, body, reply, signature):
        usage, message, items = reply.usage, reply.message, []
        if signature:
            items.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature})
        if message.content or not message.tool_calls:
            part = {"type": "output_text", "text": message.content, "annotations": []}
            if reply.stop == "refusal":
                part = {"type": "refusal", "refusal": message.content}
            item = {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "status": "completed",
                "content": [part],
            }
            items.append(item | {"phase": "commentary"} if signature else item)
        for id_, name, arguments in message.tool_calls:
            items.append(
                {
                    "type": "function_call",
                    "id": f"fc_{id_}",
                    "call_id": id_,
                    "name": name,
                    "arguments": arguments,
                }
            )
        cut = reply.stop == "length"
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": reply.served,
            "error": None,
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": True,
            "output": items,
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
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

    def events(self, body, response, reply):
        yield {
            "type": "response.created",
            "response": response | {"status": "in_progress", "output": [], "usage": None},
        }
        for index, item in enumerate(response["output"]):
            unfinished = item | {name: "" for name in ("arguments", "encrypted_content") if name in item}
            yield {"type": "response.output_item.added", "output_index": index, "item": unfinished}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{response['status']}", "response": response}

    def stream_error(self):
        error = {"code": "server_error", "message": "The model failed to generate a response."}
        return {"type": "response.failed", "response": {"status": "failed", "error": error, "output": []}}


class Chat(_OpenAI):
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
        prompt = Prompt(limit, tools, "automatic", [heading(body)])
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
            prompt.units.append(Unit(f"{role} {text} {' '.join(map(' '.join, calls))}"))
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
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": reply.served,
            "choices": [{"index": 0, "message": chat, "finish_reason": stops[reply.stop]}],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read},
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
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


DIALECTS = {"/v1/messages": Messages(), "/v1/responses": Responses(), "/v1/chat/completions": Chat()}
