"""The rules that all three protocols have."""

import json
import re
from dataclasses import dataclass, field

from support.prompt_cache import Unit

THOUGHT = "Let me think. 【Answer】 hidden"


class Refused(Exception):
    def __init__(self, message, status=400, kind="invalid_request_error", code=None, headers=None, body=None):
        super().__init__(message)
        self.status, self.kind, self.code, self.headers = status, kind, code, headers or {}
        self.body = body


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


class OpenAIErrors:
    too_many = ("Invalid 'messages': array too long.", "array_above_max_length")

    def error(self, refused):
        return {"error": {"message": str(refused), "type": refused.kind, "param": None, "code": refused.code}}
