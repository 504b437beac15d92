"""Each scaffold's own CPU time and input tokens on one long episode, with a model that takes no time.

python benchmarks/scaffold_cost.py [LENGTH]
"""

import json
import sys
import time

from rulekeep.agents.model import Reply, Usage
from rulekeep.agents.presets import PRESETS
from rulekeep.agents.scaffolds import SCAFFOLDS
from rulekeep.agents.session import roll_out
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.generate import build
from rulekeep.tasks.messages import Message, ToolCall
from rulekeep.tasks.spec import Spec

TURNS = 10


class Instant:
    """Fills its memory, looks the procedure up if it can, and lists the batch until its turns are used."""

    def __init__(self, episode):
        self.episode, self.turns = episode, 0

    def reply(self, request):
        return Reply(self.message(request), Usage(input=request.tokens))

    def message(self, request):
        tools = {tool.name for tool in request.tools}
        if "write_note" in tools and len(request.messages) == 2:
            return self.call("write_note", title="all", text="word " * 3000)
        if "list_directory" not in tools:
            return Message("assistant", "word " * 3000)
        self.turns += 1
        name = self.episode.key.evidence[0].name
        if self.turns == 1 and "search_history" in tools:
            return self.call("search_history", query=name)
        if self.turns == 1 and "grep_history" in tools:
            return self.call("grep_history", text=name)
        if self.turns < TURNS:
            return self.call("list_directory", path=self.episode.key.batch)
        return Message("assistant", "Done.")

    def call(self, name, **arguments):
        return Message("assistant", tool_calls=(ToolCall(f"c{self.turns}", name, json.dumps(arguments)),))


def main(length):
    (episode,) = build(Spec(length=length), seed=0, index=0)
    problem = episode.problem
    print(f"{problem.tokens:,} tokens, {len(problem.messages):,} messages, {TURNS} turns")
    for name in [name for name in SCAFFOLDS if name not in ("command", *PRESETS, "mem0", "langgraph")]:
        try:
            scaffold = SCAFFOLDS[name]()
        except InputError as error:
            print(error)
            continue
        sandbox = VirtualSandbox()
        sandbox.load(problem.tree)
        started = time.process_time()
        rollout = roll_out(problem, Instant(episode), scaffold, sandbox, max_turns=TURNS)
        seconds, largest = time.process_time() - started, max(usage.input for usage in rollout.calls)
        print(
            f"{name:14} {seconds:7.3f} s CPU {len(rollout.calls):4} calls "
            f"{rollout.usage.input:11,} input tokens, largest prompt {largest:9,}, {rollout.ending}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
