"""How particular models differ from the rest of their provider's, as rows of data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

CallIds: TypeAlias = Literal["nine characters", "name and number"]


@dataclass(frozen=True)
class Quirks:
    thinks: bool | None = None
    """Whether it thinks when it is not told either way. None is unknown."""
    switches: Mapping[str, Any] | None = None
    """Fields of its provider's `Thinking` that are different for it."""
    fixed_sampling: bool = False
    """It refuses a temperature or a top_p."""
    call_ids: CallIds | None = None
    """The only form of call id that its chat template takes."""
    unsigned_call: Mapping[str, Any] | None = None
    """The `extra_content` of a call that the model did not make, and so did not sign."""
    limit_field: str = "max_tokens"
    """In Chat Completions. Every host knows this one, and some ignore its successor without a word."""
    output_share: int = 0
    """The tokens of its listed window that input can never use."""
    free: bool = False


_BUDGET_ONLY = {"on": {"thinking": {"type": "enabled", "budget_tokens": 16_000}}, "effort": None}

# A pattern is looked for in PROVIDER/NAME. Every row that matches applies, a later one over an earlier.
_ROWS: Mapping[str, Mapping[str, Any]] = {
    r"claude-(3|(haiku|sonnet|opus)-4)": {"thinks": False},
    r"claude-[a-z]+-[5-9]": {"thinks": True},
    r"^anthropic/claude-(3|(haiku|sonnet|opus)-4(-[015])?(-\d{8})?$)": {"switches": _BUDGET_ONLY},
    r"^anthropic/claude-opus-4-5": {"switches": {"effort": "output_config.effort"}},
    r"^anthropic/claude-(opus-4-[7-9]|[a-z]+-[5-9])": {"switches": {"budget": None}},
    r"^anthropic/claude-(opus-5-[56]|fable|mythos)": {"switches": {"off": None}},
    r"^anthropic/claude-sonnet-5-5": {"switches": {"off": {"thinking": {"type": "between_tools"}}}},
    r"/(o\d|gpt-[5-9]|gpt-oss)": {"thinks": True},
    r"/gpt-([34]|5\.[1-4](?!.*(pro|codex))|5.*-chat)": {"thinks": False},
    r"/gpt-[5-9]": {"output_share": 128_000},
    r"deepseek-(r1|reasoner|v[4-9])|minimax-m|magistral|qwq|thinking": {"thinks": True},
    r"kimi-k(2\.[5-9]|[3-9])": {"thinks": True},
    r"^moonshot/kimi-k(2\.[5-9]|[3-9])": {"fixed_sampling": True},
    r"^moonshot/kimi-k3": {"switches": {"on": {}, "off": None, "efforts": ("low", "high", "max")}},
    r"^compat/.*kimi-k2": {"call_ids": "name and number"},
    r"(mi[sx]|mini|magi|dev|code|pix|vox)s?tral": {"call_ids": "nine characters"},
    r"gemini-(2\.5-(pro|flash(?!-lite))|[3-9])": {"thinks": True},
    r"^gemini/gemini-(2\.5-pro|[3-9])": {"switches": {"off": None}},
    r"^(gemini|compat)/.*gemini-[3-9]": {
        "unsigned_call": {"google": {"thought_signature": "skip_thought_signature_validator"}}
    },
    r"^ollama/(?!.*[:-]cloud$)": {"free": True},
    # There `max_tokens` leaves the reasoning unbounded, and with it the cost.
    r"^doubao/.*seed": {"thinks": True, "limit_field": "max_completion_tokens"},
}


@cache
def quirks_of(name: str) -> Quirks:
    found: dict[str, Any] = {}
    for pattern, row in _ROWS.items():
        if re.search(pattern, name, re.IGNORECASE):
            found |= {**row, "switches": {**found.get("switches", {}), **row.get("switches", {})}}
    return Quirks(**found)
