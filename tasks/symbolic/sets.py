"""The set domain: operators on small sets of the numbers from 0 to 99."""

import re
from collections.abc import Callable, Iterator
from random import Random
from typing import TypeAlias

from rulekeep.tasks.symbolic.domain import SymbolicDomain
from rulekeep.tasks.symbolic.steps import OperatorFamily, Step, binary, unary
from rulekeep.tasks.symbolic.values import Condition, Values

Members: TypeAlias = frozenset[int]

LIMIT = 100
_EVERY = frozenset(range(LIMIT))
_SHIFTS = (*range(1, 13), 20, *range(-1, -11, -1))


def _shifted(a: Members, k: int) -> Members:
    return frozenset([(x + k) % LIMIT for x in a])


def _some_shifted(a: Members, k: int, remainder: int) -> Members:
    return frozenset(x + k if x % 2 == remainder else x for x in a)


def _ranked(a: Members, start: int | None, stop: int | None, step: int = 1) -> Members:
    """A slice of the members in rising order."""
    return frozenset(sorted(a)[start:stop:step])


def _combinations(words: str, combine: Callable[[Members, Members], Members]) -> Iterator[Step[Members]]:
    """The operation alone would be a rule worth guessing, so its result may also be shifted."""
    yield from binary(words, combine)
    yield from binary(words + ", each {k:+}", lambda a, b, k: _shifted(combine(a, b), k), k=_SHIFTS)


class Union(OperatorFamily[Members]):
    name = "union"
    domain = "set"
    summary = "Union: of a and b, or of a and one number, which is fixed or lies near an end of a."

    def steps(self) -> Iterator[Step[Members]]:
        yield from _combinations("a union b", lambda a, b: a | b)
        yield from unary("a with {c} added", lambda a, c: a | {c}, c=range(1, LIMIT, 2))
        yield from unary(
            "a with a new member, {k} above its largest",
            lambda a, k: a | _shifted(_ranked(a, -1, None), k),
            k=range(1, 6),
        )
        yield from unary(
            "a with a new member, {k} below its smallest",
            lambda a, k: a | _shifted(_ranked(a, 0, 1), -k),
            k=range(1, 6),
        )


class Intersection(OperatorFamily[Members]):
    name = "intersection"
    domain = "set"
    summary = "Intersection: of a and b, or of a and the even or the odd numbers."

    def steps(self) -> Iterator[Step[Members]]:
        yield from _combinations("a intersect b", lambda a, b: a & b)
        yield from unary("the even members of a", lambda a: frozenset(x for x in a if x % 2 == 0))
        yield from unary("the odd members of a", lambda a: frozenset(x for x in a if x % 2))


class Difference(OperatorFamily[Members]):
    name = "difference"
    domain = "set"
    summary = "Difference: a without b, b without a, or a without the multiples of a small number."

    def steps(self) -> Iterator[Step[Members]]:
        yield from _combinations("a without b", lambda a, b: a - b)
        yield from _combinations("b without a", lambda a, b: b - a)
        yield from unary(
            "a without the multiples of {m}", lambda a, m: frozenset(x for x in a if x % m), m=(3, 4, 5)
        )


class SymmetricDifference(OperatorFamily[Members]):
    name = "symmetric-difference"
    domain = "set"
    summary = "Symmetric difference: the members of a or b that are not in both."

    def steps(self) -> Iterator[Step[Members]]:
        yield from _combinations("the symmetric difference of a and b", lambda a, b: a ^ b)


class Selection(OperatorFamily[Members]):
    name = "selection"
    domain = "set"
    summary = (
        "Ordered selection: keep or drop members by their rank from either end, "
        "in a or in the union or the symmetric difference of a and b."
    )

    def steps(self) -> Iterator[Step[Members]]:
        few = (1, 2, 3)
        yield from unary("the {k} smallest of a", lambda a, k: _ranked(a, 0, k), k=(2, 3, 4))
        yield from unary("the {k} largest of a", lambda a, k: _ranked(a, -k, None), k=(2, 3, 4))
        yield from unary("a without its {k} smallest", lambda a, k: _ranked(a, k, None), k=few)
        yield from unary("a without its {k} largest", lambda a, k: _ranked(a, 0, -k), k=few)
        yield from unary("a without its smallest and largest", lambda a: _ranked(a, 1, -1))
        yield from unary("the smallest and largest of a", lambda a: a - _ranked(a, 1, -1))
        yield from unary("a without rank {k} from below", lambda a, k: a - _ranked(a, k - 1, k), k=(2, 3))
        yield from unary("a without rank {k} from above", lambda a, k: a - _ranked(a, -k, 1 - k), k=(2, 3))
        yield from unary(
            "every second member of a, from rank {k} up", lambda a, k: _ranked(a, k - 1, None, 2), k=(1, 2)
        )
        some = (3, 4, 5)
        yield from binary("the {k} smallest of a union b", lambda a, b, k: _ranked(a | b, 0, k), k=some)
        yield from binary("the {k} largest of a union b", lambda a, b, k: _ranked(a | b, -k, None), k=some)
        yield from binary(
            "the {k} smallest of the symmetric difference", lambda a, b, k: _ranked(a ^ b, 0, k), k=(3, 4)
        )
        yield from binary(
            "the {k} largest of the symmetric difference", lambda a, b, k: _ranked(a ^ b, -k, None), k=(3, 4)
        )


