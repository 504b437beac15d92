"""Is any episode ambiguous, or unfair, to a reader who has only the prompt?

    python benchmarks/ambiguity.py [--episodes 2000] [--domain fs,numeric,string,set]

The audit's checker reads each episode and searches all that its prompt allows. The episodes are spread evenly
over complexities 1 to 3, the capabilities and the domain's forms. Exits 1 if it finds any fault.
"""

import argparse
import sys
from collections import Counter
from itertools import cycle, product

from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.spec import Spec
from rulekeep.validity.checker import check_rules
from rulekeep.validity.examine import read_case
from rulekeep.validity.findings import Findings

TASKS = (
    {"task": "retention"},
    {"task": "composition", "depth": 3},
    {"task": "revision", "edits": 2},
)


def faults(domain, count, seed):
    library = builtin_library()
    cells = cycle(product(library.domain(domain).forms, TASKS, (1, 2, 3)))
    for index, (form, task, complexity) in zip(range(count), cells, strict=False):
        spec = Spec(domain=domain, form=form, complexity=complexity, condition="zero-distance", **task)
        check_rules(read_case(build(spec, seed, index)[0], library), found := Findings())
        for check, example in found.breaches.items():
            print(f"{check}: {example} [{task}, complexity {complexity}, index {index}]", file=sys.stderr)
            yield check


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--domain", default="fs,numeric,string,set")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| domain | episodes | ambiguous | unfair | other faults |\n|---|---|---|---|---|")
    total = 0
    for domain in args.domain.split(","):
        found = Counter(faults(domain, args.episodes, args.seed))
        total += found.total()
        ambiguous, unfair = found.pop("determined", 0), found.pop("fair", 0)
        print(f"| {domain} | {args.episodes:,} | {ambiguous} | {unfair} | {found.total()} |", flush=True)
    return int(total > 0)


if __name__ == "__main__":
    sys.exit(main())
