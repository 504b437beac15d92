"""Chooses the examples that teach an operator to a reader who has never seen the catalogue.

Each clause is first shown alone, in each of its cases, on arguments of several sizes. The choice does
not consult the catalogue, so a look-alike's examples cost little and look just like a hidden operator's.
"""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Generic, NamedTuple

from rulekeep.tasks.rules import Example
from rulekeep.tasks.symbolic.operators import Operator, Term
from rulekeep.tasks.symbolic.steps import V
from rulekeep.tasks.symbolic.values import Values

PER_CASE = 4
PER_EXTRA = 4
TOGETHER = 2
"""Examples in which two extra steps both apply, which show their order."""
_TRIES_PER_LEVEL = 8
_LEVELS = 12


class Slot(NamedTuple):
    """What one example has to show."""

    met: tuple[bool, ...]
    """For each extra step, whether it applies."""
    level: int
    case: bool | None = None


def choose_examples(
    values: Values[V], operator: Operator[V], rng: Random, part: str | None = None
) -> list[Example[Term[V]]] | None:
    """Examples of the whole operator, or of one `part` with the other extra steps out of sight."""
    sheet = _Sheet(values, operator, rng)
    place = None if part is None else operator.parts().index(part)
    if not place and not all(sheet.add_edge(edge, bare=place == 0) for edge in operator.main.edges):
        return None
    if not all(sheet.add(slot) for slot in _slots(values, operator, place)):
        return None
    if place is None and not _conditions_stand_out(values, operator, sheet.examples):
        return None
    rng.shuffle(sheet.examples)
    return sheet.examples


def _slots(values: Values[V], operator: Operator[V], place: int | None) -> Iterator[Slot]:
    count = len(operator.extras)
    for clause in range(count + 1) if place is None else [place]:
        met = tuple(number + 1 == clause for number in range(count))
        if clause:
            yield from (Slot(met, level) for level in range(PER_EXTRA))
        elif operator.main.split:
            yield from (Slot(met, level, case) for case in (False, True) for level in range(PER_CASE))
        else:
            yield from (Slot(met, level) for level in range(values.examples))
    if count > 1 and place is None:
        yield from (Slot((True,) * count, level) for level in range(TOGETHER))


def _conditions_stand_out(
    values: Values[V], operator: Operator[V], examples: Sequence[Example[Term[V]]]
) -> bool:
    """Whether two examples or more tell each of the operator's conditions from every other."""
    firsts = [example.before.value for example in examples]
    return all(
        sum(condition.holds(a) != other.holds(a) for a in firsts) >= 2
        for condition, _ in operator.extras
        for other in values.conditions
        if other != condition
    )


class _Sheet(Generic[V]):
    """Examples, no two with the same first argument or the same result."""

    def __init__(self, values: Values[V], operator: Operator[V], rng: Random) -> None:
        self._values, self._operator, self._rng = values, operator, rng
        self.examples: list[Example[Term[V]]] = []
        self._firsts: set[V] = set()
        self._results: set[V] = set()
        self._lacking = [
            operator.with_extras(*(other for other in operator.extras if other != extra))
            for extra in operator.extras
        ]

    def add(self, slot: Slot) -> bool:
        """Some slots cannot be filled at their own level, as when a case needs large numbers."""
        main = self._operator.main
        for attempt in range(_LEVELS * _TRIES_PER_LEVEL):
            level = slot.level + attempt // _TRIES_PER_LEVEL
            arguments = self._values.draw_example(level, self._rng)[: main.arity]
            if self._met(arguments[0]) != slot.met:
                continue
            if main.split and slot.case not in (None, main.split(*arguments)):
                continue
            if level == 0 and (raw := main.work(*arguments)) != self._values.wrap(raw):
                continue
            if self._keep(*arguments):
                return True
        return False

    def add_edge(self, a: V, bare: bool) -> bool:
        if bare and any(self._met(a)):
            return False
        operands = (self._values.draw_example(0, self._rng)[1] for _ in range(_TRIES_PER_LEVEL))
        return any(self._keep(a, b if self._operator.main.arity == 2 else None) for b in operands)

    def _met(self, a: V) -> tuple[bool, ...]:
        return tuple(condition.holds(a) for condition, _ in self._operator.extras)

    def _keep(self, a: V, b: V | None = None) -> bool:
        """Keep an example if it is new, and every step that applies leaves a trace in it."""
        result = self._operator.compute(a, b)
        if a in self._firsts or result in self._results or result in (a, b):
            return False
        applied = (rule for rule, met in zip(self._lacking, self._met(a), strict=True) if met)
        if not self._values.presentable(result) or any(rule.compute(a, b) == result for rule in applied):
            return False
        self._firsts.add(a)
        self._results.add(result)
        self.examples.append(Example(Term(a, (b,)), Term(result, (b,))))
        return True
