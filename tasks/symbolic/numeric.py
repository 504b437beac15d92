"""The numeric domain: operators on the whole numbers from 0 to 999."""

from collections.abc import Iterator
from random import Random

from rulekeep.tasks.symbolic.domain import SymbolicDomain
from rulekeep.tasks.symbolic.steps import OperatorFamily, Step, binary, unary
from rulekeep.tasks.symbolic.values import Condition, Values

LIMIT = 1000
_MODULI = (53, 61, 71, 83, 97, 101, 151, 211, 307, 401, 503, 601, 701, 809, 907)
_THRESHOLDS = (300, 500, 700)
_ORDERS = ("321", "231", "312", "213", "132")
_FACTORS = (*range(1, 11), *range(-1, -11, -1))


def _reordered(a: int, order: str) -> int:
    digits = f"{a:03}"
    return int("".join(digits[int(place) - 1] for place in order))


def _digit_sum(a: int) -> int:
    return a // 100 + a // 10 % 10 + a % 10


def _digitwise(a: int, b: int, times: int = 1) -> int:
    """Each digit of `a` plus `times` that of `b`, with no carry."""
    return sum((a // unit + times * (b // unit)) % 10 * unit for unit in (1, 10, 100))


class Arithmetic(OperatorFamily[int]):
    name = "arithmetic"
    domain = "numeric"
    summary = "Arithmetic: add or subtract small multiples of the arguments, their product, or a constant."

    def steps(self) -> Iterator[Step[int]]:
        yield from unary("a + {c}", lambda a, c: a + c, c=range(1, 31))
        yield from unary("{p}a", lambda a, p: p * a, p=range(2, 10))
        yield from unary("{c} - a", lambda a, c: c - a, c=range(100, 1000, 100))
        yield from unary("{p}a + {c}", lambda a, p, c: p * a + c, p=range(2, 10), c=range(1, 10))
        yield from unary("{p}a - {c}", lambda a, p, c: p * a - c, p=range(2, 10), c=range(1, 4))
        yield from binary("{p}a + {q}b", lambda a, b, p, q: p * a + q * b, p=range(1, 8), q=range(1, 8))
        yield from binary("{p}a - {q}b", lambda a, b, p, q: p * a - q * b, p=range(1, 8), q=range(1, 4))
        yield from binary("a + b + {c}", lambda a, b, c: a + b + c, c=range(1, 10))
        yield from binary("ab + {c}", lambda a, b, c: a * b + c, c=range(6))


class Modular(OperatorFamily[int]):
    name = "modular"
    domain = "numeric"
    summary = "Modular: a sum of small multiples of the arguments and a constant, modulo a prime below 1000."

    def steps(self) -> Iterator[Step[int]]:
        yield from unary(
            "({p}a + {c}) mod {m}",
            lambda a, p, c, m: (p * a + c) % m,
            split=lambda a, p, c, m: p * a + c >= m,
            p=(2, 3, 4),
            c=(0, 1, 5),
            m=_MODULI,
        )
        yield from binary(
            "({p}a + {q}b) mod {m}",
            lambda a, b, p, q, m: (p * a + q * b) % m,
            split=lambda a, b, p, q, m: p * a + q * b >= m,
            p=(1, 2, 3),
            q=(1, 2, 3),
            m=_MODULI,
        )


class Digits(OperatorFamily[int]):
    name = "digits"
    domain = "numeric"
    summary = (
        "Digit-level: reorder the digits of a, and perhaps add or subtract b; add or subtract a multiple "
        "of a digit sum; or add or subtract digit by digit, with no carry."
    )

    def steps(self) -> Iterator[Step[int]]:
        yield from unary("the digits of a in the order {order}", _reordered, order=_ORDERS)
        yield from unary("a {k:+} times its digit sum", lambda a, k: a + k * _digit_sum(a), k=_FACTORS)
        yield from unary(
            "add {k} to each digit of a, with no carry", lambda a, k: _digitwise(a, 111 * k), k=range(1, 10)
        )
        yield from binary(
            "the digits of a in the order {order}, plus b",
            lambda a, b, order: _reordered(a, order) + b,
            order=_ORDERS,
        )
        yield from binary(
            "the digits of a in the order {order}, minus b",
            lambda a, b, order: _reordered(a, order) - b,
            order=_ORDERS,
        )
        yield from binary(
            "a {k:+} times the digit sum of b", lambda a, b, k: a + k * _digit_sum(b), k=_FACTORS
        )
        yield from binary(
            "each digit of a {times:+} times that of b, with no carry",
            _digitwise,
            split=lambda a, b, times: _digitwise(a, b, times) == a + times * b,
            times=(1, -1),
        )


class Piecewise(OperatorFamily[int]):
    name = "piecewise"
    domain = "numeric"
    summary = (
        "Piecewise: one of two simple formulas, according to whether an argument is even, whether a is "
        "below a threshold, or which argument is larger."
    )

    def steps(self) -> Iterator[Step[int]]:
        # Each constant is in both branches. Steps that shared a branch would agree on half of all queries.
        yield from unary(
            "a / 2 + {c} if a is even, else {p}a + {c}",
            lambda a, p, c: (p * a if a % 2 else a // 2) + c,
            split=lambda a, **_: a % 2 == 0,
            p=(2, 3),
            c=range(1, 11),
        )
        yield from unary(
            "a + {c} if a is even, else {p}a - {c}",
            lambda a, p, c: p * a - c if a % 2 else a + c,
            split=lambda a, **_: a % 2 == 0,
            p=(2, 3),
            c=range(2, 22, 2),
        )
        yield from unary(
            "a + {c} if a < {t}, else a - {c}",
            lambda a, t, c: a + c if a < t else a - c,
            split=lambda a, t, c: a < t,
            edges=lambda t, c: (t - 1, t),
            t=_THRESHOLDS,
            c=range(25, 75, 5),
        )
        yield from binary(
            "{p}a + b + {c} if a is even, else a + {p}b + {c}",
            lambda a, b, p, c: (a + p * b if a % 2 else p * a + b) + c,
            split=lambda a, b, **_: a % 2 == 0,
            p=(2, 3, 4),
            c=range(1, 6),
        )
        yield from binary(
            "{p}a + {q}b if b is even, else {p}a - {q}b",
            lambda a, b, p, q: p * a - q * b if b % 2 else p * a + q * b,
            split=lambda a, b, **_: b % 2 == 0,
            p=(1, 2, 3),
            q=range(4, 9),
        )
        yield from binary(
            "{p} times the larger of a and b, minus the smaller",
            lambda a, b, p: p * max(a, b) - min(a, b),
            split=lambda a, b, p: a < b,
            p=range(1, 10),
        )
        yield from binary(
            "a + b + {c} if a < {t}, else a - b + {c}",
            lambda a, b, t, c: (a + b if a < t else a - b) + c,
            split=lambda a, b, t, c: a < t,
            edges=lambda t, c: (t - 1, t),
            t=_THRESHOLDS,
            c=range(10, 70, 10),
        )


class Numbers(Values[int]):
    kind = "number"
    pattern = r"\d+"
    about = (
        "Values are whole numbers from 0 to 999. A result outside that range wraps round, modulo 1000: "
        "1004 becomes 4, and -3 becomes 997. A step that looks at digits sees three, so 7 is 007."
    )
    examples = 7
    conditions = (
        Condition("parity", "a is even", lambda a: a % 2 == 0),
        Condition("parity", "a is odd", lambda a: a % 2 == 1),
        Condition("threes", "a is a multiple of 3", lambda a: a % 3 == 0),
        Condition("fives", "a is a multiple of 5", lambda a: a % 5 == 0),
    )
    extras = (
        *unary("add {c}", lambda a, c: a + c, c=range(1, 101)),
        *unary("subtract {c}", lambda a, c: a - c, c=range(1, 61)),
        *unary("multiply by {p}", lambda a, p: p * a, p=(2, 3)),
    )
    about_extras = (
        "The condition is that a is even, is odd, or is a multiple of 3 or of 5. "
        "The step adds or subtracts a constant, or multiplies by a small one."
    )

    def draw(self, rng: Random) -> int:
        return rng.randrange(100, LIMIT)

    def draw_operand(self, first: int, rng: Random) -> int:
        return rng.randrange(10, 100) if rng.random() < 0.7 else rng.randrange(100, LIMIT)

    def draw_example(self, level: int, rng: Random) -> tuple[int, int]:
        if level % 3 == 1:
            return (a := self.draw(rng)), self.draw_operand(a, rng)
        low, high = (1, 13) if level % 3 == 0 else (13, 100)
        return rng.randrange(low, high), rng.randrange(low, high)

    def wrap(self, value: int) -> int:
        return value % LIMIT

    def size(self, value: int) -> int:
        return len(str(value))

    def distance(self, one: int, other: int) -> float:
        return abs(one - other)

    def nudge(self, value: int, rng: Random) -> int:
        digits = list(str(value))
        place = rng.randrange(len(digits))
        digits[place] = str(rng.randrange(0 if place else 1, 10))
        return int("".join(digits))

    def parse(self, text: str) -> int:
        return int(text)


NUMERIC = SymbolicDomain("numeric", Numbers(), (Arithmetic(), Modular(), Digits(), Piecewise()))
