"""What `--queries 10` saves, against a loopback host that keeps the documented cache rules.

python benchmarks/prompt_cache.py [LENGTH]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import rulekeep
from rulekeep.agents.model import Usage
from support.hosted_solver import hosted_solver
from support.server import Server

QUERIES = 10
MODELS = ("anthropic/claude-opus-5-5", "anthropic/claude-sonnet-4-6", "openai/gpt-6-sol")
MAX_COST_SHARE, MIN_READ_SHARE = 0.25, 0.9


def measure(name, tools, length, samples, queries):
    """Dollars per query, and the usage of all turns but each episode's first."""
    # The latency lets queries that start together all miss the cache, as they would on a real host.
    with Server(hosted_solver(), latency=0.2, keep_requests=False) as server, TemporaryDirectory() as folder:
        grid = {"tools": tools, "length": length, "samples": samples, "queries": queries, "seed": 1}
        run = rulekeep.run(model=[server.settings(name)], out=Path(folder, "run"), report=False, **grid)
        results, later = run.results(), Usage()
        assert [result.status for result in results] == ["passed"] * QUERIES
        for result in results:
            for usage in run.rollout(result).calls[1:]:
                later = later.plus(usage)
    return sum(result.cost for result in results) / QUERIES, later


def main(length="128k"):
    print(f"Dollars per query at {length}. Targets: share {MAX_COST_SHARE:.0%}, reads {MIN_READ_SHARE:.0%}.")
    print(f"{'':30}{'tools':>6}{'apart':>9}{'shared':>9}{'share':>8}{'later reads':>13}")
    for name in MODELS:
        for tools in ("files", "none"):
            apart, _ = measure(name, tools, length, samples=QUERIES, queries=1)
            shared, later = measure(name, tools, length, samples=1, queries=QUERIES)
            reads = f"{later.cache_read / later.input:.1%}" if later.input else "-"
            print(f"{name:30}{tools:>6}{apart:9.4f}{shared:9.4f}{shared / apart:8.1%}{reads:>13}")


if __name__ == "__main__":
    main(*sys.argv[1:])
