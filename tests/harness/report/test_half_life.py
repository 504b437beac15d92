"""The half-life, on draws whose decay is known. benchmarks/half_life_simulation.py measures its coverage."""

from math import inf

import numpy as np
import pytest

from rulekeep.report.half_life import decay


def draws(chance, episodes=30, requests=10):
    rng = np.random.default_rng(1)
    distances = np.exp(rng.uniform(np.log(1000), np.log(100_000), (episodes, requests))).astype(int)
    return [[(distance, rng.random() < chance(distance)) for distance in own] for own in distances]


def test_it_is_where_accuracy_is_half_of_what_it_was_and_not_where_it_is_a_half():
    value, low, high = decay(draws(lambda distance: 0.6 / (1 + (distance / 20_000) ** 3), 100)).half_life
    assert 12_000 < low < 20_000 < high < 30_000 and low < value < high


def test_repeating_the_requests_of_an_episode_is_no_further_evidence():
    once = draws(lambda distance: 0.5 ** (distance / 20_000), 12)
    one, other = decay(once).half_life, decay([own * 10 for own in once]).half_life
    assert other.high / other.low > 0.7 * one.high / one.low


@pytest.mark.parametrize(
    ("chance", "episodes", "finding"),
    [
        (lambda distance: 1, 30, "all pass"),
        (lambda distance: 0, 30, "none pass"),
        (lambda distance: 0.6, 30, "no decay"),
        (lambda distance: distance > 10_000, 30, "no decay"),
        (lambda distance: distance < 10_000, 7, "too few"),
    ],
)
def test_no_figure_is_given_where_there_is_nothing_to_fit(chance, episodes, finding):
    assert decay(draws(chance, episodes))[::2] == (finding, None)


def test_a_half_life_is_never_placed_beyond_what_was_tested():
    found = decay(draws(lambda distance: 1 - distance / 400_000, 100))
    assert (found.finding, found.half_life.value) == ("beyond", inf)


def test_requests_that_all_lie_at_one_distance_show_no_decay():
    assert decay([[(500, True), (500, False), (500, True)]] * 9).finding == "no decay"
