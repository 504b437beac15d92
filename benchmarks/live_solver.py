"""What the built-in solver and `noop` score on each request of 300 live episodes.

Usage: python benchmarks/live_solver.py. The episodes are those of benchmarks/audit/live.toml.
"""

import time
from collections import Counter
from pathlib import Path

import rulekeep
from rulekeep.tasks.dials import FEEDBACK
from rulekeep.tasks.generate import builtin_library
from rulekeep.tasks.scattered.settings import is_scattered
from rulekeep.validity.baselines import attempt_each

SUITE = Path(__file__).parent / "audit" / "live.toml"
COLUMNS = ("episodes", "requests", "solver", "noop")


def main():
    counts = {column: Counter() for column in COLUMNS}
    for done, episode in enumerate(rulekeep.generate(SUITE, workers=1), 1):
        spec, found = episode.spec, {"episodes": 1, "requests": len(episode.requests)}
        for model in COLUMNS[2:]:
            found[model] = sum(v.status == "passed" for v in attempt_each(episode, model, builtin_library()))
        rows = ["scattered" if is_scattered(spec) else spec.task, f"feedback {FEEDBACK.of(spec)}", "all"]
        for column, count in found.items():
            counts[column].update(dict.fromkeys(rows, count))
        if found["solver"] < found["requests"] or found["noop"] or done % 50 == 0:
            print(done, episode.id, found, flush=True)
    for row in sorted(counts["episodes"]):
        print(f"{row}: " + ", ".join(f"{column} {counts[column][row]:,}" for column in COLUMNS))
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
