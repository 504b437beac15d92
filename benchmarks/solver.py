"""What the built-in solver and `noop` score on file-system episodes, with the evidence and without it.

Usage: python benchmarks/solver.py [SHARE]. A share under 1 runs that part of the 1,000 episodes.
"""

import sys
import tempfile
from itertools import product
from math import ceil
from pathlib import Path

import rulekeep

# Depth or edits, a length that holds their examples, and how many episodes.
CHAINS = [(5, "8k", 190), (10, "16k", 80), (20, "24k", 20), (40, "40k", 5), (60, "56k", 5)]
REVISIONS = [(1, "8k", 60), (3, "12k", 50), (5, "16k", 30), (10, "32k", 15), (15, "48k", 15)]


def spread(share):
    cells = [({"complexity": clauses}, "8k", 120) for clauses in (1, 2, 3)]
    cells += [({"depth": depth}, length, count) for depth, length, count in CHAINS]
    for edits, length, count in REVISIONS:
        cells += [({"edits": edits, "complexity": clauses}, length, count) for clauses in (1, 2)]
    return [cell | {"length": length, "samples": ceil(count * share)} for cell, length, count in cells]


def run(folder, grid, **settings):
    suite = Path(folder) / "suite.toml"
    suite.write_text(
        "".join("[[grid]]\n" + "".join(f"{k} = {v!r}\n" for k, v in each.items()) for each in grid)
    )
    done = rulekeep.run(suite, out=tempfile.mkdtemp(dir=folder), report=False, seed=1, **settings)
    assert done.complete, done.problems
    return list(done.results())


def say(label, results):
    passed = sum(result.status == "passed" for result in results)
    print(f"{label}: {passed:,} of {len(results):,} passed", flush=True)


def main():
    share = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    with tempfile.TemporaryDirectory() as folder:
        results = run(
            folder, spread(share), model="builtin/solver,builtin/noop", condition="full,zero-example"
        )
        for arm in product(["builtin/solver", "builtin/noop"], ["full", "zero-example"]):
            say(", ".join(arm), [result for result in results if (result.model, result.condition) == arm])

        for view, position in [("outside", 0.4), ("inside", 0.9)]:
            cells = [{"task": "retention"}] + [{"edits": 3}, {"depth": 5}] * (view == "outside")
            grid = [
                cell | {"length": "32k", "position": position, "samples": ceil(20 * share)} for cell in cells
            ]
            say(f"solver, evidence {view} a 16k window", run(folder, grid, scaffold="window"))

        huge = [{"depth": 60, "length": "1M", "samples": 1}, {"edits": 15, "length": "1M", "samples": 1}]
        say("solver, 1M tokens at depth 60 and at 15 edits", run(folder, huge))


if __name__ == "__main__":
    main()
