from collections import Counter

import numpy as np
import pytest

from rulekeep.limit.curve import POOR_FIT, Curves, Fit, Threshold, ladder

VALUES = ladder(8000, 256_000, 2, whole=True)
PRICES = {value: value + 3000 for value in (0, *VALUES)}


@pytest.fixture(scope="module")
def curves():
    return Curves(0, VALUES, Threshold())


def searched(curves, chance, seed=0):
    rng, counts, values = np.random.default_rng(seed), dict.fromkeys(PRICES, (0, 0)), [0, 8000] * 8
    while True:
        for value, times in Counter(values).items():
            counts[value] = counts[value][0] + rng.binomial(times, chance(value)), counts[value][1] + times
        fit = Fit(curves, counts)
        if fit.limit(2).status != "undecided" or fit.scored.sum() > 1500:
            return fit
        values = list(fit.choices(PRICES))


def test_a_ladder_keeps_its_ends_and_is_fine_enough():
    assert VALUES[0] == 8000 and VALUES[-1] == 256_000 and max(np.divide(VALUES[1:], VALUES[:-1])) < 1.5
    assert ladder(1, 6, 2, whole=True) == [1, 2, 3, 4, 6]
    assert ladder(0, 1, 2, whole=False)[:2] == [0, 0.031]


def test_the_interval_holds_the_limit_and_little_is_spent_past_it(curves):
    fit = searched(curves, lambda x: 0.95 / (1 + (1 / 0.85 - 1) * (x / 40_000) ** 4))
    status, low, _, high = fit.limit(2)
    assert status == "found" and low < 40_000 < high <= 2 * low and fit.goodness() > POOR_FIT
    assert fit.scored[-3:].sum() < 0.1 * fit.scored.sum()


@pytest.mark.parametrize(
    ("chance", "status", "baseless"),
    [
        (lambda x: 1, "above the range", False),
        (lambda x: 0.2 if x else 1, "never reaches the base", False),
        (lambda x: 0, "never reaches the base", True),
    ],
)
def test_a_limit_outside_the_range_is_not_given_a_number(curves, chance, status, baseless):
    fit = searched(curves, chance)
    assert (fit.limit(2).status, fit.limit(2).estimate, fit.baseless) == (status, None, baseless)


def test_a_fixed_accuracy_can_be_the_threshold():
    halves = Curves(0, VALUES, Threshold(0.5, absolute=True))
    _, low, _, high = searched(halves, lambda x: 1 / (1 + (x / 60_000) ** 3)).limit(2)
    assert low < 60_000 < high
    assert searched(halves, lambda x: 0.2).limit(2).status == "never reaches the base"


def test_a_curve_that_falls_and_rises_does_not_fit(curves):
    counts = {value: (2 if 20_000 < value < 50_000 else 19, 20) for value in PRICES}
    assert Fit(curves, counts).goodness() < POOR_FIT
