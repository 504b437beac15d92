"""Statistics, as pure functions of numbers. Each value passed in is one independent draw."""

from collections import Counter
from collections.abc import Collection, Sequence
from fractions import Fraction
from math import ceil, comb, e, fsum, hypot, lcm, pi, prod, sqrt
from statistics import NormalDist
from typing import NamedTuple

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_FINEST_GRID = 120


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    value: float
    low: float
    high: float


def score_interval(values: Sequence[float], weights: Sequence[float], floor: float = 0) -> Estimate:
    """The weighted mean of values between `floor` and 1, with Wilson's interval extended to such values.

    A candidate mean is tested against the variance that the sample would have if draws at the end of the
    range had pulled it there. On zeros and ones this is exactly Wilson's interval. Unlike a normal or
    bootstrap interval, it does not shrink to a point when the draws happen to agree.
    """
    mean, variance, size = _moments(values, weights)
    below = _reach(mean - floor, variance, size)
    above = _reach(1 - mean, variance, size)
    return Estimate(mean, max(floor, mean - below), min(1.0, mean + above))


def wilson(share: float, draws: int) -> Estimate:
    """Wilson's interval. It is on the safe side for draws that lie between 0 and 1."""
    variance = share * (1 - share)
    return Estimate(
        share,
        max(0, share - _reach(share, variance, draws)),
        min(1, share + _reach(1 - share, variance, draws)),
    )


def independent_difference(first: Estimate, second: Estimate) -> tuple[Estimate, float]:
    """Newcombe's interval, made from the two score intervals, and the p-value that agrees with it."""
    value = first.value - second.value
    below = hypot(first.value - first.low, second.high - second.value)
    above = hypot(first.high - first.value, second.value - second.low)
    z = Z * abs(value) / (below if value > 0 else above) if value else 0
    return Estimate(value, value - below, value + above), 2 * NormalDist().cdf(-z)


def growth_needed(values: Sequence[float], weights: Sequence[float], margin: float) -> int:
    """How many times as many draws like these differences would give an interval of ± `margin`."""
    mean, variance, size = _moments(values, weights)
    room = max(1 + abs(mean), 2 * margin)
    return ceil(Z**2 * (1 - margin / room) * (variance + margin * room) / margin**2 / size)


def _moments(values: Sequence[float], weights: Sequence[float]) -> tuple[float, float, float]:
    """The mean, the variance of one draw, and Kish's effective number of draws."""
    total, squares = fsum(weights), fsum(w * w for w in weights)
    mean = fsum(w * x for x, w in zip(values, weights, strict=True)) / total
    variance = fsum((w * (x - mean)) ** 2 for x, w in zip(values, weights, strict=True)) / squares
    return mean, variance, total * total / squares


def _reach(room: float, variance: float, size: float) -> float:
    """The distance d that solves size·d² = Z²·(1 - d/room)·(variance + d·room)."""
    if room <= 1e-12:
        return 0.0
    a, b, c = size + Z**2, Z**2 * (room - variance / room), Z**2 * variance
    return (b + sqrt(b * b + 4 * a * c)) / (2 * a)


def sign_flip_test(differences: Sequence[float]) -> float:
    """The exact two-sided p-value that each difference was as likely to have the other sign.

    On differences of -1, 0 and 1 this is McNemar's exact test.
    """
    counts = Counter(round(1e9 * difference) for difference in differences)
    steps = _on_grid({abs(difference) for difference in counts if difference})
    if not steps:
        return 1.0
    # These two import in a fraction of the time of scipy.stats, which every run would pay at its end.
    from scipy.fft import irfft, next_fast_len, rfftfreq
    from scipy.special import bdtr

    up, down = (sum(step * counts[sign * size] for size, step in steps.items()) for sign in (1, -1))
    if len(steps) == 1:
        return min(1.0, 2 * float(bdtr(min(up, down), up + down, 0.5)))
    # The total of the steps that come out positive is a sum of binomials, so their spectra multiply.
    length = next_fast_len(up + down + 1)
    shift = e ** (-2j * pi * rfftfreq(length))
    spectra = (((1 + shift**step) / 2) ** (counts[size] + counts[-size]) for size, step in steps.items())
    return min(1.0, max(0.0, 2 * fsum(irfft(prod(spectra), length)[: min(up, down) + 1])))


def _on_grid(sizes: Collection[int]) -> dict[int, int]:
    """Whole numbers in proportion. Any rounding treats both signs alike, so the test stays exact."""
    ratios = {size: Fraction(size, max(sizes)).limit_denominator(_FINEST_GRID) for size in sizes}
    grid = min(lcm(*(ratio.denominator for ratio in ratios.values())), _FINEST_GRID)
    return {size: max(1, round(ratio * grid)) for size, ratio in ratios.items()}


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, adjusted so that the chance of any false alarm among them keeps to the level."""
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[position]))
        adjusted[position] = highest
    return adjusted


def pass_hat(passed: int, trials: int, k: int) -> float | None:
    """pass^k of one episode: the chance that k of its trials all pass. Undefined with fewer than k."""
    return comb(passed, k) / comb(trials, k) if trials >= k else None
