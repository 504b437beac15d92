"""The steps themselves, against results worked out apart from the code."""

from random import Random

import pytest

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.numeric import NUMERIC, Arithmetic
from rulekeep.tasks.symbolic.operators import Extra
from rulekeep.tasks.symbolic.sets import SET
from rulekeep.tasks.symbolic.steps import unary
from rulekeep.tasks.symbolic.strings import STRING

A, B = frozenset({3, 10, 47, 98}), frozenset({10, 20, 98})
WORKED = [
    (NUMERIC, "arithmetic", "2a + 3b", 4, 7, 29),
    (NUMERIC, "arithmetic", "1a - 2b", 5, 4, 997),
    (NUMERIC, "modular", "(3a + 5) mod 53", 20, None, 12),
    (NUMERIC, "digits", "the digits of a in the order 321", 7, None, 700),
    (NUMERIC, "digits", "each digit of a +1 times that of b, with no carry", 958, 67, 915),
    (NUMERIC, "piecewise", "a + 25 if a < 300, else a - 25", 299, None, 324),
    (NUMERIC, "piecewise", "a + 25 if a < 300, else a - 25", 300, None, 275),
    (STRING, "reversal", "reverse each block of 3 in a, from the left", "abcdefg", None, "cbafedg"),
    (STRING, "rotation", "rotate a right by the length of b", "abcdef", "xy", "efabcd"),
    (STRING, "rotation", "move each letter of a +1 along the alphabet", "a[z]", None, "b[a]"),
    (STRING, "extraction", "the first 1 and last 2 of a", "abcdef", None, "aef"),
    (STRING, "concatenation", "a reversed, then the first 1 of a", "abc", None, "cbaa"),
    (STRING, "concatenation", "interleave a and b, starting with a", "abcd", "xy", "axbycd"),
    (STRING, "wrapping", "put <> round the last 2 of a", "abcd", None, "ab<cd>"),
    (SET, "union", "a union b", A, B, {3, 10, 20, 47, 98}),
    (SET, "intersection", "a intersect b, each +5", A, B, {15, 3}),
    (SET, "difference", "b without a", A, B, {20}),
    (SET, "symmetric-difference", "the symmetric difference of a and b", A, B, {3, 20, 47}),
    (SET, "selection", "a without rank 2 from above", A, None, {3, 10, 98}),
    (SET, "relabelling", "swap the digits of each", A, None, {30, 1, 74, 89}),
]
DOMAINS = pytest.mark.parametrize("domain", [NUMERIC, STRING, SET], ids=lambda domain: domain.name)


def operators(domain):
    return OperatorCatalogue(domain.values, domain.families, 1).plain()


def named(domain, words):
    [operator] = [operator for operator in operators(domain) if operator.describe() == words]
    return operator


@pytest.mark.parametrize(("domain", "family", "words", "a", "b", "result"), WORKED)
def test_a_step_does_what_it_says(domain, family, words, a, b, result):
    operator = named(domain, words)
    assert (operator.family, operator.compute(a, b)) == (family, result)


def test_every_family_has_a_worked_result():
    families = {family.name for domain in (NUMERIC, STRING, SET) for family in domain.families}
    assert families == {family for _, family, *_ in WORKED}


def test_extra_steps_look_at_the_first_argument_and_act_in_order_on_the_result():
    conditions = {condition.words: condition for condition in NUMERIC.values.conditions}
    steps = {step.words: step for step in NUMERIC.values.extras}
    operator = named(NUMERIC, "a + 1").with_extras(
        Extra(conditions["a is even"], steps["add 10"]),
        Extra(conditions["a is a multiple of 3"], steps["multiply by 2"]),
    )
    assert [operator.compute(a, None) for a in (5, 4, 3, 6)] == [6, 15, 8, 34]


@DOMAINS
def test_every_result_can_be_written_and_read_back(domain):
    values, rng = domain.values, Random(0)
    for operator in operators(domain):
        a = values.draw(rng)
        result = operator.compute(a, values.draw_operand(a, rng))
        assert values.parse(values.write(result)) == result == values.wrap(result)


@DOMAINS
def test_an_extra_step_is_too_hard_to_guess(domain):
    values = domain.values
    a = values.draw(Random(0))
    assert len({values.wrap(step.work(a)) for step in values.extras}) > 100


@pytest.mark.parametrize(
    ("steps", "cause"),
    [([], "has no steps"), ([*unary("same", lambda a, c: a + c, c=(1, 2))], "both 'same'")],
)
def test_a_faulty_family_is_refused(steps, cause):
    family = type("Faulty", (Arithmetic,), {"steps": lambda self: steps})()
    with pytest.raises(InputError, match=cause):
        OperatorCatalogue(NUMERIC.values, (family,), 1).plain()
