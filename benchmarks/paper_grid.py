"""Does every cell of the paper's grid generate, or state its minimum length?

    python benchmarks/paper_grid.py [--domain fs,numeric,string,set] [--length 32k,1M] [--seed 0]

Builds one episode a cell of the `paper` suite. Exits 1 if one cannot be built for a reason other than its
length, misses its length, or has another answer than the other cells of its pair.
"""

import argparse
import sys
import time
from collections import Counter

from rulekeep.runs.cells import describe
from rulekeep.runs.selection import select
from rulekeep.tasks.errors import SearchFailed, TooShort
from rulekeep.tasks.generate import build, minimum_length


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--domain")
    parser.add_argument("--length")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cells = select("paper", vars(args)).cells.values()
    counts, answers, largest, least_fill = Counter(), {}, {}, 1.0
    for spec in sorted(cells, key=lambda spec: (spec.domain, spec.task, spec.depth, spec.edits)):
        try:
            [episode] = build(spec, args.seed, 0)
        except (TooShort, SearchFailed) as error:
            counts["too short" if isinstance(error, TooShort) else "failed"] += 1
            print(f"{describe(spec)}: {error}", flush=True)
            continue
        fill = episode.problem.tokens / (spec.length or episode.problem.tokens)
        paired = answers.setdefault(episode.pair, episode.key.answer) == episode.key.answer
        if not (good := paired and 0.99 <= fill <= 1):
            print(f"{describe(spec)}: {episode.problem.tokens:,} tokens, paired: {paired}", flush=True)
        counts["built" if good else "failed"] += 1
        counts["tokens"] += episode.problem.tokens
        least_fill = min(least_fill, fill)
        if spec.length == 32_000 and spec.condition == "full":
            largest[spec.domain, spec.task] = (describe(spec), minimum_length(spec, args.seed, 0))
    for cell, minimum in largest.values():
        print(f"{cell}: minimum {minimum:,}")
    print(
        f"{len(cells)} cells: {counts['built']} built, {counts['too short']} too short, "
        f"{counts['failed']} failed. {counts['tokens']:,} tokens, at least {least_fill:.2%} of each length, "
        f"in {time.process_time():.0f} s of CPU."
    )
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
