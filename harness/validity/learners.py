"""The baselines that learn from many episodes: the trained guesser, and the best fixed position."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rulekeep.validity.batches import Batch, Kind
from rulekeep.validity.places import COMPARISONS, Places, best_place
from rulekeep.validity.rates import Rate

LEAST_BATCHES = 20
"""With fewer, there is nothing to learn from."""


class Learned(NamedTuple):
    """How one such baseline fared."""

    baseline: str
    where: str
    rate: Rate
    comparisons: int = 1

    @property
    def fault(self) -> str | None:
        rate = self.rate
        if rate.standing(self.comparisons) != "breach":
            return None
        return f"{self.baseline} is right in {rate.passed:,} of {rate.tried:,}, above {rate.limit:.0%}"


class Learners:
    """Each draw counts once, however many lengths and conditions repeat it."""

    def __init__(self) -> None:
        self._batches: dict[Kind, dict[str, Batch]] = defaultdict(dict)
        self._places: dict[str, dict[str, Places]] = defaultdict(dict)

    def add(self, cell: str, draw: str, batch: tuple[Kind, Batch] | None, places: Places | None) -> None:
        if batch and batch[0].limit:
            self._batches[batch[0]].setdefault(draw, batch[1])
        if places:
            self._places[cell].setdefault(draw, places)

    def results(self) -> Iterator[Learned]:
        for kind, batches in sorted(self._batches.items()):
            if len(batches) >= LEAST_BATCHES:
                from rulekeep.validity.guesser import passes

                rate = Rate(kind.limit)
                for draw, passed in zip(batches, passes(list(batches.values())), strict=True):
                    rate.add(draw, passed)
                yield Learned("the trained guesser", f"fs, {kind}", rate)
        for cell, histories in self._places.items():
            place, rate = best_place(histories)
            if rate.can_fail:
                yield Learned(f"the showing at {place}", cell, rate, COMPARISONS * len(self._places))
