"""How often the half-life's interval holds the true one, and how often a decay is found where there is none.

python benchmarks/half_life_simulation.py [REPEATS]
"""

import sys
from itertools import product

import numpy as np

from rulekeep.report.half_life import decay

HALF_LIFE, REQUESTS, SIZES = 20_000, 10, (10, 40)
CURVES = {
    "cliff": lambda distance: 1.0 * (distance < 1),
    "slow fade": lambda distance: 1 / (1 + distance**2),
    "exponential": lambda distance: 0.5**distance,
    "no decay": lambda distance: np.full_like(distance, 0.7),
}
"""The share of accuracy that is left, by the distance in half-lives. The fit knows no exponential."""


def draws(rng, curve, size):
    """Some episodes are easy and some hard, so the requests of one go together."""
    distances = np.exp(rng.uniform(np.log(1000), np.log(128_000), (size, REQUESTS)))
    passed = rng.random((size, REQUESTS)) < rng.beta(2, 0.5, (size, 1)) * curve(distances / HALF_LIFE)
    return [[*zip(*own, strict=True)] for own in zip(distances.astype(int), passed, strict=True)]


def main(repeats="200"):
    print(f"{'':14}{'episodes':>9}{'decay found':>13}{'covered':>9}{'median':>9}")
    for (name, curve), size in product(CURVES.items(), SIZES):
        rng = np.random.default_rng(size)
        fits = [half for _ in range(int(repeats)) if (half := decay(draws(rng, curve, size)).half_life)]
        figures = f"{name:14}{size:9}{len(fits) / int(repeats):13.1%}"
        if name != "no decay":
            covered = np.mean([low <= HALF_LIFE <= high for _, low, high in fits])
            figures += f"{covered:9.1%}{np.median([fit.value for fit in fits]):9,.0f}"
        print(figures, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
