"""The distance from the evidence at which accuracy has fallen to half of what it is close by.

The curve is `start / (1 + (distance / half_life) ** steepness)`, which can be a slow fade or the cliff at the
end of a window. It is fitted by likelihood, on a grid. The requests of an episode share their rules and their
agent's fortunes, so both the test for decay and the interval take whole episodes as their draws.
"""

from collections.abc import Collection, Sequence
from math import inf, sqrt
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulekeep.report.stats import ALPHA, Estimate, sign_flip_test

Draw: TypeAlias = Sequence[tuple[int, bool]]
"""The distance of each scored request of one episode, and whether it passed."""

LEAST_DRAWS = 8
NEAREST = 100
"""Tokens. Any shorter distance counts as this."""
_BINS = 96
_BEYOND = (1.2, 1.5, 2, 3, 5, 10, 30, 1000)
"""Half-lives past the farthest request, as multiples of its distance."""
_STEEPNESS = (0.7, 1, 1.4, 2, 3, 5, 8, 14, 30, 100)
_STARTS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.58, 0.65, 0.72, 0.78, 0.84, 0.89, 0.93, 0.97, 0.995)
_RAREST = 0.002
"""No outcome is less likely than this, or one lucky pass would outweigh a cliff."""
_RESAMPLES = 400


class Decay(NamedTuple):
    finding: Literal["too few", "none pass", "all pass", "no decay", "beyond", "found"]
    farthest: int
    """The longest distance that was tested."""
    half_life: Estimate | None = None
    """In tokens. Whatever lies past `farthest` is infinite, since nothing was measured there."""


def decay(draws: Collection[Draw]) -> Decay:
    draw = np.repeat(np.arange(len(draws)), [len(one) for one in draws])
    distances, passed = np.array([request for one in draws for request in one]).T
    places, farthest = np.log(np.maximum(distances, NEAREST)), int(distances.max())
    if passed.all() or not passed.any():
        return Decay("all pass" if passed.any() else "none pass", farthest)
    if len(draws) < LEAST_DRAWS:
        return Decay("too few", farthest)
    slopes = np.bincount(draw, (passed - passed.mean()) * (places - places.mean()))
    if slopes.sum() >= 0 or sign_flip_test(slopes.tolist()) >= ALPHA:
        return Decay("no decay", farthest)
    edges = np.linspace(places.min(), places.max(), _BINS + 1)
    counts = np.zeros((len(draws), 2, _BINS), np.float32)
    np.add.at(counts, (draw, passed, np.digitize(places, edges[1:-1])), 1)
    found = _fit(counts.reshape(len(draws), -1), edges)
    value, low, high = (inf if place > edges[-1] else float(np.exp(place)) for place in found)
    return Decay("beyond" if value == inf else "found", farthest, Estimate(value, min(low, farthest), high))


def _fit(counts: NDArray[np.float32], edges: NDArray[np.float64]) -> Estimate:
    """In logarithms. `counts` has a row for each draw: its failures in each bin, and then its passes."""
    from scipy.special import expit, ndtr, stdtrit  # Slow to import, and few runs need it.

    halves = np.concatenate([edges, edges[-1] + np.log(_BEYOND)])
    half, steepness, start = (
        axis.ravel() for axis in np.meshgrid(halves, _STEEPNESS, _STARTS, indexing="ij")
    )
    middles = (edges[:-1] + edges[1:])[:, None] / 2
    chances = np.maximum(start * expit(steepness * (half - middles)), _RAREST)
    log_chances = np.log(np.concatenate([1 - chances, chances])).astype(np.float32)
    size = len(counts)
    weights = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
    samples = np.concatenate([counts.sum(0, keepdims=True), weights.astype(np.float32) @ counts])
    profiles = (samples @ log_chances).reshape(len(samples), len(halves), -1).max(2)
    value, *resampled = halves[profiles.argmax(1)]
    # Plain percentiles are too narrow for a few draws (Hesterberg's expanded interval).
    tail = float(ndtr(sqrt(size / (size - 1)) * stdtrit(size - 1, ALPHA / 2)))
    # At a cliff every resample agrees, though it could lie anywhere between the last pass and the next try.
    plausible = halves[profiles[0] >= profiles[0].max() - 1.92]
    low, high = np.quantile(resampled, [tail, 1 - tail])
    step = edges[1] - edges[0]
    return Estimate(value, min(low, plausible[0]) - step / 2, max(high, plausible[-1]) + step / 2)
