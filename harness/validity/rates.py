"""How often a model passed, and whether that can be put down to luck."""

from collections import defaultdict
from math import floor
from statistics import fmean
from typing import Literal

SIGNIFICANCE = 0.001
ENOUGH = 2000
"""From this many draws, any excess is a breach."""


class Rate:
    """Episodes that share a pair or a history are one draw, so a lucky hit counts once at every length."""

    def __init__(self, limit: float | None) -> None:
        self.limit = limit
        """None if every episode has to be passed."""
        self.passed = self.tried = 0
        self._draws: dict[str, list[bool]] = defaultdict(list)

    def add(self, draw: str, passed: bool) -> None:
        self._draws[draw].append(passed)
        self.passed, self.tried = self.passed + passed, self.tried + 1

    def standing(self, comparisons: int = 1) -> Literal["within", "unsure", "breach"]:
        """`comparisons` is how many rates are judged alike, any of which might be the unlucky one."""
        if self.limit is None:
            return "within" if self.passed == self.tried else "breach"
        if self.passed <= self.limit * self.tried:
            return "within"
        from scipy.special import bdtrc

        draws, hits = len(self._draws), floor(sum(map(fmean, self._draws.values())) + 1e-9)
        luck = bdtrc(hits - 1, draws, self.limit) if hits else 1.0
        return "breach" if draws >= ENOUGH or luck * comparisons < SIGNIFICANCE else "unsure"

    @property
    def can_fail(self) -> bool:
        """False if there are so few draws that passing them all could be luck."""
        return self.limit is None or self.limit ** len(self._draws) < SIGNIFICANCE
