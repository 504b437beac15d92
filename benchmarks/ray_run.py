"""The same run on one machine, on a two-node Ray cluster, and on that cluster with a node killed.

    python benchmarks/ray_run.py [--samples 20] [--sandbox docker]

Each goes over HTTP to a loopback server, whose model fails a fixed third of the episodes.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.ray_cluster import two_nodes
from support.runs import fallible, rows, start, verdicts, wait_until
from support.server import Server


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--sandbox", default="virtual")
    asked = parser.parse_args()
    with Server(fallible(), keep_requests=False) as server, tempfile.TemporaryDirectory() as top:
        flags = ["run", "--model", "compat/local", "--base-url", server.url, "--seed", 1, "--concurrency", 4]
        flags += ["--task", "retention,composition,revision", "--depth", 2, "--edits", 1, "--length", "16k"]
        flags += ["--samples", asked.samples, "--sandbox", asked.sandbox]

        def run(name, *more, meanwhile=None, env=None):
            folder, started = Path(top, name), time.monotonic()
            process = start(*flags, "--out", folder, *more, env=env)
            if meanwhile:
                wait_until(lambda: len(rows(folder)) >= asked.samples, process)
                meanwhile()
            output = process.communicate()[0]
            assert process.returncode == 0, output
            statuses = dict(Counter(row["status"] for row in rows(folder)))
            print(f"{name:20} {len(rows(folder))} rows, {statuses}, {time.monotonic() - started:.0f} s")
            assert len(rows(folder)) == 3 * asked.samples, "A result is lost or doubled."
            return verdicts(folder)

        local = run("local")
        with two_nodes() as cluster:
            on_ray = {"env": cluster.environment}
            whole = run("ray", "--executor", "ray", **on_ray)
            maimed = run(
                "ray, a node killed", "--executor", "ray", meanwhile=cluster.kill_second_node, **on_ray
            )
    print("The same verdicts in all three:", local == whole == maimed)
    return 0 if local == whole == maimed else 1


if __name__ == "__main__":
    sys.exit(main())
