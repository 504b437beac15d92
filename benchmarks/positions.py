"""Does a fixed place in the prompt find the hidden job?

    python benchmarks/positions.py [--episodes 150] [--domain fs] [--length 64000]

Tries every 2% of the length, and the first and last five showings. Exits 1 if the best place finds the hidden
job more than 3 times as often as a showing picked at random.
"""

import argparse
import sys
from statistics import fmean

from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.spec import Spec
from rulekeep.validity.examine import read_case
from rulekeep.validity.places import TIMES_CHANCE, best_place, read_places

CELLS = {"retention": {}, "composition": {"depth": 3}, "revision": {"edits": 3}}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=150)
    parser.add_argument("--domain", default="fs")
    parser.add_argument("--length", type=int, default=64_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| task | best place | finds it in | chance | ratio |\n|---|---|---|---|---|")
    worst = 0
    for task, dials in CELLS.items():
        spec = Spec(domain=args.domain, task=task, length=args.length, **dials)
        episodes = (build(spec, args.seed, index)[0] for index in range(args.episodes))
        histories = {episode.id: read_places(read_case(episode, builtin_library())) for episode in episodes}
        histories = {name: places for name, places in histories.items() if places}
        (place, rate), chance = best_place(histories), fmean(each.chance for each in histories.values())
        worst = max(worst, ratio := rate.passed / rate.tried / chance)
        print(
            f"| {task} | {place} | {rate.passed} of {rate.tried} | {chance:.1%} | {ratio:.1f} |", flush=True
        )
    return int(worst > TIMES_CHANCE)


if __name__ == "__main__":
    sys.exit(main())
