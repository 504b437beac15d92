"""Can every history serve many queries?

    python benchmarks/further_queries.py [--histories 2000] [--queries 10]

The histories are spread evenly over the domains, capabilities and complexities. Exits 1 if any is not built.
"""

import argparse
import sys
from itertools import cycle, product

from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.generate import build
from rulekeep.tasks.spec import Spec

TASKS = ({"task": "retention"}, {"task": "composition", "depth": 3}, {"task": "revision", "edits": 3})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--histories", type=int, default=2000)
    parser.add_argument("--queries", type=int, default=10)
    parser.add_argument("--domain", default="fs,numeric,string,set")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cells, failed = cycle(product(args.domain.split(","), TASKS, (1, 2, 3))), 0
    for index, (domain, task, complexity) in zip(range(args.histories), cells, strict=False):
        spec = Spec(domain=domain, complexity=complexity, condition="zero-distance", **task)
        try:
            build(spec, args.seed, index, queries=args.queries)
        except SearchFailed as error:
            failed += 1
            print(f"{domain}, {task}, complexity {complexity}, index {index}: {error}", flush=True)
    print(f"{args.histories - failed:,} of {args.histories:,} histories serve {args.queries} queries.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
