"""How common is the commonest answer? Guessing it is the best that a model can do without reading.

    python benchmarks/answer_spread.py [--keys 2000] [--domain numeric,string,set,fs] [--depth 5,10,20,40,60]

Further queries of one history cost far less than new histories, so each history gives `--queries` keys.
Keys that share a rule can only be more alike. Exits 1 if an answer makes up over 2% of a cell's keys.
"""

import argparse
import sys
from collections import Counter
from math import ceil

from rulekeep.runs.cells import describe
from rulekeep.tasks.generate import build
from rulekeep.tasks.spec import Spec

LIMIT = 0.02


def cells(domains, tasks, depths):
    dials = {"retention": [{}], "revision": [{"edits": 3}], "composition": [{"depth": d} for d in depths]}
    return [
        Spec(domain=domain, task=task, condition="zero-distance", **more)
        for task in tasks
        for more in dials[task]
        for domain in domains
    ]


def answer(key):
    """For files, the paths within the batch. The text form's answer says more, so it is no more alike."""
    if key.goal_tree is None:
        return key.answer
    inside = (path for path, content in key.goal_tree.items() if content and path.startswith(key.batch))
    return frozenset(path.removeprefix(key.batch) for path in inside)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keys", type=int, default=2000)
    parser.add_argument("--queries", type=int, default=10)
    parser.add_argument("--domain", default="numeric,string,set,fs")
    parser.add_argument("--task", default="retention,revision,composition")
    parser.add_argument("--depth", default="5,10,20,40,60")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(f"| cell | keys | distinct | commonest |\n{'|---' * 4}|")
    worst = 0
    for spec in cells(args.domain.split(","), args.task.split(","), [*map(int, args.depth.split(","))]):
        answers = Counter(
            answer(episode.key)
            for index in range(ceil(args.keys / args.queries))
            for episode in build(spec, args.seed, index, queries=args.queries)
        )
        share = max(answers.values()) / answers.total()
        worst = max(worst, share)
        print(f"| {describe(spec)} | {answers.total():,} | {len(answers):,} | {share:.2%} |", flush=True)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