class Relabelling(OperatorFamily[Members]):
    name = "relabelling"
    domain = "set"
    summary = (
        "Relabelling: add a constant to each member of a, or only to the even or the odd ones; multiply "
        "each, subtract each from a constant, or swap its digits; or shift each by the size or an end of b."
    )

    def steps(self) -> Iterator[Step[Members]]:
        yield from unary("each of a {k:+}", _shifted, k=[k for k in range(-20, 31) if k])
        yield from unary("each of a times {p}", lambda a, p: frozenset(p * x for x in a), p=(2, 3))
        yield from unary("{c} minus each of a", lambda a, c: frozenset(c - x for x in a), c=(99, 100))
        yield from unary("swap the digits of each", lambda a: frozenset(x % 10 * 10 + x // 10 for x in a))
        yield from unary("each even member of a {k:+}", _some_shifted, k=(2, 4, 6, 10, 20), remainder=[0])
        yield from unary("each odd member of a {k:+}", _some_shifted, k=(2, 4, 6, 10, 20), remainder=[1])
        yield from binary("each of a plus the size of b", lambda a, b: _shifted(a, len(b)))
        yield from binary("each of a minus the size of b", lambda a, b: _shifted(a, -len(b)))
        yield from binary("each of a plus the smallest of b", lambda a, b: _shifted(a, min(b, default=0)))
        yield from binary("each of a minus the smallest of b", lambda a, b: _shifted(a, -min(b, default=0)))
        yield from binary("each of a plus the largest of b", lambda a, b: _shifted(a, max(b, default=0)))


class Sets(Values[Members]):
    kind = "set"
    pattern = r"\{[\d, ]*\}"
    about = (
        "Values are sets of whole numbers from 0 to 99, written in rising order. A member outside that range "
        "wraps round, modulo 100: 104 becomes 4, and -3 becomes 97. Swapping the digits of 7 gives 70. "
        "A union, intersection or either difference of a and b may have a constant added to each member."
    )
    examples = 5
    conditions = (
        Condition("size", "the size of a is even", lambda a: len(a) % 2 == 0),
        Condition("size", "the size of a is odd", lambda a: len(a) % 2 == 1),
        Condition("smallest", "the smallest of a is even", lambda a: min(a, default=0) % 2 == 0),
        Condition("smallest", "the smallest of a is odd", lambda a: min(a, default=0) % 2 == 1),
    )
    extras = (
        *unary("each {k:+}", _shifted, k=[sign * k for k in range(1, 31) for sign in (1, -1)]),
        *unary("add the member {c}", lambda a, c: a | {c}, c=range(LIMIT)),
    )
    about_extras = (
        "The condition is that the size of a, or its smallest member, is even or odd. "
        "The step shifts each member up or down by a constant, or puts in a fixed member."
    )

    def draw(self, rng: Random) -> Members:
        return frozenset(rng.sample(range(LIMIT), rng.randint(5, 6)))

    def draw_operand(self, first: Members, rng: Random) -> Members:
        """Some members of `first` and some others, or an intersection would nearly always be empty."""
        shared = rng.sample(sorted(first), rng.randint(1, len(first) - 1))
        return frozenset(shared + rng.sample(range(LIMIT), rng.randint(2, 4)))

    def draw_example(self, level: int, rng: Random) -> tuple[Members, Members]:
        a = frozenset(rng.sample(range(LIMIT), (4, 7, 5, 6, 8)[level % 5]))
        return a, self.draw_operand(a, rng)

    def wrap(self, value: Members) -> Members:
        return value if value <= _EVERY else _shifted(value, 0)

    def workable(self, value: Members) -> bool:
        return 4 <= len(value) <= 10

    def presentable(self, value: Members) -> bool:
        return 2 <= len(value) <= 14

    def size(self, value: Members) -> int:
        return len(value)

    def distance(self, one: Members, other: Members) -> float:
        return len(one ^ other) + 2 * abs(len(one) - len(other))

    def nudge(self, value: Members, rng: Random) -> Members:
        member = rng.choice(sorted(value))
        return value - {member} | {(member + rng.choice((-2, -1, 1, 2))) % LIMIT}

    def write(self, value: Members) -> str:
        return "{" + ", ".join(map(str, sorted(value))) + "}"

    def parse(self, text: str) -> Members:
        return frozenset(map(int, re.findall(r"\d+", text)))


SET = SymbolicDomain(
    "set", Sets(), (Union(), Intersection(), Difference(), SymmetricDifference(), Selection(), Relabelling())
)
