"""The size of an agent's prompts, and what it is told when one is too long."""

import math
import re
from typing import NamedTuple

from rulekeep.agents.history import Count
from rulekeep.agents.relay.dialect import Prompt
from rulekeep.tasks.messages import render

_TELLING = 2000
"""In a shorter prompt, the host's own wrapping hides how its tokenizer differs from ours."""
_LEANEST = 0.8
"""Until a host has counted a prompt, it may count as few tokens as this for each of ours."""
_NUMBER = r"\b(\d{1,3}(?:,\d{3})+|\d{3,8})\b"
_LIMIT = re.compile(
    rf"(?:> |at most |(?:length|window|size|allowed|limit)(?: is| of|:)?(?: only)? \(?){_NUMBER}",
    re.IGNORECASE,
)


class Excess(NamedTuple):
    tokens: int
    limit: int

    @property
    def words(self) -> str:
        """Clients recognise an overflow by these, and read the numbers: Anthropic's words, then OpenAI's."""
        return (
            f"prompt is too long: {self.tokens} tokens > {self.limit} maximum. This model's maximum context "
            f"length is {self.limit} tokens. However, your messages resulted in {self.tokens} tokens."
        )


class Window:
    def __init__(self, size: int | None, count: Count) -> None:
        self.size = size
        self.ratio: float | None = None
        """The model's tokens for each of ours, in the last long prompt."""
        self._count = count
        self._counted = "", 0

    def count(self, prompt: Prompt) -> int:
        """Most prompts extend the one before, so only the new part is tokenised."""
        text = render(prompt.messages, prompt.tools)
        known, tokens = self._counted if text.startswith(self._counted[0]) else ("", 0)
        self._counted = text, tokens + self._count(text[len(known) :])
        return self._counted[1]

    def observe(self, ours: int, theirs: int) -> None:
        if ours >= _TELLING and theirs >= ours / 2:  # Some hosts leave cached tokens out of their count.
            self.ratio = theirs / ours

    def theirs(self, ours: int) -> int:
        return math.ceil(ours * (self.ratio or 1))

    def excess(self, ours: int) -> Excess | None:
        """The arm's window holds even if its host would take more."""
        too_long = self.size and ours * (self.ratio or _LEANEST) > self.size
        return Excess(self.theirs(ours), self.size) if self.size and too_long else None

    def read(self, error: str, ours: int) -> Excess | None:
        """The numbers in a host's refusal, with ours in the place of any that it left out."""
        said = error.partition("HTTP ")[2][3:] or error.partition(": ")[2] or error
        limits = [_number(found) for found in _LIMIT.findall(said)]
        if not (limit := min(limits, default=self.size)):
            return None
        larger = [number for number in map(_number, re.findall(_NUMBER, said)) if number > limit]
        return Excess(max(larger, default=max(self.theirs(ours), limit + 1)), limit)


def _number(digits: str) -> int:
    return int(digits.replace(",", ""))
