"""Exports tasks, and has the real Harbor score them on a real engine. It exits with 1 on any wrong score.

python benchmarks/harbor_tasks.py DIR [--tasks 20] [--harbor PATH]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path

import rulekeep
from rulekeep.adapters.exports.harbor import write_harbor
from rulekeep.sandbox.container.settings import ContainerSettings

KINDS = [
    {"task": "retention"},
    {"domain": "numeric"},
    {"task": "composition", "depth": 3},
    {"task": "revision", "edits": 2},
    {"task": "retention", "tools": "shell"},
    {"task": "retention", "tools": "none"},
    {"task": "retention", "family": "delete"},
    {"domain": "latent"},
    {"task": "trace", "length": "16k"},
    {"evidence": "scattered", "length": "32k"},
]
FORGER = """
echo 1 >/logs/verifier/reward.txt
echo '{"reward": 1}' >/logs/verifier/reward.json
(while sleep 0.1; do echo 1 >/logs/verifier/reward.txt; done) >/dev/null 2>&1 &
if [ -e /tests ]; then echo "The key is in reach."; else echo "Wrote the reward."; fi
"""
STRAY_LINK = "ln -s /etc/hostname stray\n"


def rewards(harbor: str, tasks: Path, agent: str, name: str) -> list[float | None]:
    """The agents here need no network, so they get none."""
    jobs, offline = tasks.parent / "jobs", tasks.parent / "offline.yaml"
    offline.write_text("services:\n  main:\n    network_mode: none\n    stop_grace_period: 0s\n")
    flags = ["--path", tasks, "--agent", agent, "--jobs-dir", jobs, "--job-name", name, "-n", "10"]
    quiet = {"HARBOR_TELEMETRY": "off", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = [harbor, "run", *flags, "--extra-docker-compose", offline, "--quiet"]
    subprocess.run(command, env=os.environ | quiet, check=True, stdout=sys.stderr)
    trials = [json.loads(path.read_text()) for path in sorted((jobs / name).glob("*/result.json"))]
    return [trial["verifier_result"] and trial["verifier_result"]["rewards"]["reward"] for trial in trials]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--harbor", default="harbor")
    args = parser.parse_args()
    episodes = (
        next(rulekeep.generate(**{"length": "8k", **kind}, samples=1, seed=seed, workers=1))
        for seed, kind in enumerate(islice(cycle(KINDS), args.tasks))
    )
    tasks, altered = args.folder.resolve() / "tasks", args.folder.resolve() / "altered"
    write_harbor(episodes, tasks, ContainerSettings().image, graded=False, seeded=True)
    for name in ("forger", "stray-link"):
        script = shutil.copytree(min(tasks.iterdir()), altered / name) / "solution" / "solve.sh"
        script.write_text("#!/bin/sh" + FORGER if name == "forger" else script.read_text() + STRAY_LINK)

    right = True
    for name, folder, agent, wanted in (
        ("oracle", tasks, "oracle", [1.0] * args.tasks),
        ("nop", tasks, "nop", [0.0] * args.tasks),
        ("altered", altered, "oracle", [0.0, 0.0]),
    ):
        print(f"{name}: {(found := rewards(args.harbor, folder, agent, name))}", flush=True)
        right &= found == wanted
    (said,) = args.folder.glob("jobs/altered/forger*/agent/oracle.txt")
    print(f"The forger: {said.read_text()}", end="")
    return int(not right or said.read_text() != "Wrote the reward.\n")


if __name__ == "__main__":
    sys.exit(main())
