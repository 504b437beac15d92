"""The checker's own search over the operators of the numeric, string and set domains."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations
from typing import Any, TypeAlias

from rulekeep.tasks.rules import Example, Showing
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.operators import Extra, Operator, Term
from rulekeep.tasks.symbolic.values import Condition
from rulekeep.validity.search import ReferenceSearch, Taught, fits, in_gap

Examples: TypeAlias = Sequence[Example[Term[Any]]]

LONGEST_VALUE = 60
"""In characters, as written."""
LARGEST_NUMBER = 10**6


class OperatorSearch(ReferenceSearch[Operator[Any], Term[Any]]):
    catalogue: OperatorCatalogue[Any]

    def __init__(self, catalogue: OperatorCatalogue[Any], complexity: int) -> None:
        super().__init__(catalogue)
        self._complexity, self._values = complexity, catalogue.values

    def fitting(self, examples: Examples) -> Iterator[Operator[Any]]:
        plain = self.catalogue.plain(1 if examples[0].before.operand() is None else 2)

        @cache
        def mains(bare: Examples) -> list[Operator[Any]]:
            return [main for main in mains(bare[:-1]) if fits(main, bare[-1:])] if bare else list(plain)

        for count in range(self._complexity):
            for conditions in permutations(self._values.conditions, count):
                if len({condition.feature for condition in conditions}) == count:
                    for main in mains(_beyond(conditions, examples)):
                        yield from self._grown(main, conditions, examples)

    def _grown(
        self, rule: Operator[Any], conditions: Sequence[Condition[Any]], examples: Examples
    ) -> Iterator[Operator[Any]]:
        """`rule` with an extra step for each condition. Each is tried on what the later ones cannot touch."""
        if not conditions:
            yield rule
            return
        settled = [e for e in _beyond(conditions[1:], examples) if conditions[0].holds(e.before.value)]
        for step in self._values.extras:
            if fits(longer := rule.with_extras(*rule.extras, Extra(conditions[0], step)), settled):
                yield from self._grown(longer, conditions[1:], examples)

    def patched(self, rule: Operator[Any], patch: Showing[Term[Any]]) -> Iterator[Operator[Any]]:
        main, *extras = rule.parts()
        changed = [
            rule.with_extra_step(place, step)
            for place, part in enumerate(extras)
            if part == patch.part
            for step in self._values.extras
        ]
        if patch.part == main and extras:
            changed = [other.with_extras(*rule.extras) for other in self.catalogue.plain(rule.main.arity)]
        return (other for other in changed if fits(other, patch.examples))

    def unfair(
        self, lessons: Sequence[Taught[Operator[Any], Term[Any]]], units: Sequence[Term[Any]], stage: int
    ) -> Iterator[str]:
        first, rule = lessons[0].showing.examples, lessons[-1].rule
        main, *extras = (
            next((s.examples for s, _ in reversed(lessons) if s.part == part), first) for part in rule.parts()
        )
        for (condition, step), examples in zip(rule.extras, extras, strict=True):
            applied = sum(condition.holds(example.before.value) for example in examples)
            withheld = sum(not condition.holds(example.before.value) for example in first)
            if min(applied, withheld) < 2:
                yield f"{step.words!r} applies in {applied} examples, and is withheld in {withheld}"
        cases: dict[bool, list[Any]] = {True: [], False: []} if rule.main.split else {True: []}
        for term in (example.before for example in main):
            arguments = (term.value, term.operand())[: rule.main.arity]
            cases[not rule.main.split or bool(rule.main.split(*arguments))].append(term.value)
        if (least := min(map(len, cases.values()))) < 2:
            yield f"a case of {rule.main.words!r} is shown in {least} examples"
        elif rule.main.split and rule.main.edges and isinstance(units[0].value, int):
            below, above = sorted(cases.values(), key=min)
            if gap := in_gap(below, above, [unit.value for unit in units]):
                yield f"for {rule.main.words!r}, {gap}"

    def oversized(self, units: Sequence[Term[Any]]) -> Iterator[str]:
        for value in (unit.value for unit in units):
            if isinstance(value, int):
                if abs(value) > LARGEST_NUMBER:
                    yield f"the number {value} is huge"
            elif not value or len(self._values.write(value)) > LONGEST_VALUE:
                yield f"the value {self._values.write(value)[:80]!r} is {'over-long' if value else 'empty'}"

    def marks(self, unit: Term[Any]) -> list[Any]:
        return [unit.value]

    def spell(self, unit: Term[Any]) -> str:
        return self._values.write(unit.value)


def _beyond(conditions: Sequence[Condition[Any]], examples: Examples) -> Examples:
    """The examples that meet none of the conditions."""
    return tuple(e for e in examples if not any(condition.holds(e.before.value) for condition in conditions))
