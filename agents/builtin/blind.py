"""Baselines for the completion form that never look at the examples. They should score at chance."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rulekeep.agents.model import FatalModelError, OptionScore, Reply, Request, Usage
from rulekeep.tasks.problem import BALANCED_OPTIONS
from rulekeep.tasks.seeds import stream

Taste: TypeAlias = Callable[[str, Sequence[str]], Sequence[float]]
"""The query, and one set of options -> how much each is liked."""


def shortest(query: str, options: Sequence[str]) -> list[float]:
    return [-len(option) for option in options]


def like_others(query: str, options: Sequence[str]) -> list[float]:
    grams = [_grams(option) for option in options]
    return [sum(_likeness(own, other) for other in grams if other is not own) for own in grams]


def like_query(query: str, options: Sequence[str]) -> list[float]:
    asked = _grams(query)
    return [(own & asked).total() / own.total() for own in map(_grams, options)]


def _grams(text: str) -> Counter[str]:
    """Runs of one to three characters."""
    return Counter(text[at : at + size] for size in (1, 2, 3) for at in range(len(text) - size + 1))


def _likeness(one: Counter[str], other: Counter[str]) -> float:
    return (one & other).total() / (one | other).total()


def ranked(liking: Sequence[float], options: Sequence[str]) -> list[OptionScore]:
    """Scores in the order of liking. Ties fall by lot, since the judge would give each to a wrong option."""
    rng = stream("ties", *options)
    order = sorted(range(len(options)), key=lambda place: (-liking[place], rng.random()))
    return [OptionScore(-1.0 - order.index(place), 1) for place in range(len(options))]


@dataclass(frozen=True)
class Blind:
    taste: Taste

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]:
        query = prompt.rpartition("\n\n")[2]
        # Set by set, since the right answer is the one option that is in both.
        sets = [options[:-BALANCED_OPTIONS], options[-BALANCED_OPTIONS:]]
        return [score for each in sets for score in ranked(self.taste(query, each), each)], Usage()

    def reply(self, request: Request) -> Reply:
        raise FatalModelError("This baseline only chooses among options. Use it with --mode logprob.")
