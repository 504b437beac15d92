"""The string domain: operators on short strings of letters and delimiters."""

from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from random import Random
from string import ascii_lowercase as LETTERS

from rulekeep.tasks.symbolic.domain import SymbolicDomain
from rulekeep.tasks.symbolic.steps import OperatorFamily, Step, binary, unary
from rulekeep.tasks.symbolic.values import Condition, Values

# No quote, star, underscore or full stop: a judge would take those for markup round the answer.
_PAIRS = ("[]", "<>", "{}", "||", "//", "@@")
_SEPARATORS = "-+/|@"
_VOWELS = tuple("aeiou")


def _rotated(a: str, k: int) -> str:
    """To the left if `k` is positive."""
    return a[k:] + a[:k]


@cache
def _alphabet(k: int) -> dict[int, int]:
    return str.maketrans(LETTERS, _rotated(LETTERS, k))


def _wrapped(a: str, d: str) -> str:
    return d[0] + a + d[1]


class Reversal(OperatorFamily[str]):
    name = "reversal"
    domain = "string"
    summary = (
        "Reversal: reverse a, a part of it counted from one end, or each small block of it; "
        "or join a and b with one or both reversed."
    )

    def steps(self) -> Iterator[Step[str]]:
        yield from unary("reverse a", lambda a: a[::-1])
        yield from unary("reverse the first {k} of a", lambda a, k: a[:k][::-1] + a[k:], k=range(2, 6))
        yield from unary("reverse the last {k} of a", lambda a, k: a[:-k] + a[-k:][::-1], k=range(2, 6))
        yield from unary("reverse all but the first {k} of a", lambda a, k: a[:k] + a[k:][::-1], k=(1, 2, 3))
        yield from unary("reverse all but the last {k} of a", lambda a, k: a[:-k][::-1] + a[-k:], k=(1, 2, 3))
        yield from unary("reverse all but the ends of a", lambda a: a[:1] + a[1:-1][::-1] + a[1:][-1:])
        yield from unary(
            "reverse each block of {k} in a, from the left",
            lambda a, k: "".join(a[at : at + k][::-1] for at in range(0, len(a), k)),
            k=(2, 3),
        )
        yield from binary("a reversed, then b", lambda a, b: a[::-1] + b)
        yield from binary("b, then a reversed", lambda a, b: b + a[::-1])
        yield from binary("a, then b reversed", lambda a, b: a + b[::-1])
        yield from binary("b reversed, then a", lambda a, b: b[::-1] + a)
        yield from binary("a reversed, then b reversed", lambda a, b: a[::-1] + b[::-1])
        yield from binary("b reversed, then a reversed", lambda a, b: b[::-1] + a[::-1])


class Rotation(OperatorFamily[str]):
    name = "rotation"
    domain = "string"
    summary = (
        "Rotation: rotate a, or a and b joined, by a few places or by the length of b; or move each letter "
        "along the alphabet, where z is followed by a and other characters stay as they are."
    )

    def steps(self) -> Iterator[Step[str]]:
        yield from unary("rotate a left by {k}", _rotated, k=range(1, 6))
        yield from unary("rotate a right by {k}", lambda a, k: _rotated(a, -k), k=range(1, 6))
        yield from unary(
            "move each letter of a {k:+} along the alphabet",
            lambda a, k: a.translate(_alphabet(k)),
            k=[sign * k for k in range(1, 10) for sign in (1, -1)],
        )
        yield from binary("rotate a left by the length of b", lambda a, b: _rotated(a, len(b)))
        yield from binary("rotate a right by the length of b", lambda a, b: _rotated(a, -len(b)))
        yield from binary("a then b, rotated left by {k}", lambda a, b, k: _rotated(a + b, k), k=range(1, 5))
        yield from binary(
            "b then a, rotated right by {k}", lambda a, b, k: _rotated(b + a, -k), k=range(1, 5)
        )


