"""False alarms and interval coverage of `rulekeep compare`, on simulated arms with a known difference.

python benchmarks/compare_simulation.py [--repeats 2000]
"""

import argparse
import sys
from functools import cache
from itertools import product
from random import Random
from typing import NamedTuple

from rulekeep.report.paired import Difference, difference, differences
from rulekeep.report.scores import Row
from rulekeep.report.stats import ALPHA
from rulekeep.report.tally import Trials

MOST_FALSE_ALARMS = 0.06
LEAST_COVERAGE = 0.93
SIZES = (20, 200)
GAPS = (0, 0.05, 0.1, 0.3)


def independent(rng: Random, gap: float) -> tuple[float, float]:
    """Every episode is equally hard, so pairing gains nothing."""
    return 0.5 + gap / 2, 0.5 - gap / 2


def correlated(rng: Random, gap: float) -> tuple[float, float]:
    """Episodes are mostly easy or mostly hard, for both arms."""
    ease = rng.betavariate(0.5, 0.5) * (1 - gap)
    return ease + gap, ease


def one_sided(rng: Random, gap: float) -> tuple[float, float]:
    """The second arm never wins an episode, and trials repeat one another."""
    return (1, 0) if rng.random() < gap else (1, 1) if rng.random() < 0.8 else (0, 0)


def ceiling(rng: Random, gap: float) -> tuple[float, float]:
    """The first arm is nearly perfect."""
    return 0.98, 0.98 - gap


def opposed(rng: Random, gap: float) -> tuple[float, float]:
    """Each arm has its own episodes that it always passes."""
    return float(rng.random() < 0.6 + gap), float(rng.random() < 0.6)


def skewed(rng: Random, gap: float) -> tuple[float, float]:
    """The first arm fails a few episodes always, and the second fails every episode now and then."""
    return float(rng.random() < 0.8), 0.8 - gap


WORLDS = {world.__name__: world for world in (independent, correlated, one_sided, ceiling, opposed, skewed)}


class Design(NamedTuple):
    world: str
    histories: int
    gap: float
    trials: int = 1
    queries: int = 1


class Rates(NamedTuple):
    alarms: float
    """How often `compare` called one arm better."""
    rejections: float
    """How often p alone was under 0.05."""
    coverage: float


@cache
def row(history: int, query: int, passed: bool = True) -> Row:
    name, status = f"{history}-{query}", "passed" if passed else "failed"
    return Row(name, name, ("", history), {}, status, None, 0, None, "finished", None, (), 0, None, None)


def simulate(design: Design, rng: Random) -> Difference:
    arms: tuple[dict[str, Trials], ...] = ({}, {})
    for history in range(design.histories):
        for arm, chance in zip(arms, WORLDS[design.world](rng, design.gap), strict=True):
            for query in range(design.queries):
                episode, passed = (
                    row(history, query),
                    sum([rng.random() < chance for _ in range(design.trials)]),
                )
                arm[episode.episode] = Trials(episode, passed, design.trials)
    found = difference(("first", "second"), *arms)
    assert found
    return found


def measure(design: Design, repeats: int) -> Rates:
    rng = Random(str(design))
    found = [simulate(design, rng) for _ in range(repeats)]
    covered = sum(d.estimate.low <= design.gap <= d.estimate.high for d in found)
    return Rates(
        *(n / repeats for n in (sum(d.clear for d in found), sum(d.p < ALPHA for d in found), covered))
    )


def family_alarms(arms: int, episodes: int, repeats: int) -> float:
    """How often any pair of equal arms is called different."""
    rng, alarms = Random(episodes), 0
    for _ in range(repeats):
        rows = {str(arm): [row(n, 0, rng.random() < 0.5) for n in range(episodes)] for arm in range(arms)}
        alarms += any(d.clear for d in differences({"": rows}))
    return alarms / repeats


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    repeats = parser.parse_args().repeats
    print("Each cell: % called different / % covered. With no difference, such a call is a false alarm.")
    print(f"{'world':12}{'episodes':>9}{'trials':>7}{'queries':>8}", *(f"{gap:>13}" for gap in GAPS))
    alarms, rejections, coverages = [], {}, []
    for world, size, (trials, queries) in product(WORLDS, SIZES, ((1, 1), (5, 1), (2, 4))):
        rates = [measure(Design(world, size // queries, gap, trials, queries), repeats) for gap in GAPS]
        cells = (f"{100 * r.alarms:5.1f} / {100 * r.coverage:5.1f}" for r in rates)
        print(f"{world:12}{size:9}{trials:7}{queries:8}", *cells, flush=True)
        alarms.append(rates[0].alarms)
        rejections[world] = max(rejections.get(world, 0), rates[0].rejections)
        coverages += [r.coverage for r in rates]
    for size in SIZES:
        alarms.append(family_alarms(4, size, repeats))
        print(f"Four equal arms, {size} episodes: any false alarm in {alarms[-1]:.1%}")
    print(
        "Most false alarms by p alone:",
        ", ".join(f"{world} {most:.1%}" for world, most in rejections.items()),
    )
    print(f"Most false alarms: {max(alarms):.1%} (target {MOST_FALSE_ALARMS:.0%})")
    print(f"Least coverage: {min(coverages):.1%} (target {LEAST_COVERAGE:.0%})")
    return int(max(alarms) > MOST_FALSE_ALARMS or min(coverages) < LEAST_COVERAGE)


if __name__ == "__main__":
    sys.exit(main())
