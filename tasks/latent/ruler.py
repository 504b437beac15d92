"""Converts between characters and tokens in a long text, while counting only a passage at a time."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate

BREAK = "\n\n"
"""What lies between two passages, here and in the prompt that a model receives."""

# A run without spaces, as in Chinese, may be cut every few characters.
_WORD = re.compile(r"\S{1,24}")


class Ruler:
    def __init__(self, text: str, count: Callable[[str], int]) -> None:
        self.text, self._count = text, count
        *passages, last = text.split(BREAK)
        pieces = [*(passage + BREAK for passage in passages), last]
        self._offsets = [0, *accumulate(map(len, pieces))]
        self._tokens = [0, *accumulate(map(count, pieces))]
        self.total = self._tokens[-1]

    def tokens_before(self, offset: int) -> int:
        passage = bisect_right(self._offsets, offset) - 1
        # The space before a word belongs to that word's token.
        return self._tokens[passage] + self._count(self.text[self._offsets[passage] : offset].rstrip(" "))

    def word_at(self, tokens: float) -> int:
        """The offset of the first word with at least so many tokens before it, or of the text's end."""
        if tokens >= self.total:
            return len(self.text)
        passage = bisect_right(self._tokens, max(tokens, 0)) - 1
        start, end = self._offsets[passage : passage + 2]
        words = [*(word.start() for word in _WORD.finditer(self.text, start, end)), end]
        return words[bisect_left(words, tokens, key=self.tokens_before)]
