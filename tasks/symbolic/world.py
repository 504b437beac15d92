"""Draws one episode's operators, examples and inputs."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Self

from rulekeep.tasks.domain import Lesson, Operands, Patch
from rulekeep.tasks.problem import Form
from rulekeep.tasks.rules import Example, Rule
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.lessons import choose_examples
from rulekeep.tasks.symbolic.operators import Bound, Extra, Operator, Term
from rulekeep.tasks.symbolic.pools import Shape, pool, shape_of
from rulekeep.tasks.symbolic.steps import V
from rulekeep.tasks.symbolic.writer import OperatorWriter

OPERAND_TRIES = 8
_FEWEST_ALIKE = 6


@dataclass(frozen=True)
class OperatorWorld(Operands[Operator[V], Term[V]]):
    catalogue: OperatorCatalogue[V]
    families: tuple[str, ...]
    shape: Shape
    chained: bool
    """Whether a result may be the argument of another operator."""
    scattered: bool = False
    """Whether examples are shown apart, so that none may be enough by itself."""
    query_size: int = 1
    associative: bool = False

    @property
    def dials(self) -> Mapping[str, str]:
        return {"arity": str(self.shape.arity or "mixed")}

    def narrowed(self, rng: Random) -> Self:
        drawn = pool(self.catalogue, self.families, self.shape).draw(rng)
        return replace(self, shape=Shape(drawn.shape.arity))

    def draw_unit(self, rng: Random) -> Term[V]:
        return Term(self.catalogue.values.draw(rng))

    def bindings(self, rule: Operator[V], unit: Term[V], rng: Random) -> Iterator[Bound[V]]:
        if rule.main.arity == 1:
            yield Bound(rule, None)
            return
        for _ in range(OPERAND_TRIES):
            yield Bound(rule, self.catalogue.values.draw_operand(unit.value, rng))

    def pose(self, unit: Term[V], bound: Sequence[Rule[Term[V]]]) -> Term[V]:
        return Term(unit.value, tuple(rule.operand for rule in bound if isinstance(rule, Bound)))

    def draw_rule(self, rng: Random, anywhere: bool = False) -> Operator[V]:
        return self._draw(self.shape, rng, anywhere)

    def draw_like(self, rule: Operator[V], rng: Random, anywhere: bool) -> Operator[V]:
        """Its answers are about as long, too. A look-alike's need not be, or they would be a hint."""
        shape = shape_of(self.catalogue, rule)
        # Midway through a chain, the few steps of one shape may all leave a value too small or too large.
        if self.chained or len(pool(self.catalogue, (), shape).entries) < _FEWEST_ALIKE:
            shape = Shape(shape.arity)
        # A chain may have gone outside the families asked for, to a step of an arity that they lack.
        return self._draw(shape, rng, anywhere or not pool(self.catalogue, self.families, shape).entries)

    def _draw(self, shape: Shape, rng: Random, anywhere: bool) -> Operator[V]:
        operator = pool(self.catalogue, () if anywhere else self.families, shape).draw(rng).operator
        return self.with_other_conditions(operator, rng)

    def with_other_conditions(self, rule: Operator[V], rng: Random) -> Operator[V]:
        catalogue = self.catalogue
        conditions = rng.choice(catalogue.condition_lists(catalogue.complexity - 1))
        return rule.with_extras(*(Extra(met, rng.choice(catalogue.values.extras)) for met in conditions))

    def may_settle(
        self, rule: Operator[V], few: Sequence[Example[Term[V]]], lesson: Sequence[Example[Term[V]]]
    ) -> bool:
        """It tries only the same steps under other conditions, or under none."""

        def fits(other: Operator[V], examples: Sequence[Example[Term[V]]]) -> bool:
            return all(other.apply(example.before) == example.after for example in examples)

        steps = [extra.step for extra in rule.extras]
        lists = self.catalogue.condition_lists(len(steps))
        others = [*self.near_misses(rule), *(rule.with_extras(*map(Extra, met, steps)) for met in lists)]
        return not any(fits(other, few) and not fits(other, lesson) for other in others)

    def draw_patch(self, rule: Operator[V], rng: Random) -> tuple[Operator[V], str] | None:
        # An extra step is patched only if there is another, which the patch's examples can leave unshown.
        place = rng.randint(0, len(rule.extras)) if len(rule.extras) > 1 else 0
        if place:
            changed = rule.with_extra_step(place - 1, rng.choice(self.catalogue.values.extras))
        else:
            siblings = pool(self.catalogue, (rule.family,), shape_of(self.catalogue, rule))
            changed = siblings.draw(rng).operator.with_extras(*rule.extras)
        return None if changed == rule else (changed, rule.parts()[place])

    def near_misses(self, rule: Operator[V]) -> Iterable[Operator[V]]:
        return [rule.with_extras(*(kept for kept in rule.extras if kept != extra)) for extra in rule.extras]

    def admits(self, rule: Operator[V], before: Term[V], after: Term[V]) -> bool:
        values = self.catalogue.values
        return values.workable(after.value) if self.chained else values.presentable(after.value)

    def teach(
        self, rule: Operator[V], rng: Random, patch: Patch[Operator[V]] | None = None
    ) -> Lesson[Operator[V], Term[V]] | None:
        lesson = self.sketch(rule, rng, patch)
        examples = lesson.examples if lesson and self.scattered else ()
        return None if any(self.may_settle(rule, [one], examples) for one in examples) else lesson

    def sketch(
        self, rule: Operator[V], rng: Random, patch: Patch[Operator[V]] | None = None
    ) -> Lesson[Operator[V], Term[V]] | None:
        if patch and not rule.extras:
            return None
        values = self.catalogue.values
        examples = choose_examples(values, rule, rng, patch.part if patch else None)
        # Both sides of every threshold are shown, so no workable value falls in a gap.
        return None if examples is None else Lesson(examples, lambda unit: values.workable(unit.value))

    def marks(self, unit: Term[V]) -> Iterable[Hashable]:
        return (unit.value,)

    def compatible(self, states: Sequence[Term[V]], others: Sequence[Term[V]]) -> bool:
        return True

    def writer(self, form: Form, rng: Random) -> OperatorWriter[V]:
        return OperatorWriter(self.catalogue, form)
