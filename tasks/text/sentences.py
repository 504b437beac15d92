"""Where sentences end, in text whose paragraphs are one line each."""

import re
from itertools import pairwise

_TITLES = "".join(rf"(?<!\b{title}\.)" for title in ("Mr", "Mrs", "Ms", "Dr", "St", "Messrs", "[A-HJ-Z]"))
_STOP = rf"[.!?]{_TITLES}[\"'\u201d\u2019)\]_]* (?=[\"'\u201c\u2018(\[_]*[^\W\da-z_])"
SENTENCE_END = re.compile(rf"{_STOP}|[\u3002\uff01\uff1f]\n*|\n+")
"""Matches up to the first character of the next sentence."""


def sentence_starts(text: str, start: int, end: int) -> list[int]:
    """The offsets in (start, end) at which a sentence begins."""
    return [match.end() for match in SENTENCE_END.finditer(text, max(start, 0), end) if match.end() < end]


def sentences(text: str) -> list[str]:
    """The sentences, each with the space that follows it, so that joining them gives the text back."""
    return [text[a:b] for a, b in pairwise([0, *sentence_starts(text, 0, len(text)), len(text)]) if a < b]
