import pytest

from rulekeep.validity.rates import Rate


def rate(passed, tried, limit=0.02, repeats=1):
    counted = Rate(limit)
    for draw in range(tried):
        for _ in range(repeats):
            counted.add(str(draw), draw < passed)
    return counted


@pytest.mark.parametrize(
    ("passed", "tried", "standing"),
    [
        (0, 10, "within"),
        (2, 100, "within"),
        (1, 1, "unsure"),
        (1, 10, "unsure"),
        (7, 100, "unsure"),
        (2, 2, "breach"),
        (3, 10, "breach"),
        (8, 100, "breach"),
        (40, 2000, "within"),
        (41, 2000, "breach"),
    ],
)
def test_an_excess_is_a_breach_once_luck_cannot_explain_it(passed, tried, standing):
    assert rate(passed, tried).standing() == standing


def test_one_lucky_pair_counts_once_however_many_lengths_repeat_it():
    assert rate(1, 10, repeats=7).standing() == "unsure"


def test_many_cells_allow_for_one_being_unlucky():
    assert rate(3, 10).standing(comparisons=50) == "unsure"


def test_the_solver_is_allowed_no_miss():
    assert [rate(passed, 500, None).standing() for passed in (500, 499)] == ["within", "breach"]


def test_a_rate_knows_when_it_could_not_have_failed():
    assert [rate(0, tried).can_fail for tried in (1, 2)] == [False, True]
    assert not rate(0, 4, limit=0.23).can_fail
