"""Seeded runs of uneven attempts and cut streams under --max-cost, against the server's own count."""

import argparse
import logging
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.budgets import run_on_a_budget
from support.server import PROTOCOLS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    logging.disable()
    sound = True
    for seed in range(parser.parse_args().runs):
        model, limit = PROTOCOLS[seed % len(PROTOCOLS)], round(random.Random(seed).uniform(0.06, 0.18), 2)
        with tempfile.TemporaryDirectory() as folder:
            found = run_on_a_budget(Path(folder), model, seed, limit)
        print(
            f"{model}, ${limit}: billed ${found.billed:.4f}, recorded ${found.recorded:.4f}, "
            f"{found.results} results, {found.unfinished} unfinished. After the resume: billed "
            f"${found.billed_in_the_end:.4f}, recorded ${found.recorded_in_the_end:.4f}, "
            f"{found.asked_again} replies asked for again.",
            flush=True,
        )
        sound &= found.billed <= limit + found.dearest_call and not found.asked_again
    return int(not sound)


if __name__ == "__main__":
    sys.exit(main())
