"""What a user's own wording already asks for, so that ours neither repeats nor contradicts it.

The cues are English words. A group's `metric` says outright whether the answer follows some reasoning.
"""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

Reasoning: TypeAlias = Literal["asked", "barred", None]

_REASONING = re.compile(
    r"\b(reason(ing)?|think(ing)?|step[- ]by[- ]step|explain|explanations?)\b", re.IGNORECASE
)
_NEGATION = re.compile(r"\b(no|not|never|without|avoid)\b|n['\u2019]t\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?;\n]|\bbut\b|\bthen\b", re.IGNORECASE)
_ANSWER_ONLY = re.compile(
    r"\b(only|just) (with )?the (\w+ )?(answer|name)|\b(answer|name) (only|alone)", re.IGNORECASE
)


def reasoning_in(*texts: str | None) -> Reasoning:
    """`Think it through, then give only the name` asks for it. `Give no explanation` bars it."""
    text = "\n".join(filter(None, texts))
    cues = [(clause, found) for clause in _CLAUSE_END.split(text) if (found := _REASONING.search(clause))]
    if any(not _NEGATION.search(clause, 0, found.start()) for clause, found in cues):
        return "asked"
    return "barred" if cues or _ANSWER_ONLY.search(text) else None


def names_in(text: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]
