"""Operators, the rules of the symbolic domains, and terms, the units that they act on."""

from dataclasses import dataclass, field
from functools import cache
from random import Random
from typing import Generic, NamedTuple

from rulekeep.tasks.symbolic.steps import Step, V
from rulekeep.tasks.symbolic.values import Condition, Values

_PROBES = 16


class Term(NamedTuple, Generic[V]):
    """A value on its way through a chain. An example is a chain of one stage."""

    value: V
    operands: tuple[V | None, ...] = ()
    """The second argument of each stage, or None where the operator takes one."""

    def operand(self, stage: int = 0) -> V | None:
        return self.operands[stage] if stage < len(self.operands) else None


class Extra(NamedTuple, Generic[V]):
    """A step that is applied to the result so far, if the operator's first argument meets a condition."""

    condition: Condition[V]
    step: Step[V]


@dataclass(frozen=True, slots=True)
class Operator(Generic[V]):
    """A main step and its extra steps. Each is a clause, which `--complexity` counts."""

    family: str
    main: Step[V]
    values: Values[V] = field(compare=False, repr=False)
    extras: tuple[Extra[V], ...] = ()

    def compute(self, a: V, b: V | None) -> V:
        """Without the second argument that it needs, an operator changes nothing."""
        wrap = self.values.wrap
        if self.main.arity == 1:
            value = wrap(self.main.work(a))
        elif b is None:
            return a
        else:
            value = wrap(self.main.work(a, b))
        for condition, step in self.extras:
            if condition.holds(a):
                value = wrap(step.work(value))
        return value

    def apply(self, unit: Term[V], stage: int = 0) -> Term[V]:
        return Term(self.compute(unit.value, unit.operand(stage)), unit.operands)

    def describe(self) -> str:
        extras = (f"; then, if {condition.words}, {step.words}" for condition, step in self.extras)
        return self.main.words + "".join(extras)

    def identity(self) -> str:
        """Extra steps can spell one function in several ways, so such an operator is known by its results."""
        if not self.extras:
            return self.describe()
        return " ".join(self.values.write(self.compute(a, b)) for a, b in _probes(self.values))

    def with_extras(self, *extras: Extra[V]) -> "Operator[V]":
        return Operator(self.family, self.main, self.values, extras)

    def with_extra_step(self, place: int, step: Step[V]) -> "Operator[V]":
        changed = Extra(self.extras[place].condition, step)
        return self.with_extras(*self.extras[:place], changed, *self.extras[place + 1 :])

    def parts(self) -> list[str]:
        """What a patch calls each clause, the main step first."""
        return ["its main step", *(f"its extra step for when {e.condition.words}" for e in self.extras)]


@dataclass(frozen=True, slots=True)
class Bound(Generic[V]):
    """An operator with its second argument fixed, while a query is being put together."""

    operator: Operator[V]
    operand: V | None

    @property
    def family(self) -> str:
        return self.operator.family

    def apply(self, unit: Term[V], stage: int = 0) -> Term[V]:
        return Term(self.operator.compute(unit.value, self.operand))

    def describe(self) -> str:
        return self.operator.describe()


@cache
def _probes(values: Values[V]) -> list[tuple[V, V]]:
    rng = Random(0)
    return [(a := values.draw(rng), values.draw_operand(a, rng)) for _ in range(_PROBES)]
