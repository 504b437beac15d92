"""Does the make-up of a batch give its rule away?

    python benchmarks/guesser.py [--episodes 2500] [--cells 1,2,3,patch2,patch3,scattered2]

The audit's trained guesser is told the action and sees no example but a patch's. It is tested on each fifth
of a cell's episodes after training on the rest. Exits 1 if it passes more than its bound.
"""

import argparse
import sys
from statistics import fmean

from scipy.stats import binomtest

from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.spec import Spec
from rulekeep.validity.batches import read_batch
from rulekeep.validity.examine import read_case
from rulekeep.validity.guesser import passes


def batches(cell, count, seed):
    patch = {"task": "revision", "revision": "patch", "edits": 1} if cell.startswith("patch") else {}
    dials = {"evidence": "scattered"} if cell.startswith("scattered") else {}
    spec = Spec(condition="zero-distance", form="text", complexity=int(cell[-1]), dials=dials, **patch)
    return [read_batch(read_case(build(spec, seed, index)[0], builtin_library())) for index in range(count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=2500)
    parser.add_argument("--cells", default="1,2,3,patch2,patch3")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| episodes | passed | bound |\n|---|---|---|")
    over = False
    for cell in args.cells.split(","):
        (kind, *_), read = zip(*batches(cell, args.episodes, args.seed), strict=True)
        hits = passes(read)
        low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
        share = f"{sum(hits)} of {len(hits):,}: {fmean(hits):.1%} ({low:.1%} to {high:.1%})"
        print(f"| {kind} | {share} | {f'{kind.limit:.0%}' if kind.limit else 'none'} |", flush=True)
        over |= fmean(hits) > (kind.limit or 1)
    return int(over)


if __name__ == "__main__":
    sys.exit(main())
