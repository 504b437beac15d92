"""How often `find-limit`'s interval holds the true limit, and what it spends beside a grid.

python benchmarks/limit_simulation.py [--models 500]

Each simulated model has its own limit, slope, ceiling, floor and shape. Two of the four shapes are not among
the fit's candidates. Noise bends each curve up or down at every length, and the true limit is that of the
curve before it. The grid runs the base and each doubling equally often. It has the same fit, and may stop
at the first size that gives the same precision, which a real grid cannot know beforehand.
"""

import argparse
import sys
from collections import Counter
from statistics import median

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from rulekeep.limit.curve import MOST_EPISODES, OPENING, POOR_FIT, Curves, Fit, Threshold, ladder

LOW, HIGH, PRECISION, SHARE = 8_000, 1_000_000, 2, 0.85
MOST_SAMPLES = 2000
VALUES = ladder(LOW, HIGH, PRECISION, whole=True)
PRICES = {value: value + 3000 for value in (0, *VALUES)}
"""Tokens. The examples and the reply are paid for at any length."""
SHAPES = {
    "logistic": lambda past, kept: expit(logit(kept) - past),
    "exponential": lambda past, kept: kept ** np.exp(min(past, 50)),
    "normal": lambda past, kept: ndtr(ndtri(kept) - past / 1.7),
    "straight": lambda past, kept: np.clip(kept - past / 6, 0, 1),
}


def draw_model(rng):
    limit, slope = np.exp(rng.uniform(np.log([LOW / 2, 1]), np.log([HIGH * 2, 12])))
    ceiling, floor, noise = rng.uniform([0.6, 0, 0], [1, 0.3, 0.3])
    shape, kept = SHAPES[rng.choice(list(SHAPES))], (SHARE - floor) / (1 - floor)
    smooth = {v: ceiling * (floor + (1 - floor) * shape(slope * np.log(v / limit), kept)) for v in VALUES}
    return limit, {0: ceiling} | {v: expit(logit(p) + noise * rng.normal()) for v, p in smooth.items()}


def search(curves, chances, rng, rounds):
    """`rounds` gives the lengths to run next, or none to give up."""
    counts, spent = dict.fromkeys(chances, (0, 0)), 0
    while (fit := Fit(curves, counts)).limit(PRECISION).status == "undecided" and (values := rounds(fit)):
        for value, times in Counter(values).items():
            passed, scored = counts[value]
            counts[value] = passed + rng.binomial(times, chances[value]), scored + times
            spent += times * PRICES[value]
    return fit, spent


def adaptive(fit):
    if not fit.scored.sum():
        return [0, LOW] * OPENING
    return list(fit.choices(PRICES))[: MOST_EPISODES - int(fit.scored.sum())]


def grid(fit):
    samples = int(fit.scored[0])
    return [0, *VALUES[::2]] * max(1, samples // 10) * (samples < MOST_SAMPLES)


def holds(fit, truth):
    found = fit.limit(PRECISION)
    if found.status == "never reaches the base":
        return truth < LOW
    return (found.low or 0) <= truth <= (found.high or np.inf)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    curves, rows = Curves(0, VALUES, Threshold(SHARE)), []
    for number in range(arguments.models):
        rng = np.random.default_rng([arguments.seed, number])
        truth, chances = draw_model(rng)
        (fit, spent), (other, whole) = (search(curves, chances, rng, way) for way in (adaptive, grid))
        statuses = [one.limit(PRECISION).status for one in (fit, other)]
        rows.append(
            (
                holds(fit, truth),
                holds(other, truth),
                spent,
                whole,
                fit.scored.sum(),
                *statuses,
                fit.goodness() < POOR_FIT,
            )
        )
    held, grid_held, spent, whole, episodes, statuses, grid_statuses, warned = zip(*rows, strict=True)
    decided = [row for row in rows if "undecided" not in row[5:7]]
    share = sum(row[2] for row in decided) / sum(row[3] for row in decided)
    print(f"{len(rows)} models: {dict(Counter(statuses))}; on the grid {dict(Counter(grid_statuses))}")
    print(f"The interval holds the truth for {np.mean(held):.1%}; the grid's for {np.mean(grid_held):.1%}")
    print(f"Median episodes: {median(episodes):.0f}. Warned of a poor fit: {np.mean(warned):.1%}")
    print(f"Tokens, as a share of the grid's: {sum(spent) / sum(whole):.1%} over all models")
    each = median(row[2] / row[3] for row in decided)
    print(
        f"Over the {len(decided)} that both decided: {share:.1%} in all, and {each:.1%} for the median model"
    )
    return int(np.mean(held) < 0.9 or share > 1 / 3)


if __name__ == "__main__":
    sys.exit(main())
