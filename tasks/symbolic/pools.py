"""The main steps that an episode draws from, and how likely each is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from random import Random
from statistics import fmean
from typing import Generic, Literal, NamedTuple

from rulekeep.tasks.seeds import stream
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.operators import Operator
from rulekeep.tasks.symbolic.steps import V

_FULL_SHARE = 64
"""Families with this many steps of one arity are equally likely. One with fewer is less so, or else
its few steps would be common enough to be worth guessing."""
_PROBES = 24


class Shape(NamedTuple):
    """What the versions of one operator have in common. None allows any."""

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
        for entry in _entries(catalogue).values()
        if (not families or entry.operator.family in families)
        and all(wanted in (None, found) for wanted, found in zip(shape, entry.shape, strict=True))
    )


def shape_of(catalogue: OperatorCatalogue[V], operator: Operator[V]) -> Shape:
    """That of its main step."""
    return _entries(catalogue)[operator.with_extras()].shape


@lru_cache(maxsize=32)
def _entries(catalogue: OperatorCatalogue[V]) -> dict[Operator[V], Entry[V]]:
    values, rng = catalogue.values, stream("probes")
    probes = [(a, values.draw_operand(a, rng)) for a in (values.draw(rng) for _ in range(_PROBES))]
    entries = {}
    for arity in (1, 2):
        operators = catalogue.plain(arity)
        results = [[operator.compute(a, b) for a, b in probes] for operator in operators]
        sizes = Counter(operator.family for operator in operators)
        weights = _thinned([min(1, _FULL_SHARE / sizes[operator.family]) for operator in operators], results)
        for operator, row, weight in zip(operators, results, weights, strict=True):
            ratio = fmean(
                values.size(result) / values.size(a) for result, (a, _) in zip(row, probes, strict=True)
            )
            shape = Shape(arity, "shrinks" if ratio < 0.8 else "keeps" if ratio < 1.2 else "grows")
            entries[operator] = Entry(operator, shape, weight)
    return entries


def _thinned(weights: Sequence[float], results: Sequence[Sequence[V]]) -> list[float]:
    """Steps that often agree share the weight of one, or their common result would be worth guessing.

    `results` has a row for each step, with its result on each probe.
    """
    behind: dict[tuple[int, V], float] = defaultdict(float)
    for weight, row in zip(weights, results, strict=True):
        for outcome in enumerate(row):
            behind[outcome] += weight
    return [
        weight / fmean(max(1, behind[outcome]) for outcome in enumerate(row))
        for weight, row in zip(weights, results, strict=True)
    ]
