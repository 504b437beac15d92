"""False alarms and interval coverage of `rulekeep compare`, on arms with a known difference.

python benchmarks/compare_simulation.py [--repeats 1000]

With one trial, only the numbers of wins and losses matter, so every outcome is weighed by its exact
chance. Repeated trials, shared histories and several arms are sampled.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import multinomial

from rulekeep.report.accuracy import Trials
from rulekeep.report.paired import Difference, difference, differences
from rulekeep.report.scores import Row
from rulekeep.report.stats import ALPHA

MOST_FALSE_ALARMS = 0.06
LEAST_COVERAGE = 0.93
SIZES = (20, 200)
GAPS = (0, 0.05, 0.1, 0.3)
LOSS_RATES = (0, 0.01, 0.03, 0.1, 0.2, 0.3)
"""The share of episodes that only the worse arm passes. At 0 the difference is one-sided."""
NEGLIGIBLE = 1e-6
"""Outcomes rarer than this are not computed, and count as missed by the interval."""


def independent(rng, size, gap):
    """Every episode is equally hard, so pairing gains nothing."""
    return np.full(size, 0.5 + gap / 2), np.full(size, 0.5 - gap / 2)


def correlated(rng, size, gap):
    """Episodes are mostly easy or mostly hard, for both arms."""
    ease = rng.beta(0.5, 0.5, size) * (1 - gap)
    return ease + gap, ease


def one_sided(rng, size, gap):
    """The first arm never fails."""
    return np.ones(size), np.full(size, 1 - gap)


def opposed(rng, size, gap):
    """Each arm has its own episodes that it always passes, so further trials tell nothing."""
    return 1.0 * (rng.random(size) < 0.6 + gap), 1.0 * (rng.random(size) < 0.6)


def skewed(rng, size, gap):
    """The first arm fails a few episodes always, and the second fails every episode now and then."""
    return 1.0 * (rng.random(size) < 0.8), np.full(size, 0.8 - gap)


WORLDS = (independent, correlated, one_sided, opposed, skewed)


class Rates(NamedTuple):
    alarms: float
    """How often `compare` called one arm better."""
    rejections: float
    """How often p alone was under 0.05."""
    coverage: float


def rates(outcomes: Iterable[tuple[Difference, float]], gap: float) -> Rates:
    """Each outcome comes with its chance."""
    held = [
        (d.clear * w, (d.p < ALPHA) * w, (d.estimate.low <= gap <= d.estimate.high) * w) for d, w in outcomes
    ]
    return Rates(*map(sum, zip(*held, strict=True)))


@cache
def row(history: int, query: int = 0, passed: bool = True) -> Row:
    name, status = f"{history}-{query}", "passed" if passed else "failed"
    return Row(name, name, ("", history), {}, status, None, 0, None, "finished", None, (), 0, None, None)


@cache
def episode(history: int, query: int, passed: int, trials: int) -> tuple[str, Trials]:
    return row(history, query).episode, Trials(row(history, query), passed, trials)


def compared(first: list[list[int]], second: list[list[int]], trials: int) -> Difference:
    """Each arm's passes, by history and query."""
    arms = (
        dict(
            episode(h, q, passed, trials) for h, queries in enumerate(arm) for q, passed in enumerate(queries)
        )
        for arm in (first, second)
    )
    return difference(("first", "second"), *arms)


@cache
def with_score(size: int, wins: int, losses: int) -> Difference:
    ties = [[0]] * (size - wins - losses)
    return compared([[1]] * wins + [[0]] * losses + ties, [[0]] * wins + [[1]] * losses + ties, 1)


def every_outcome(size: int, gap: float, loss_rate: float) -> Iterator[tuple[Difference, float]]:
    scores = [(w, lost, size - w - lost) for w in range(size + 1) for lost in range(size + 1 - w)]
    chances = multinomial.pmf(scores, size, [loss_rate + gap, loss_rate, 1 - 2 * loss_rate - gap])
    for (wins, losses, _), chance in zip(scores, chances, strict=True):
        if chance >= NEGLIGIBLE:
            yield with_score(size, wins, losses), chance


def sampled(world, size, gap, trials, queries, repeats) -> Iterator[tuple[Difference, float]]:
    rng = np.random.default_rng([WORLDS.index(world), size, round(100 * gap), trials, queries])
    shape = (size // queries, queries)
    for _ in range(repeats):
        passes = (rng.binomial(trials, p[:, None], shape).tolist() for p in world(rng, shape[0], gap))
        yield compared(*passes, trials), 1 / repeats


def family_alarms(arms: int, size: int, repeats: int) -> float:
    """How often any two of several equal arms are called different."""
    alarms = 0
    for marks in (np.random.default_rng(size).random((repeats, arms, size)) < 0.5).tolist():
        rows = {str(a): [row(n, 0, mark) for n, mark in enumerate(own)] for a, own in enumerate(marks)}
        alarms += any(d.clear for d in differences({"": rows}))
    return alarms / repeats


def show(title: str, size: int, found: list[Rates]) -> list[Rates]:
    cells = (f"{100 * r.alarms:6.1f} /{100 * r.coverage:6.1f}" for r in found)
    print(f"{title:36}{size:9}", *cells, flush=True)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    repeats = parser.parse_args().repeats
    print("Each cell: % called different / % covered. With no difference, such a call is a false alarm.")
    print(f"{'':36}{'episodes':>9}", *(f"{gap:>14}" for gap in GAPS))
    single = [
        show(f"one trial, {lost:.0%} losses", n, [rates(every_outcome(n, gap, lost), gap) for gap in GAPS])
        for n, lost in product(SIZES, LOSS_RATES)
    ]
    repeated = [
        show(
            f"{world.__name__}, {trials} trials" + f", {queries} queries" * (queries > 1),
            n,
            [rates(sampled(world, n, gap, trials, queries, repeats), gap) for gap in GAPS],
        )
        for n, world, (trials, queries) in product(SIZES, WORLDS, ((5, 1), (2, 4)))
    ]
    families = [family_alarms(4, size, repeats) for size in SIZES]
    print(f"Four equal arms at {SIZES} episodes: any false alarm in", ", ".join(f"{f:.1%}" for f in families))
    alarms = max(*families, *(found[0].alarms for found in single + repeated))
    coverage = min(r.coverage for found in single + repeated for r in found)
    print(f"Most false alarms by p alone: {max(found[0].rejections for found in single + repeated):.1%}")
    print(f"Most false alarms: {alarms:.1%} (target {MOST_FALSE_ALARMS:.0%})")
    print(f"Least coverage: {coverage:.1%} (target {LEAST_COVERAGE:.0%})")
    return int(alarms > MOST_FALSE_ALARMS or coverage < LEAST_COVERAGE)


if __name__ == "__main__":
    sys.exit(main())
