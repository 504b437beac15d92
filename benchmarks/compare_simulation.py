"""False alarms and interval coverage of `rulekeep compare`, on arms with a known difference.

python benchmarks/compare_simulation.py [--repeats 1000] [--live]

With one trial, only the numbers of wins and losses matter, so every outcome is weighed by its exact
chance. Repeated trials, shared histories, several arms and the requests of live episodes are sampled.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from operator import attrgetter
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
LIVE_SIZES, REQUESTS = (10, 30, 100), 10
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
    return Row(
        name, None, name, ("", history), {}, status, None, 0, None, "finished", None, (), 0, None, None
    )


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


def forgetting(rng, size):
    """Each arm loses an episode's rule at a request of its own, and fails from there on."""
    return np.arange(REQUESTS) < rng.integers(0, REQUESTS + 1, (size, 1))


def all_or_nothing(rng, size):
    """An arm that has inferred the rule passes every request, and one that has not passes none."""
    return np.repeat(rng.random((size, 1)) < 0.6, REQUESTS, axis=1)


def moody(rng, size):
    """Each attempt has a skill of its own."""
    return rng.random((size, REQUESTS)) < rng.beta(1, 1, (size, 1))


def steady(rng, size):
    """Requests are independent. Against any of the others, it is equal only on average."""
    return rng.random((size, REQUESTS)) < 0.5


LIVE_ARMS = ((forgetting,) * 2, (all_or_nothing,) * 2, (moody,) * 2, (steady,) * 2, (forgetting, steady))


def live_alarms(arms, size: int, repeats: int) -> tuple[float, float]:
    """How often equal arms are called different, and how often they would be if each request were a draw."""
    rng, alarms = np.random.default_rng([LIVE_ARMS.index(arms), size]), np.zeros(2)
    for _ in range(repeats):
        passes = [arm(rng, size).astype(int) for arm in arms]
        shapes = ((size, REQUESTS), (size * REQUESTS, 1))
        alarms += [compared(*(own.reshape(shape).tolist() for own in passes), 1).clear for shape in shapes]
    return tuple(alarms / repeats)


def live(repeats: int) -> float:
    print(f"Equal arms on {REQUESTS} requests an episode: % false alarms, by episode / if by request.")
    most = 0
    for size, arms in product(LIVE_SIZES, LIVE_ARMS):
        clustered, naive = live_alarms(arms, size, repeats)
        names = " and ".join(dict.fromkeys(arm.__name__ for arm in arms))
        print(f"{names:36}{size:9} {100 * clustered:6.1f} /{100 * naive:6.1f}", flush=True)
        most = max(most, clustered)
    print(f"Most false alarms on live episodes: {most:.1%} (target {MOST_FALSE_ALARMS:.0%})")
    return most


def show(title: str, size: int, found: list[Rates]) -> list[Rates]:
    cells = (f"{100 * r.alarms:6.1f} /{100 * r.coverage:6.1f}" for r in found)
    print(f"{title:36}{size:9}", *cells, flush=True)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--live", action="store_true", help="Only the live episodes.")
    repeats, only_live = attrgetter("repeats", "live")(parser.parse_args())
    on_live = live(repeats)
    if only_live:
        return int(on_live > MOST_FALSE_ALARMS)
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
    alarms = max(on_live, *families, *(found[0].alarms for found in single + repeated))
    coverage = min(r.coverage for found in single + repeated for r in found)
    print(f"Most false alarms by p alone: {max(found[0].rejections for found in single + repeated):.1%}")
    print(f"Most false alarms: {alarms:.1%} (target {MOST_FALSE_ALARMS:.0%})")
    print(f"Least coverage: {coverage:.1%} (target {LEAST_COVERAGE:.0%})")
    return int(alarms > MOST_FALSE_ALARMS or coverage < LEAST_COVERAGE)


if __name__ == "__main__":
    sys.exit(main())
