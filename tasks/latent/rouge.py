"""ROUGE precision: how much of a question can be found, word for word, in its needle."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from rulekeep.tasks.latent.words import words


class Rouge(NamedTuple):
    one: float
    two: float
    longest: float


def rouge_precision(question: str, needle: str) -> Rouge:
    """ROUGE-1, -2 and -L, with no stemming and with function words counted."""
    asked, planted = words(question), words(needle)
    longest = _longest_common(asked, planted) / max(len(asked), 1)
    return Rouge(_shared_grams(asked, planted, 1), _shared_grams(asked, planted, 2), longest)


def mean_rouge(pairs: Iterable[tuple[str, str]]) -> Rouge:
    """The mean over one or more (question, needle) pairs."""
    return Rouge(*map(fmean, zip(*(rouge_precision(*pair) for pair in pairs), strict=True)))


def _shared_grams(asked: Sequence[str], planted: Sequence[str], size: int) -> float:
    ours, theirs = (
        Counter(tuple(text[i : i + size]) for i in range(len(text) - size + 1)) for text in (asked, planted)
    )
    return (ours & theirs).total() / max(ours.total(), 1)


def _longest_common(asked: Sequence[str], planted: Sequence[str]) -> int:
    row = [0] * (len(planted) + 1)
    for word in asked:
        above, row = row, [0]
        for column, other in enumerate(planted):
            row.append(above[column] + 1 if word == other else max(above[column + 1], row[-1]))
    return row[-1]
