"""The checker's own search over the operators of the numeric, string and set domains."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import permutations
from math import isqrt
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
_SMALL = 12
"""The most that a reader takes "a few" or "a small number" to mean."""


class OperatorSearch(ReferenceSearch[Operator[Any], Term[Any]]):
    catalogue: OperatorCatalogue[Any]

    def __init__(self, catalogue: OperatorCatalogue[Any], complexity: int) -> None:
        super().__init__(catalogue)
        self._complexity, self._values = complexity, catalogue.values

    def widened(self, units: Sequence[Term[Any]]) -> "OperatorSearch":
        return _WideSearch(self.catalogue, self._complexity)

    def _conditions(self) -> Iterable[Condition[Any]]:
        return self._values.conditions

    def fitting(self, examples: Examples) -> Iterator[Operator[Any]]:
        plain = self.catalogue.plain(1 if examples[0].before.operand() is None else 2)

        @cache
        def mains(bare: Examples) -> list[Operator[Any]]:
            return [main for main in mains(bare[:-1]) if fits(main, bare[-1:])] if bare else list(plain)

        for count in range(self._complexity):
            for conditions in permutations(self._conditions(), count):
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

    def rivals(self, rule: Operator[Any], examples: Examples) -> Iterator[Operator[Any]]:
        for count in range(1, self._complexity):
            for conditions in permutations(self._values.conditions, count):
                grown = self._grown(rule.with_extras(), conditions, examples)
                yield from (other for other in grown if fits(other, examples))
        yield from self.fitting(examples)

    def shares_action(self, rule: Operator[Any], others: Iterable[Example[Term[Any]]]) -> bool:
        return any(fits(rule.with_extras(), [example]) for example in others)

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


class _WideSearch(OperatorSearch):
    """The prompt names kinds of step, and leaves their constants open."""

    def _conditions(self) -> Iterable[Condition[Any]]:
        stated = re.search(r"a multiple of ([^.]*)", self._values.about_extras)
        named = [int(number) for number in re.findall(r"\d+", stated[1])] if stated else []
        multiples = map(_multiple_of, named or range(3, _SMALL + 1)) if stated else ()
        return {condition.words: condition for condition in (*multiples, *self._values.conditions)}.values()

    def fitting(self, examples: Examples) -> Iterator[Operator[Any]]:
        for rule in super().fitting(examples):
            yield rule
            yield from (other for other in self._retuned(rule) if _fits_if_defined(other, examples))

    def patched(self, rule: Operator[Any], patch: Showing[Term[Any]]) -> Iterator[Operator[Any]]:
        for new in super().patched(rule, patch):
            yield new
            others = self._retuned(new, [rule.parts().index(patch.part)])
            yield from (other for other in others if _fits_if_defined(other, patch.examples))

    def _retuned(self, rule: Operator[Any], places: Sequence[int] | None = None) -> Iterator[Operator[Any]]:
        """`rule` with another value for one constant of one step. The main step is at place 0."""
        steps = [rule.main, *(extra.step for extra in rule.extras)]
        (summary,) = (family.summary for family in self.catalogue.families if family.name == rule.family)
        for place in places or range(len(steps)):
            work, said = steps[place].work, steps[place].words
            for name, value in work.keywords.items() if isinstance(work, partial) else ():
                reach = max(_SMALL, 3 * abs(value)) if type(value) is int else 0
                prime = "modulo a prime" in summary and said.endswith(f" mod {value}")
                for other in filter(_is_prime if prime else None, range(1, reach + 1)):
                    if (other := -other if value < 0 else other) != value:
                        words = f"{said} (but with {other} for {value})"
                        step = replace(steps[place], words=words, work=partial(work, **{name: other}))
                        yield rule.with_extra_step(place - 1, step) if place else replace(rule, main=step)


def _is_prime(number: int) -> bool:
    return number > 1 and all(number % factor for factor in range(2, isqrt(number) + 1))


def _multiple_of(number: int) -> Condition[int]:
    return Condition(str(number), f"a is a multiple of {number}", lambda a: a % number == 0)


def _fits_if_defined(rule: Operator[Any], examples: Examples) -> bool:
    """A plug-in's step need not work with a constant that it does not list."""
    try:
        return fits(rule, examples)
    except (ArithmeticError, LookupError, ValueError):
        return False


def _beyond(conditions: Sequence[Condition[Any]], examples: Examples) -> Examples:
    """The examples that meet none of the conditions."""
    return tuple(e for e in examples if not any(condition.holds(e.before.value) for condition in conditions))
