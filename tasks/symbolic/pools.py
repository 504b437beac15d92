"""The main steps that an episode draws from, and how likely each is."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from random import Random
from statistics import fmean
from typing import Generic, Literal, NamedTuple

from rulekeep.tasks.seeds import stream
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.operators import Operator
from rulekeep.tasks.symbolic.steps import V

_FULL_SHARE = 24
"""Families with this many steps of one arity are equally likely. One with fewer is less so, or else
its few steps would be common enough to be worth guessing."""


class Shape(NamedTuple):
    """What the operators of one episode have in common. None allows any."""

    arity: int | None = None
    growth: Literal["shrinks", "keeps", "grows"] | None = None


class Entry(NamedTuple, Generic[V]):
    operator: Operator[V]
    shape: Shape
    weight: float


class Pool(Generic[V]):
    def __init__(self, entries: Iterable[Entry[V]]) -> None:
        self.entries = list(entries)
        self._weights = list(accumulate(entry.weight for entry in self.entries))

    def draw(self, rng: Random) -> Entry[V]:
        return rng.choices(self.entries, cum_weights=self._weights)[0]


@lru_cache(maxsize=512)
def pool(catalogue: OperatorCatalogue[V], families: tuple[str, ...], shape: Shape) -> Pool[V]:
    """The steps of that shape in the named families, or in all if none is named."""
    return Pool(
        entry
        for entry in _entries(catalogue)
        if (not families or entry.operator.family in families)
        and all(wanted in (None, found) for wanted, found in zip(shape, entry.shape, strict=True))
    )


@lru_cache(maxsize=32)
def _entries(catalogue: OperatorCatalogue[V]) -> list[Entry[V]]:
    return list(_measured(catalogue))


def _measured(catalogue: OperatorCatalogue[V]) -> Iterator[Entry[V]]:
    values, rng, operators = catalogue.values, stream("probes"), catalogue.plain()
    probes = [(a, values.draw_operand(a, rng)) for a in (values.draw(rng) for _ in range(12))]
    counts = Counter((operator.family, operator.main.arity) for operator in operators)
    for operator in operators:
        ratio = fmean(values.size(operator.compute(a, b)) / values.size(a) for a, b in probes)
        shape = Shape(operator.main.arity, "shrinks" if ratio < 0.8 else "keeps" if ratio < 1.2 else "grows")
        yield Entry(operator, shape, min(1, _FULL_SHARE / counts[operator.family, operator.main.arity]))
