"""verifiers' own runner and `rulekeep run` evaluate one scripted model over HTTP. Their verdicts must agree.

python benchmarks/verifiers_run.py DIR [--samples 10] [--requests 1] [--vf-eval PATH]
"""

import argparse
import json
import os
import subprocess
import sys
import zlib
from collections import Counter
from pathlib import Path

import rulekeep
from rulekeep.agents.builtin.models import builtin_model
from rulekeep.tasks.generate import builtin_library, resolve

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.server import Server


def scripted(request):
    """The request's words choose between the solver and two programs that fail."""
    library, domain = builtin_library(), "fs" if request.tools else "numeric"
    families = library.catalogue(resolve(rulekeep.Spec(domain=domain, condition="zero-distance")))
    asked = next(message.content for message in reversed(request.messages) if message.role == "user")
    name = ("solver", "first-rule", "solver", "noop")[zlib.crc32(asked[-40:].encode()) % 4]
    return builtin_model(name, library.domain(domain), families).reply(request)


def summed(results):
    """The verdict of each request, and then the reward."""
    reward = sum(one.status == "passed" for one in results) / len(results)
    return *((one.status, one.failure) for one in results), reward


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=10)
    parser.add_argument("--requests", type=int, default=1)
    parser.add_argument("--vf-eval", default="vf-eval")
    args = parser.parse_args()
    os.environ["COMPAT_API_KEY"] = "dummy"
    grid = {"domain": "fs,numeric", "edits": 1, "length": "8k", "samples": args.samples, "seed": 1}
    grid |= {"requests": args.requests, "feedback": "correction"} if args.requests > 1 else {}
    with Server(scripted) as server:
        run = rulekeep.run(
            **grid,
            model="compat/local",
            base_url=server.url,
            out=args.folder / "run",
            workers=1,
            report=False,
        )

        def evaluated(name: str, *flags: str) -> dict[str, dict]:
            command = [args.vf_eval, "rulekeep-verifiers", "--env.taskset.episodes", run.path, *flags]
            command += ["--model", "local", "--client.base-url", server.url]
            command += ["--client.api-key-var", "COMPAT_API_KEY", "--no-push", "--no-rich"]
            subprocess.run([*command, "--output-dir", args.folder / name], check=True, stdout=sys.stderr)
            (file,) = (args.folder / name).glob("*/traces.jsonl")
            traces = [trace for line in file.read_text().splitlines() for trace in json.loads(line)["traces"]]
            return {trace["task"]["data"]["id"]: trace for trace in traces}

        traces, cut = evaluated("whole"), evaluated("one-turn", "--env.agent.max-turns", "1")
    ours = {row.episode: summed(row.by_request()) for row in run.results()}
    theirs = {
        name: (
            *(tuple(one.values()) for one in trace["info"]["verdicts"]),
            trace["rewards"]["rulekeep"]["score"],
        )
        for name, trace in traces.items()
    }
    print(f"{sum(theirs.get(name) == ours[name] for name in ours)} of {len(ours)} verdicts agree.")
    print(Counter(ours.values()))
    stopped = [trace["rewards"]["rulekeep"]["score"] for name, trace in cut.items() if name.startswith("fs")]
    print(f"Stopped after one turn, the file episodes earn {stopped}.")
    return int(theirs != ours or len({*ours.values()}) < 2 or stopped != [0] * args.samples)


if __name__ == "__main__":
    sys.exit(main())
