"""Cuts a window from a haystack, and plants sentences in it, each on a line of its own."""

from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from rulekeep.tasks.latent.ruler import BREAK, Ruler
from rulekeep.tasks.text.sentences import SENTENCE_END, sentence_starts

DISTRACTOR_ZONE = (0.2, 0.8)
DISTRACTOR_GAP = 0.2
_MARGIN_TOKENS = 2
"""Breaking a line can change how its neighbours are tokenized, so the distractor keeps off its bounds."""
_REACH = 2000


class Plant(NamedTuple):
    sentence: str
    depth: float


class NoRoom(Exception):
    """Other planted lines cover every place that the distractor may take."""


def lay_out(
    passages: Iterator[str],
    length: int,
    needle: Plant,
    rivals: Sequence[Plant],
    distractor: Plant | None,
    count: Callable[[str], int],
) -> str:
    """`length` tokens of haystack, rivals and distractor, with the needle at its depth among them.

    The needle goes at the end of a sentence, and the window slides until its depth is exact. That cuts the
    first and the last sentence short. An empty needle plants nothing.
    """
    others = [*rivals, distractor] if distractor else list(rivals)
    sizes = {plant: count(plant.sentence + "\n") for plant in others}
    filler = length - sum(sizes.values())
    early = sum(size for plant, size in sizes.items() if plant.depth < needle.depth)
    before = min(max(round(needle.depth * length) - early, 0), filler)

    ruler = Ruler(_stream(passages, length, count), count)
    anchor = _next_sentence(ruler.text, ruler.word_at(before))
    origin = ruler.tokens_before(anchor) - before
    start, end = min(ruler.word_at(origin), anchor), max(ruler.word_at(origin + filler), anchor)

    places = [(anchor, needle.depth, needle.sentence)]
    for sentence, depth in rivals:
        low, high = (start, anchor) if depth < needle.depth else (anchor, end)
        wanted = ruler.word_at(origin + depth * filler)
        starts = [low, high, *_starts_near(ruler.text, wanted, low, high)]
        places.append((min(starts, key=lambda o: abs(o - wanted)), depth, sentence))
    text = _insert(ruler.text[start:end], [(offset - start, line) for offset, _, line in sorted(places)])
    return _add_distractor(text, needle, rivals, distractor, count) if distractor else text


def distractor_depth(needle_depth: float, rng: Random) -> float:
    """A depth drawn evenly from those that the distractor may take."""
    while not _allowed(depth := rng.uniform(*DISTRACTOR_ZONE), needle_depth, 0):
        pass
    return depth


def _allowed(depth: float, needle_depth: float, margin: float) -> bool:
    low, high = DISTRACTOR_ZONE
    return low + margin <= depth <= high - margin and abs(depth - needle_depth) >= DISTRACTOR_GAP + margin


def _stream(passages: Iterator[str], length: int, count: Callable[[str], int]) -> str:
    """Enough text for the window to slide by a whole passage."""
    taken: list[str] = []
    total = largest = 0
    while total <= length + largest:
        taken.append(next(passages))
        size = count(taken[-1] + BREAK)
        total, largest = total + size, max(largest, size)
    return BREAK.join(taken) + BREAK


def _next_sentence(text: str, offset: int) -> int:
    ends = SENTENCE_END.finditer(text, max(offset - _REACH, 0))
    return next(match.end() for match in ends if match.end() >= offset) if offset else 0


def _starts_near(text: str, offset: int, low: int, high: int) -> list[int]:
    return sentence_starts(text, max(offset - _REACH, low), min(offset + _REACH, high))


def _insert(text: str, lines: Sequence[tuple[int, str]]) -> str:
    parts: list[str] = []
    done = 0
    for offset, line in lines:
        if not line:
            continue
        if piece := text[done:offset].rstrip(" "):
            parts.append(piece if piece.endswith("\n") else piece + "\n")
        parts.append(line + "\n")
        done = offset
    return "".join([*parts, text[done:]]).rstrip()


def _add_distractor(
    text: str, needle: Plant, rivals: Sequence[Plant], distractor: Plant, count: Callable[[str], int]
) -> str:
    """Takes the nearest allowed end of a sentence or, where a short haystack has none, of a word."""
    ruler, size = Ruler(text, count), count(distractor.sentence + "\n")
    total = ruler.total + size
    wanted = ruler.word_at(distractor.depth * total)
    needle_at = text.find(needle.sentence) if needle.sentence else ruler.word_at(needle.depth * total)
    needle_tokens = ruler.tokens_before(needle_at)
    planted = [(text.find(sentence), len(sentence)) for sentence, _ in (needle, *rivals)]
    starts = _starts_near(text, wanted, 0, len(text))
    words = [o for o in range(max(wanted - _REACH, 1), min(wanted + _REACH, len(text))) if text[o - 1] == " "]
    for offsets in (starts, words):
        for offset in sorted(offsets, key=lambda o: abs(o - wanted)):
            needle_depth = (needle_tokens + size * (offset <= needle_at)) / total
            free = not any(0 < offset - start < width for start, width in planted)
            if free and _allowed(ruler.tokens_before(offset) / total, needle_depth, _MARGIN_TOKENS / total):
                return _insert(text, [(offset, distractor.sentence)])
    raise NoRoom
