"""Anthropic's side of Messages."""

import json

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall
from support.dialects.common import (
    THOUGHT,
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
