"""The curve of accuracy against a dial: what the results say of it, and which episodes would say most.

The fit is Bayesian, on a grid of candidate curves, as in psychophysics' QUEST+. A posterior needs no
correction for how its samples were chosen, and stays defined when every result so far is a pass.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import ceil, log, sqrt
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax, xlogy

Array: TypeAlias = NDArray[np.float64]
Status: TypeAlias = Literal["found", "above the range", "never reaches the base", "undecided"]
Counts: TypeAlias = Mapping[float, tuple[float, int]]
"""A value of the dial -> the episodes that passed there, and that were scored."""

OPENING = 8
"""Samples at the base and at the foot of the range, taken before anything is chosen."""
MOST_EPISODES = 3000
POOR_FIT = 0.01

_TAIL = 0.025
_LIMITS = 64
_BEYOND = 6
"""Candidate limits reach this many times past each end of the range."""
_SLOPES = np.geomspace(0.7, 24, 8)
_BASES = np.array([0.01, 0.06, 0.15, 0.25, 0.35, 0.43, *np.arange(0.5, 0.98, 0.025), 0.997])
_NO_BASE = 0.1
"""A base score under this is no score to fall from."""
_FLOORS = np.array([0, 0.3, 0.6])
"""What guessing leaves, as shares of the threshold."""
_SLIP = 0.003
_NEGLIGIBLE = 1e-4
_REPLICAS = 2000
_OVERHEAD = 0.15
_PLACES = 8
"""About how many episodes a round has at first. Later it has a tenth of those before it."""


class Threshold(NamedTuple):
    level: float = 0.85
    absolute: bool = False
    """`level` is an accuracy, and not a share of the base score."""


class Limit(NamedTuple):
    """A value is None where it lies outside the range, of which nothing is known."""

    status: Status
    low: float | None
    estimate: float | None
    high: float | None


def ladder(low: float, high: float, precision: float, whole: bool) -> list[float]:
    """The values to choose among: evenly spaced in ratio, and close enough to give that precision."""
    start = low or high / 32
    steps = max(2, ceil(log(high / start) / log(min(2, precision)) * 2 - 1e-9))
    digits = 2 if precision >= 1.5 else 3
    inner = [float(f"{value:.{digits}g}") for value in np.geomspace(start, high, steps + 1)]
    values = {low, high, *(value for value in inner[bool(low) : -1] if low < value < high)}
    return sorted({round(value) for value in values} if whole else values)


class Curves:
    """Every candidate curve for one range. Each passes through its base score at `base`."""

    def __init__(self, base: float, values: Sequence[float], threshold: Threshold) -> None:
        self.base, self.threshold = base, threshold
        self.values = [base, *(value for value in values if value > base)]
        self.foot, self.top = max(min(values), base), max(values)
        near, far = self.values[1] - base, self.top - base
        self.limits = base + np.geomspace(near / _BEYOND, far * _BEYOND, _LIMITS)
        axes = np.meshgrid(np.arange(_LIMITS), _SLOPES, _BASES, _FLOORS, np.arange(3), indexing="ij")
        self.place, self._slope, self.score, self._floor, self._shape = (axis.ravel() for axis in axes)
        least = max(_NO_BASE, threshold.level * 1.01 * threshold.absolute)
        self.baseless = self.score < least
        relative = threshold.level / self.score if threshold.absolute else threshold.level
        self._share = np.where(self.baseless, 0.85, relative)
        self.chance = self.at(self.values, np.arange(len(self.place)))
        self.log_chances = np.log([*self.chance, *(1 - self.chance)]).astype(np.float32)
        """Of a pass at each value, and then of a failure."""

    def at(self, values: Sequence[float], which: NDArray[np.intp]) -> Array:
        """Accuracy, by value and candidate. Its fall is logistic, exponential, or a power past a knee."""
        share, shape, limit = self._share[which], self._shape[which], self.limits[self.place[which]]
        floor = self._floor[which] * share
        kept = (share - floor) / (1 - floor)
        distance = np.maximum(np.array(values, float)[:, None] - self.base, 1e-30) / (limit - self.base)
        past = np.clip(self._slope[which] * np.log(distance), -60, 60)
        shapes = (expit(np.log(kept / (1 - kept)) - past), kept ** np.exp(past), kept * np.exp(-past / 3))
        left = np.minimum(np.choose(shape, shapes), 1)
        accuracy: Array = np.clip(self.score[which] * (floor + (1 - floor) * left), _SLIP, 1 - _SLIP)
        return accuracy


class Fit:
    """The candidates, weighed by the results. Each scored episode must be an independent draw."""

    def __init__(self, curves: Curves, counts: Counts) -> None:
        self.curves = curves
        self.passed, self.scored = np.array([counts.get(value, (0, 0)) for value in curves.values], float).T
        support = np.array([*self.passed, *(self.scored - self.passed)], np.float32) @ curves.log_chances
        self._which = np.flatnonzero(support > support.max() + log(_NEGLIGIBLE))
        self._weights: Array = softmax(support[self._which].astype(float))
        self._chance = curves.chance[:, self._which]
        self._place = np.where(curves.baseless[self._which], 0, curves.place[self._which])
        self._baseless = float(self._weights @ curves.baseless[self._which])

    @property
    def base_score(self) -> float:
        return float(self._weights @ self.curves.score[self._which])

    @property
    def baseless(self) -> bool:
        """It fails at the base itself."""
        return self._baseless > 0.5

    def limit(self, precision: float) -> Limit:
        """The 95% interval. It is `found` once its ends are within a factor of `precision`."""
        foot, top = self.curves.foot, self.curves.top
        low, estimate, high = map(self._quantile, (_TAIL, 0.5, 1 - _TAIL))
        status: Status = "undecided"
        if high < foot or self._baseless >= 1 - _TAIL:
            return Limit("never reaches the base", None, None, None)
        if low > top:
            return Limit("above the range", top, None, None)
        # Close to an end of the range, no sample will tell which side of it the limit is on.
        edge = sqrt(precision)
        if self._baseless >= _TAIL:
            low = -np.inf
        elif low >= foot and high <= top:
            between = any(low < value < high for value in self.curves.values)
            status = "found" if high <= precision * low or not between else status
        elif foot <= estimate <= top:
            status = "found" if low >= top / edge or high <= foot * edge else status
        return Limit(status, *(value if foot <= value <= top else None for value in (low, estimate, high)))

    def _quantile(self, share: float) -> float:
        """Each candidate limit stands for those between it and its neighbours."""
        logs = np.log(self.curves.limits - self.curves.base)
        half = (logs[1] - logs[0]) / 2
        reached = np.concatenate([[0], self._limits.cumsum()])
        return self.curves.base + float(np.exp(np.interp(share, reached, [logs[0] - half, *(logs + half)])))

    @cached_property
    def _limits(self) -> Array:
        return np.bincount(self._place, self._weights, _LIMITS).astype(float)

    def mean(self, values: Sequence[float]) -> list[float]:
        """The fitted accuracy at these values."""
        return [float(value) for value in self.curves.at(values, self._which) @ self._weights]

    def goodness(self) -> float:
        """The posterior predictive p-value: how often the fitted curves stray as far from their own data."""
        rng, scored = np.random.default_rng(0), self.scored[:, None]
        chance = self._chance[:, rng.choice(len(self._weights), _REPLICAS, p=self._weights)]

        def deviance(passed: Array) -> Array:
            sides = ((passed, chance), (scored - passed, 1 - chance))
            return np.sum([xlogy(n, n / np.maximum(scored, 1) / p).sum(axis=0) for n, p in sides], axis=0)  # type: ignore[no-any-return]

        replicas = rng.binomial(scored.astype(int), chance).astype(float)
        return float(np.mean(deviance(replicas) >= deviance(self.passed[:, None])))

    def choices(self, prices: Mapping[float, float]) -> Iterator[float]:
        """The next round, among the values that have a price.

        Each pick is the one expected to take most off the variance of the limit, for its price. Picks
        allow for those before them, whose results are not yet in, by a linear update of the covariance.
        """
        curves = self.curves
        within = np.clip(curves.limits, max(curves.foot / 1.5, curves.limits[0]), curves.top * 1.5)
        joint = np.vstack([self._chance, np.log(within)[self._place]])
        covariance = np.cov(joint, aweights=self._weights, bias=True)
        noise = (self._chance * (1 - self._chance)) @ self._weights
        price = np.array([prices.get(value, np.inf) for value in curves.values])
        # An episode also takes time, however short, so the cheapest are not bought by the thousand.
        price = price + _OVERHEAD * np.median(list(prices.values()))
        for _ in range(max(_PLACES, int(self.scored.sum()) // 10)):
            spread = covariance.diagonal()[:-1] + noise
            best = int(np.argmax(np.where(np.isinf(price), -1, covariance[-1, :-1] ** 2 / spread / price)))
            yield curves.values[best]
            covariance = covariance - np.outer(covariance[best], covariance[best]) / spread[best]
