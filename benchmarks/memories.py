"""What each memory takes to build, with one query and with five, counted at a loopback host.

python benchmarks/memories.py [LENGTH]

It needs the mem0 and langgraph extras. The model is a script, which writes a little at each call.
"""

import json
import sys
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import rulekeep
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import open_scaffold
from rulekeep.tasks.messages import Message, ToolCall

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.server import Server

SCAFFOLDS = ("summary", "notes", "mem0", "langgraph", "retrieval:search=hybrid")


class Writer:
    def __init__(self):
        self.building, self.numbers = 0, count()

    def __call__(self, request):
        tools, first = {tool.name for tool in request.tools}, request.messages[-1].role == "user"
        if "list_directory" in tools:
            search = next((name for name in tools if name.startswith("search_") and "file" not in name), None)
            return self.call(search, query="where the drafts go") if search and first else "Done."
        self.building += 1
        facts = [f"Fact {next(self.numbers)}: the user had some files moved to a folder." for _ in range(8)]
        if tools:
            return self.call("write_note", title="all", text=" ".join(facts)) if first else "Noted."
        return json.dumps({"memory": [{"text": fact} for fact in facts]})

    def call(self, name, **arguments):
        return Message("assistant", tool_calls=(ToolCall("call", name, json.dumps(arguments)),))


def measure(scaffold, length, queries, seed):
    with Server(writer := Writer(), keep_requests=False) as host, TemporaryDirectory() as out:
        settings = {"scaffold": scaffold, "length": length, "queries": queries, "samples": 1, "seed": seed}
        settings |= {"model": "compat/local", "base_url": host.url, "workers": 1, "token_ratio": 1}
        [estimate] = rulekeep.plan(**settings).estimates().values()
        started = time.process_time()
        run = rulekeep.run(out=out, report=False, **settings)
        assert run.complete, run.problems
        tokens = sum(result.memory_tokens for result in run.results())
    return writer.building, tokens, estimate.memory_tokens, time.process_time() - started


def main(length):
    for seed, scaffold in enumerate(SCAFFOLDS):  # A seed each, or one would find another's vectors cached.
        open_scaffold(ScaffoldSettings.model_validate(scaffold)).prepare()
        for queries in (5, 1):
            calls, tokens, estimate, seconds = measure(scaffold, length, queries, seed)
            took = f", {seconds:.1f} s CPU in all" * (queries == 5)
            used = f"{calls} calls, {tokens:,} tokens (estimate {estimate:,})"
            print(f"{scaffold:24} {queries} queries: {used}{took}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "128k")
