"""Can the right option be found without the examples?

    python benchmarks/blind_baselines.py [--items 2000] [--domain fs,numeric,string,set] [--by-task]

A third of each domain's items are of each capability. Exits 1 if, over all of a domain's items, a baseline
is more than 5 points from chance on the balanced set.
"""

import argparse
import sys
from statistics import fmean, median
from typing import NamedTuple

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.judges.options import judge_options
from rulekeep.tasks.generate import build
from rulekeep.tasks.spec import Spec

BASELINES = ("shortest", "like-others", "like-query")
GROUPS = ("typed", "balanced")
CELLS = {"retention": {}, "composition": {"depth": 5}, "revision": {"edits": 3}}
TOLERANCE = 0.05


class Item(NamedTuple):
    task: str
    group: str
    lengths: list[int]
    hits: list[bool]


def measure(domain, count, seed):
    models = [builtin_model(name, None, ()) for name in BASELINES]
    for index in range(count):
        task = list(CELLS)[index % len(CELLS)]
        spec = Spec(domain=domain, task=task, form="completion", condition="zero-distance", **CELLS[task])
        [episode] = build(spec, seed, index)
        problem, options = episode.problem, episode.key.options
        verdicts = [judge_options(options, model.score(problem.text, problem.options)[0]) for model in models]
        for group in GROUPS:
            lengths = [len(option.text.strip()) for option in options if option.group == group]
            yield Item(task, group, lengths, [verdict.chosen[group] == "correct" for verdict in verdicts])


def report(label, items):
    """Prints a row, and returns the greatest distance of a baseline from chance."""
    chance = fmean(1 / len(item.lengths) for item in items)
    scores = [fmean(hits) for hits in zip(*(item.hits for item in items), strict=True)]
    ratio = median(max(item.lengths) / min(item.lengths) for item in items)
    shares = " | ".join(f"{share:.1%}" for share in [chance, *scores])
    print(f"| {label} | {items[0].group} | {shares} | {ratio:.2f} |", flush=True)
    return max(abs(score - chance) for score in scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--domain", default="numeric,string,set,fs")
    parser.add_argument("--by-task", action="store_true", help="add a row for each capability")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(f"| domain | set | chance | {' | '.join(BASELINES)} | longest / shortest |\n{'|---' * 7}|")
    off = False
    for domain in args.domain.split(","):
        measured = list(measure(domain, args.items, args.seed))
        for group in GROUPS:
            items = [item for item in measured if item.group == group]
            off |= report(domain, items) > TOLERANCE and group == "balanced"
            for task in CELLS if args.by_task else ():
                report(f"{domain}, {task}", [item for item in items if item.task == task])
    return int(off)


if __name__ == "__main__":
    sys.exit(main())
