"""A host's prompt cache, by the rules that the providers document."""

import time
from typing import NamedTuple

MIN_TOKENS = 1024


class Unit(NamedTuple):
    """A block or an item of a prompt: the smallest piece that a cache entry can end on."""

    text: str
    breakpoint: bool = False
    kind: str = "text"


class Prefix(NamedTuple):
    digest: int
    tokens: int


def prefixes(units, count):
    digest, tokens, found = 0, 0, []
    for unit in units:
        digest, tokens = hash((digest, unit.text)), tokens + count(unit.text)
        found.append(Prefix(digest, tokens))
    return found


class PromptCache:
    def __init__(self, clock=time.monotonic):
        self.clock = clock
        self._expiry = {}

    def read(self, units, ends, rules):
        """The tokens read and the tokens to be written, under `rules`: messages, responses or automatic."""
        marks = [n for n, unit in enumerate(units) if unit.breakpoint and ends[n].tokens >= MIN_TOKENS]
        if rules == "messages":
            candidates = [n for mark in marks for n in _looking_back(units, mark)]
        else:
            candidates = range(len(units) if rules == "automatic" else max(marks, default=-1) + 1)
        now = self.clock()
        hit = max((n for n in candidates if self._expiry.get(ends[n].digest, now) > now), default=None)
        read = 0 if hit is None else ends[hit].tokens
        return read, ends[marks[-1]].tokens - read if marks else 0

    def write(self, units, ends, rules):
        """Call this when the response starts: no entry can be read before."""
        expiry = self.clock() + (1800 if rules == "responses" else 300)
        for unit, end in zip(units, ends, strict=True):
            if end.tokens >= MIN_TOKENS and (unit.breakpoint or rules == "automatic"):
                self._expiry[end.digest] = expiry


def _looking_back(units, mark):
    """Twenty positions, where a run of parallel calls or results counts once."""
    positions = 0
    while mark >= 0 and positions < 20:
        yield mark
        positions += units[mark].kind == "text" or units[mark].kind != units[mark - 1].kind
        mark -= 1