class Extraction(OperatorFamily[str]):
    name = "extraction"
    domain = "string"
    summary = "Extraction: keep or drop a few characters at the ends of a, and perhaps join b or an end of b."

    def steps(self) -> Iterator[Step[str]]:
        few = (1, 2, 3)
        yield from unary("the first {k} of a", lambda a, k: a[:k], k=range(3, 7))
        yield from unary("the last {k} of a", lambda a, k: a[-k:], k=range(3, 7))
        yield from unary("a without its first {k}", lambda a, k: a[k:], k=few)
        yield from unary("a without its last {k}", lambda a, k: a[:-k], k=few)
        yield from unary("a without its first {j} and last {k}", lambda a, j, k: a[j:-k], j=(1, 2), k=(1, 2))
        yield from unary("the first {j} and last {k} of a", lambda a, j, k: a[:j] + a[-k:], j=few, k=(2, 3))
        yield from binary("the first {k} of a, then b", lambda a, b, k: a[:k] + b, k=range(2, 6))
        yield from binary("b, then the last {k} of a", lambda a, b, k: b + a[-k:], k=range(2, 6))
        yield from binary(
            "a without its first {j}, then the first {k} of b",
            lambda a, b, j, k: a[j:] + b[:k],
            j=few,
            k=(1, 2),
        )
        yield from binary(
            "a without its last {j}, then the last {k} of b",
            lambda a, b, j, k: a[:-j] + b[-k:],
            j=few,
            k=(1, 2),
        )
        yield from binary(
            "the last {k} of b, then a without its first {j}",
            lambda a, b, j, k: b[-k:] + a[j:],
            j=few,
            k=(1, 2),
        )


class Concatenation(OperatorFamily[str]):
    name = "concatenation"
    domain = "string"
    summary = (
        "Concatenation: join a or its reverse to a copy of one of its ends, or a to a fixed letter; "
        "or join a and b, perhaps with a separator, or interleave them, or put b inside a."
    )

    def steps(self) -> Iterator[Step[str]]:
        few = (1, 2, 3)
        yield from unary("a, then its first {k}", lambda a, k: a + a[:k], k=few)
        yield from unary("a, then its last {k}", lambda a, k: a + a[-k:], k=few)
        yield from unary("the first {k} of a, then a", lambda a, k: a[:k] + a, k=few)
        yield from unary("the last {k} of a, then a", lambda a, k: a[-k:] + a, k=few)
        yield from unary("a reversed, then the first {k} of a", lambda a, k: a[::-1] + a[:k], k=(1, 2))
        yield from unary("a reversed, then the last {k} of a", lambda a, k: a[::-1] + a[-k:], k=(1, 2))
        yield from unary("a, then the letter {c}", lambda a, c: a + c, c="bdgjkqvwxz")
        yield from unary("the letter {c}, then a", lambda a, c: c + a, c="bdgjkqvwxz")
        yield from binary("a, then b", lambda a, b: a + b)
        yield from binary("b, then a", lambda a, b: b + a)
        yield from binary("b, then a, then b", lambda a, b: b + a + b)
        yield from binary("a, then {s}, then b", lambda a, b, s: a + s + b, s=_SEPARATORS)
        yield from binary("b, then {s}, then a", lambda a, b, s: b + s + a, s=_SEPARATORS)
        yield from binary("put b after the first {k} of a", lambda a, b, k: a[:k] + b + a[k:], k=range(1, 5))
        yield from binary(
            "put b before the last {k} of a", lambda a, b, k: a[:-k] + b + a[-k:], k=range(1, 5)
        )
        yield from binary(
            "interleave a and b, starting with a",
            lambda a, b: "".join(x + y for x, y in zip_longest(a, b, fillvalue="")),
        )


class Wrapping(OperatorFamily[str]):
    name = "wrapping"
    domain = "string"
    summary = "Wrapping: put delimiters round a or an end of it; or join a and b, wrapping either or both."

    def steps(self) -> Iterator[Step[str]]:
        yield from unary("a in {d}", _wrapped, d=_PAIRS)
        yield from unary(
            "put {d} round the first {k} of a",
            lambda a, d, k: _wrapped(a[:k], d) + a[k:],
            d=_PAIRS,
            k=(1, 2, 3),
        )
        yield from unary(
            "put {d} round the last {k} of a",
            lambda a, d, k: a[:-k] + _wrapped(a[-k:], d),
            d=_PAIRS,
            k=(1, 2, 3),
        )
        yield from binary("a and b together in {d}", lambda a, b, d: _wrapped(a + b, d), d=_PAIRS)
        yield from binary("a in {d}, then b", lambda a, b, d: _wrapped(a, d) + b, d=_PAIRS)
        yield from binary("a, then b in {d}", lambda a, b, d: a + _wrapped(b, d), d=_PAIRS)
        yield from binary("b in {d}, then a", lambda a, b, d: _wrapped(b, d) + a, d=_PAIRS)
        yield from binary("b, then a in {d}", lambda a, b, d: b + _wrapped(a, d), d=_PAIRS)


