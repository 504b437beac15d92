"""Every operator that a name could stand for, and the search for those that fit some examples."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import permutations
from typing import Any, Generic, TypeAlias

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.rules import Example, Family, Showing
from rulekeep.tasks.symbolic.operators import Extra, Operator, Term
from rulekeep.tasks.symbolic.steps import OperatorFamily, V
from rulekeep.tasks.symbolic.values import Condition, Values

Examples: TypeAlias = Sequence[Example[Term[V]]]


def operator_families(families: Iterable[Family]) -> tuple[OperatorFamily[Any], ...]:
    checked = []
    for family in families:
        if not isinstance(family, OperatorFamily):
            raise InputError(f"The {family.domain} family {family.name!r} must extend OperatorFamily.")
        checked.append(family)
    return tuple(checked)


@lru_cache(maxsize=64)
def _plain(
    values: Values[V], families: tuple[OperatorFamily[V], ...], arity: int | None
) -> Sequence[Operator[V]]:
    if arity is None:
        return [operator for family in families for operator in _operators(values, family)]
    return [operator for operator in _plain(values, families, None) if operator.main.arity == arity]


def _operators(values: Values[V], family: OperatorFamily[V]) -> tuple[Operator[V], ...]:
    steps = tuple(family.steps())
    if not steps:
        raise InputError(f"The family {family.name!r} has no steps. Its `steps` must yield at least one.")
    if len(set(steps)) < len(steps):
        twice = next(step for step in steps if steps.count(step) > 1)
        raise InputError(f"Two steps of the family {family.name!r} are both {twice.words!r}. Reword one.")
    return tuple(Operator(family.name, step, values) for step in steps)


@dataclass(frozen=True)
class OperatorCatalogue(Generic[V]):
    """Any family's step, with up to `complexity - 1` extra steps."""

    values: Values[V]
    families: tuple[OperatorFamily[V], ...]
    complexity: int

    def plain(self, arity: int | None = None) -> Sequence[Operator[V]]:
        """The operators that have no extra step."""
        return _plain(self.values, self.families, arity)

    def condition_lists(self, count: int) -> list[tuple[Condition[V], ...]]:
        """The conditions that `count` extra steps can have, in each order."""
        lists = permutations(self.values.conditions, count)
        return [conditions for conditions in lists if len({c.feature for c in conditions}) == count]

    def fitting(self, examples: Examples[V]) -> Iterator[Operator[V]]:
        """The main step is found from the examples that meet no condition, then each extra step in turn."""
        plain = self.plain(_arity(examples[0]) if examples else None)

        @cache
        def explaining(number: int) -> list[Operator[V]]:
            a, b = examples[number].before.value, examples[number].before.operand()
            result = examples[number].after.value
            return [operator for operator in plain if operator.compute(a, b) == result]

        for count in range(self.complexity):
            for conditions in self.condition_lists(count):
                last_met = [_last_met(conditions, example.before.value) for example in examples]
                groups = [
                    [example for example, last in zip(examples, last_met, strict=True) if last == place]
                    for place in range(count + 1)
                ]
                for operator in explaining(last_met.index(0)) if groups[0] else plain:
                    yield from self._completed(operator, conditions, groups)

    def _completed(
        self, operator: Operator[V], conditions: Sequence[Condition[V]], groups: Sequence[Examples[V]]
    ) -> Iterator[Operator[V]]:
        """Each group holds the examples that the clauses up to its own place decide."""
        if not _fits(operator, groups[0]):
            return
        if not conditions:
            yield operator
            return
        for step in self.values.extras:
            longer = operator.with_extras(*operator.extras, Extra(conditions[0], step))
            yield from self._completed(longer, conditions[1:], groups[1:])

    def patched(self, rule: Operator[V], patch: Showing[Term[V]]) -> list[Operator[V]]:
        parts = rule.parts()
        if patch.part not in parts or not rule.extras:
            return []
        if place := parts.index(patch.part):
            changed = [rule.with_extra_step(place - 1, step) for step in self.values.extras]
        else:
            changed = [operator.with_extras(*rule.extras) for operator in self.plain(rule.main.arity)]
        return [operator for operator in changed if _fits(operator, patch.examples)]

    def imitate(self, examples: Examples[V], unit: Term[V], stage: int = 0) -> Term[V]:
        """The result of the example whose arguments are nearest."""
        if not examples:
            return unit
        nearest = min(examples, key=lambda e: _apart(self.values.distance, e.before, unit, stage))
        return Term(nearest.after.value, unit.operands)


def _fits(operator: Operator[V], examples: Examples[V]) -> bool:
    return all(
        _arity(example) == operator.main.arity
        and operator.compute(example.before.value, example.before.operand()) == example.after.value
        for example in examples
    )


def _arity(example: Example[Term[V]]) -> int:
    return 1 if example.before.operand() is None else 2


def _last_met(conditions: Sequence[Condition[V]], value: V) -> int:
    """The place of the last condition that holds, counted from 1, or 0 if none does."""
    return max((place for place, condition in enumerate(conditions, 1) if condition.holds(value)), default=0)


def _apart(distance: Callable[[V, V], float], shown: Term[V], unit: Term[V], stage: int) -> float:
    one, other = shown.operand(), unit.operand(stage)
    return distance(shown.value, unit.value) + (0 if one is None or other is None else distance(one, other))
