"""Can the right option be found without the examples?

    python benchmarks/blind_baselines.py [--items 2000] [--domain fs,numeric,string,set]

A third of each domain's items are of each capability. Exits 1 if a baseline is over 5 points from chance
on a balanced set.
"""

import argparse
import sys
from collections import Counter
from statistics import fmean, median

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.judges.options import judge_options
from rulekeep.tasks.generate import build
from rulekeep.tasks.spec import Spec

BASELINES = ("shortest", "like-others", "like-query")
GROUPS = ("typed", "balanced")
CELLS = (
    {"task": "retention"},
    {"task": "composition", "depth": 5},
    {"task": "revision", "edits": 3},
)
TOLERANCE = 0.05


def measure(domain, cells, items, seed):
    """For each option set: chance, the median ratio of longest to shortest option, each baseline's score."""
    models = {name: builtin_model(name, None, ()) for name in BASELINES}
    hits, sets = Counter(), {group: [] for group in GROUPS}
    for item in range(items):
        spec = Spec(domain=domain, form="completion", condition="zero-distance", **cells[item % len(cells)])
        [episode] = build(spec, seed, item)
        for group in GROUPS:
            sets[group].append([len(o.text.strip()) for o in episode.key.options if o.group == group])
        for name, model in models.items():
            scores, _ = model.score(episode.problem.text, episode.problem.options)
            for group, kind in judge_options(episode.key.options, scores).chosen.items():
                hits[group, name] += kind == "correct"
    for group, lengths in sets.items():
        chance, ratio = fmean(1 / len(ls) for ls in lengths), median(max(ls) / min(ls) for ls in lengths)
        yield group, chance, ratio, [hits[group, name] / items for name in BASELINES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--domain", default="fs,numeric,string,set")
    parser.add_argument("--task", help="one capability alone")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cells = [cell for cell in CELLS if args.task in (None, cell["task"])]
    print(f"| domain | set | chance | {' | '.join(BASELINES)} | longest / shortest |\n{'|---' * 7}|")
    off = False
    for domain in args.domain.split(","):
        for group, chance, ratio, scores in measure(domain, cells, args.items, args.seed):
            shares = " | ".join(f"{share:.1%}" for share in [chance, *scores])
            print(f"| {domain} | {group} | {shares} | {ratio:.2f} |", flush=True)
            off |= group == "balanced" and any(abs(score - chance) > TOLERANCE for score in scores)
    return int(off)


if __name__ == "__main__":
    sys.exit(main())