class Strings(Values[str]):
    kind = "string"
    pattern = r"[^\s(),]+"
    about = (
        "Values are short strings, written without quotes. "
        "A bracket or another mark in a string is a character like any other."
    )
    examples = 5
    conditions = (
        Condition("length", "the length of a is even", lambda a: len(a) % 2 == 0),
        Condition("length", "the length of a is odd", lambda a: len(a) % 2 == 1),
        Condition("start", "a starts with a vowel", lambda a: a.startswith(_VOWELS)),
        Condition("end", "a ends with a vowel", lambda a: a.endswith(_VOWELS)),
    )
    extras = (
        *unary("reverse it", lambda a: a[::-1]),
        *unary("rotate it left by 1", lambda a: _rotated(a, 1)),
        *unary("rotate it right by 1", lambda a: _rotated(a, -1)),
        *unary("drop its first character", lambda a: a[1:]),
        *unary("drop its last character", lambda a: a[:-1]),
        *unary("put {c} after it", lambda a, c: a + c, c=LETTERS),
        *unary("put {c} before it", lambda a, c: c + a, c=LETTERS),
        *unary("put {c} after its first character", lambda a, c: a[:1] + c + a[1:], c=LETTERS),
        *unary("put {c} before its last character", lambda a, c: a[:-1] + c + a[-1:], c=LETTERS),
        *unary("change its first character to {c}", lambda a, c: c + a[1:], c=LETTERS),
        *unary("change its last character to {c}", lambda a, c: a[:-1] + c, c=LETTERS),
    )
    about_extras = (
        "The condition is that the length of a is even or odd, or that a starts or ends with a vowel "
        "(a, e, i, o, u). The step reverses, rotates by one place, drops a character at one end, "
        "or puts a fixed letter at or next to one end, perhaps in place of the character there."
    )

    def draw(self, rng: Random) -> str:
        return _word(rng.randint(7, 8), rng)

    def draw_operand(self, first: str, rng: Random) -> str:
        return "".join(rng.sample(LETTERS, rng.randint(2, 3)))

    def draw_example(self, level: int, rng: Random) -> tuple[str, str]:
        a = _word((6, 9, 8, 7, 10, 11)[level % 6], rng)
        if level % 6 == 4:
            # A chain feeds delimiters back in, so one example shows what becomes of them.
            at = rng.randrange(1, len(a) - 1)
            a = a[:at] + rng.choice("".join(_PAIRS)) + a[at + 1 :]
        return a, "".join(rng.sample([c for c in LETTERS if c not in a], 2 + (level + level // 3) % 3))

    def workable(self, value: str) -> bool:
        return 6 <= len(value) <= 16

    def presentable(self, value: str) -> bool:
        return 3 <= len(value) <= 20

    def size(self, value: str) -> int:
        return len(value)

    def distance(self, one: str, other: str) -> float:
        return len(set(one) ^ set(other)) + 2 * abs(len(one) - len(other))

    def nudge(self, value: str, rng: Random) -> str:
        at = rng.randrange(len(value) - 1)
        return value[:at] + value[at + 1] + value[at] + value[at + 2 :]

    def parse(self, text: str) -> str:
        return text


def _word(length: int, rng: Random) -> str:
    """No letter twice, so that each can be followed, and a vowel at either end often enough to matter."""
    letters = rng.sample(LETTERS, length)
    for end in (0, -1):
        if rng.random() < 0.3 and (vowel := rng.choice(_VOWELS)) not in letters:
            letters[end] = vowel
    return "".join(letters)


STRING = SymbolicDomain(
    "string", Strings(), (Reversal(), Rotation(), Extraction(), Concatenation(), Wrapping())
)
