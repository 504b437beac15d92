from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from rulekeep.report.stats import growth_needed, holm, pass_hat, score_interval, sign_flip_test
from rulekeep.report.words import dollars, percent, short_count


def unweighted(values, floor=0):
    return score_interval(values, [1] * len(values), floor)


def test_none_of_ten_reaches_27_8_percent():
    assert unweighted([0] * 10) == pytest.approx((0, 0, 0.278), abs=5e-4)


@pytest.mark.parametrize("size", [1, 7, 40])
def test_on_zeros_and_ones_the_interval_is_wilsons(size):
    for passed in range(size + 1):
        wilson = binomtest(passed, size).proportion_ci(method="wilson")
        found = unweighted([1] * passed + [0] * (size - passed))
        assert (found.low, found.high) == pytest.approx((wilson.low, wilson.high))


@given(st.lists(st.tuples(st.integers(-6, 6), st.integers(1, 9)), min_size=1, max_size=30))
def test_an_interval_holds_its_mean_is_never_a_point_and_mirrors(draws):
    values, weights = [value / 6 for value, _ in draws], [weight for _, weight in draws]
    value, low, high = score_interval(values, weights, floor=-1)
    assert -1 <= low <= value <= high <= 1 and high - low > 0.05
    assert score_interval([-x for x in values], weights, floor=-1) == pytest.approx((-value, -high, -low))


def test_one_heavy_draw_counts_for_little_more_than_one():
    assert score_interval([1] * 10, [1000] + [1] * 9).low == pytest.approx(unweighted([1]).low, abs=0.01)


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (6, 0), (3, 3), (2, 9), (480, 560)])
def test_on_single_trials_the_test_is_mcnemars(wins, losses):
    found = sign_flip_test([1] * wins + [-1] * losses + [0] * 7)
    assert found == pytest.approx(binomtest(wins, wins + losses).pvalue)


@given(st.lists(st.integers(-5, 5), max_size=9))
def test_the_test_equals_trying_every_flip_of_signs(steps):
    totals = [abs(sum(flipped)) for flipped in product(*((step, -step) for step in steps))]
    expected = sum(total >= abs(sum(steps)) for total in totals) / len(totals)
    assert sign_flip_test([step / 3 for step in steps]) == pytest.approx(expected)


def test_thousands_of_draws_of_two_sizes_agree_with_summing_the_binomials():
    halves = binom.pmf(range(3001), 3000, 0.5)
    expected = 2 * sum(halves * binom.cdf([(1450 + 2 * 960 - n) // 2 for n in range(3001)], 2000, 0.5))
    found = sign_flip_test([0.5] * 1550 + [-0.5] * 1450 + [1] * 1040 + [-1] * 960)
    assert found == pytest.approx(expected)


def test_differences_too_fine_for_the_grid_keep_the_level():
    rng = Random(1)
    sizes = [rng.random() for _ in range(7)]
    p_values = [sign_flip_test(flipped) for flipped in product(*((size, -size) for size in sizes))]
    assert 0 < sum(p <= 0.05 for p in p_values) / len(p_values) <= 0.05


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


def test_pass_hat_k_is_undefined_with_fewer_trials():
    assert pass_hat(2, 2, 3) is None
    assert [pass_hat(3, 4, k) for k in (1, 2, 3, 4)] == [0.75, 0.5, 0.25, 0]


@pytest.mark.parametrize("sample", [[0] * 12, [1, 1, -1] + [0] * 17, [1] * 9 + [-1] * 2 + [0] * 9])
def test_the_advised_sample_is_enough_and_not_far_too_much(sample):
    def reach(times):
        value, low, high = unweighted(sample * times, floor=-1)
        return max(value - low, high - value)

    growth = growth_needed(sample, [1] * len(sample), 0.05)
    assert reach(growth) <= 0.05 < reach(growth - 1)


def test_rounding_never_claims_all_none_or_free():
    assert [percent(share) for share in (0, 1e-5, 0.99999, 1)] == ["0%", "0.1%", "99.9%", "100%"]
    assert [dollars(cost) for cost in (None, 0, 1e-6, 0.0042)] == ["unknown", "free", "<$0.0001", "$0.0042"]
    assert [short_count(count) for count in (250, 32_000, 999_990)] == ["250", "32k", "1M"]
