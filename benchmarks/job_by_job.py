"""Launches and time for a long history, job by job, at one job a launch and at several. Needs an engine.

python benchmarks/job_by_job.py [--length 1m] [--agent codex]

The model replies at once, so this is the cost of the launches alone. The default agent is the least there can
be: a shell script that sends its jobs to the model.
"""

import argparse
import shlex
import time
from contextlib import closing

from rulekeep.agents.builtin.models import Noop
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import open_scaffold
from rulekeep.agents.session import roll_out
from rulekeep.sandbox.container.backend import DockerSandbox
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.generate import build, resolve
from rulekeep.tasks.spec import Spec

LEAST = "exec bash -c " + shlex.quote(
    r"""
address=${ANTHROPIC_BASE_URL#http://}
exec 3<>"/dev/tcp/${address/://}"
history=$(<~/history.json) && history=${history:1:-1}
body='{"messages": ['${history:+$history,}'{"role": "user", "content": "Go on."}]}'
printf 'POST /v1/chat/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' ${#body} "$body" >&3
read -r _ status _ <&3 && [ "$status" = 200 ]
"""
)
CPU = "cd /sys/fs/cgroup; cat cpuacct/cpuacct.usage || sed -n 's/^usage_usec .*/&000/p' cpu.stat"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--length", type=parse_count, default="1m")
    parser.add_argument("--agent", help="a preset")
    parser.add_argument("--launch-tokens", default="16k,0")
    given = parser.parse_args()
    problem = build(resolve(Spec(length=given.length, form="shell")), 0, 0)[0].problem
    arm = {"name": given.agent, "keep_bytes": "4k"} if given.agent else {"name": "command", "command": LEAST}
    for size in given.launch_tokens.split(","):
        agent = open_scaffold(ScaffoldSettings(**arm, history="jobs", launch_tokens=size))
        settings = ContainerSettings(**{"image": agent.image} if agent.image else {})
        with closing(DockerSandbox(settings, "benchmark")) as sandbox:
            started, own = time.monotonic(), time.process_time()
            rollout = roll_out(problem, Noop(), agent, sandbox)
            wall, own = time.monotonic() - started, time.process_time() - own
            inside = int(sandbox.run_program(CPU, {}, 60, lambda *request: None).output.split()[-1]) / 1e9
        assert rollout.ending == "finished", rollout.error
        print(
            f"launch_tokens={size}: {len(rollout.activity.launches):,} launches in {wall:.0f} s; "
            f"CPU {inside:.1f} s in the container and {own:.1f} s in the harness",
            flush=True,
        )


if __name__ == "__main__":
    main()
