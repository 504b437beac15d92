"""OpenAI's side of Responses."""

import re

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall
from support.dialects.common import (
    OpenAIErrors,
    Prompt,
    check_fields,
    check_pairs,
    demand,
    heading,
    text_of,
)
from support.prompt_cache import Unit


class Responses(OpenAIErrors):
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
