"""What a scored request costs in a live episode and in episodes of its own, on a host with a prompt cache.

python benchmarks/live_cost.py [LENGTH]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import rulekeep
from rulekeep.runs.plan import make_plan
from support.hosted_solver import hosted_solver
from support.server import Server

REQUESTS = 10
MODELS = ("anthropic/claude-opus-5-5", "openai/gpt-6-sol")


def measure(name, tools, length, samples, requests):
    """Dollars a request, as billed and as `--dry-run` expects, and the share of input read from the cache."""
    with Server(hosted_solver(), keep_requests=False) as server, TemporaryDirectory() as folder:
        grid = {"tools": tools, "length": length, "samples": samples, "requests": requests, "seed": 1}
        grid |= {"model": [server.settings(name)], "workers": 1}
        [estimate] = make_plan(None, None, grid).estimates().values()
        records = rulekeep.load_results(rulekeep.run(out=Path(folder, "run"), report=False, **grid))
    assert [record["status"] for record in records] == ["passed"] * REQUESTS
    cost, read, sent = (
        sum(r[name] for r in records) for name in ("cost", "cache_read_tokens", "input_tokens")
    )
    return cost / REQUESTS, estimate.cost / REQUESTS, read / sent


def main(length="128k"):
    print(f"Dollars a scored request at {length}: {REQUESTS} episodes, and one of {REQUESTS} requests.")
    print(f"{'':28}{'tools':>6}{'apart':>9}{'live':>9}{'share':>8}{'cache reads':>13}{'estimate':>10}")
    for name in MODELS:
        for tools in ("files", "none"):
            apart, _, _ = measure(name, tools, length, samples=REQUESTS, requests=1)
            live, estimate, reads = measure(name, tools, length, samples=1, requests=REQUESTS)
            figures = f"{apart:9.4f}{live:9.4f}{live / apart:8.1%}{reads:13.1%}{estimate:10.4f}"
            print(f"{name:28}{tools:>6}{figures}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
