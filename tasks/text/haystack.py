"""Filler text for every domain: generated prose, or snippets of a user's books."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Protocol

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.spec import Source
from rulekeep.tasks.text.books import books_digest, read_books
from rulekeep.tasks.text.prose import Prose
from rulekeep.tasks.text.sentences import SENTENCE_END, sentence_starts

SNIPPET_CHARS = 1000
_REACH = 400
"""How far to look for the end of a sentence before settling for the end of a word."""


class Haystack(Protocol):
    @property
    def label(self) -> str:
        """What results record: `prose`, or `books-` and the start of the folder's hash."""

    def passage(self, rng: Random, chars: int) -> str:
        """About `chars` characters in whole sentences, at least one. Paragraphs are one line each."""


class Books:
    """Snippets drawn evenly over all the text, so a short book is not repeated more than a long one."""

    def __init__(self, label: str, texts: Iterable[str]) -> None:
        self.label = label
        self._texts = list(texts)
        self._sizes = list(accumulate(map(len, self._texts)))

    def passage(self, rng: Random, chars: int) -> str:
        snippets = [self._snippet(rng, min(chars, SNIPPET_CHARS))]
        left = chars - len(snippets[0])
        while left > SNIPPET_CHARS // 10:
            snippets.append(self._snippet(rng, min(left, SNIPPET_CHARS)))
            left -= len(snippets[-1]) + 1
        return "\n".join(snippets)

    def _snippet(self, rng: Random, chars: int) -> str:
        [text] = rng.choices(self._texts, cum_weights=self._sizes)
        start = _start_before(text, rng.randrange(max(len(text) - chars, 1)))
        return text[start : _end_near(text, start, start + max(chars, 1))].strip()


def _start_before(text: str, offset: int) -> int:
    floor = max(offset - _REACH, 0)
    if starts := sentence_starts(text, floor, offset):
        return starts[-1]
    if floor == 0:
        return 0
    if later := SENTENCE_END.search(text, offset, offset + _REACH):
        return later.end()
    return text.rfind(" ", floor, offset) + 1 or offset


def _end_near(text: str, start: int, offset: int) -> int:
    ends = sentence_starts(text, max(start, offset - _REACH), min(offset + _REACH, len(text)))
    if offset + _REACH >= len(text):
        ends.append(len(text))
    if ends:
        return min(ends, key=lambda end: abs(end - offset))
    return text.find(" ", offset, offset + _REACH) + 1 or offset


def haystack_source(folder: str | Path) -> Source:
    """Checks a folder of books, and names it by its content."""
    path = Path(folder).expanduser()
    return Source(path=str(path.absolute()), sha256=books_digest(read_books(path)))


@lru_cache(maxsize=4)
def open_haystack(source: Source | None) -> Haystack:
    if source is None:
        return Prose()
    books = read_books(source.path)
    if books_digest(books) != source.sha256:
        raise InputError(
            f"The books in {source.path} have changed since these settings were recorded. "
            "Restore them, or start a new run."
        )
    return Books(f"books-{source.sha256[:8]}", books.values())
