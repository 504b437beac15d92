"""Harness CPU for each episode, beside Inspect's, and the start-up time of the command line.

Both harnesses get the same stored episodes, the same model over loopback HTTP and the same in-process file
tools, and both keep every transcript. Each harness has a process of its own, and the model is in this one.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import rulekeep


class Case(NamedTuple):
    grid: dict
    episodes: int
    target: int
    """Inspect should need at least this many times our CPU."""
    together: bool = False
    """All the moves come in one reply."""


CASES = {
    "short": Case({"condition": "zero-distance"}, 16, 5),
    "together": Case({"condition": "zero-distance"}, 32, 5, together=True),
    "long": Case({"length": "52k", "distractors": "chores"}, 2, 20),
}
HELP_TARGET = 3
CONCURRENCY = 8


class ScriptedModel(BaseHTTPRequestHandler):
    """Chat Completions, streamed or not. It makes the built-in solver's calls."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(raw)
        messages = body["messages"]
        asked = max(n for n, message in enumerate(messages) if message["role"] == "user")
        turn = sum(message["role"] == "assistant" for message in messages[asked:])
        script = self.server.scripts[messages[asked]["content"]]
        calls = [
            {
                "index": n,
                "id": f"c{turn}_{n}",
                "type": "function",
                "function": {"name": name, "arguments": text},
            }
            for n, (_, name, text) in enumerate(script[turn] if turn < len(script) else ())
        ]
        message = {"role": "assistant", **({"tool_calls": calls} if calls else {"content": "Done."})}
        streamed = body.get("stream")
        choice = {"index": 0, "delta" if streamed else "message": message}
        reply = {
            "id": "scripted",
            "object": "chat.completion.chunk" if streamed else "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [choice | {"finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {
                "prompt_tokens": len(raw) // 3,
                "completion_tokens": 9,
                "total_tokens": len(raw) // 3 + 9,
            },
        }
        text = f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n" if streamed else json.dumps(reply)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def with_rulekeep(folder, url, count):
    run = rulekeep.run(
        episodes=folder / "episodes",
        samples=count,
        model="compat/scripted",
        base_url=url,
        out=folder / f"rulekeep-{count}",
        concurrency=CONCURRENCY,
        workers=1,
        report=False,
    )
    return lambda: sum(row.status == "passed" for row in run.results())


def with_inspect(folder, url, count):
    """A plain Inspect task. Ours would add work of our own, such as the replay of each history."""
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import execute_tools, get_model
    from inspect_ai.scorer import Score, accuracy, scorer
    from inspect_ai.solver import solver

    from rulekeep.adapters.inspect_chat import to_inspect, tools_of

    stored = rulekeep.open_run(folder / "episodes")
    environments = {
        row.episode: rulekeep.Environment(stored.episode(row.episode))
        for row in stored.results()
        if row.index < count
    }

    @solver
    def work():
        async def solve(state, generate):
            # Faster than `generate`, which works out each tool's definition again on every turn.
            tools = tools_of(environments[state.sample_id])
            while True:
                state.output = await get_model().generate(state.messages, tools)
                state.messages.append(state.output.message)
                if not state.output.message.tool_calls:
                    return state
                state.messages += (await execute_tools(state.messages, tools)).messages

        return solve

    @scorer(metrics=[accuracy()])
    def tree():
        async def score(state, target):
            verdict = environments[state.sample_id].end().judge()
            return Score(value=verdict.status == "passed")

        return score

    samples = [
        Sample(to_inspect(one.episode.problem.messages), id=name) for name, one in environments.items()
    ]
    [log] = inspect_ai.eval(
        inspect_ai.Task(samples, solver=work(), scorer=tree()),
        model="openai-api/local/scripted",
        model_base_url=url,
        max_connections=CONCURRENCY,
        log_dir=str(folder / "inspect"),
        display="none",
        score_display=False,
        log_realtime=False,
        log_model_api=False,
        ctl_server=False,
    )
    assert log.status == "success", log.error
    return lambda: round(log.results.scores[0].metrics["accuracy"].value * count)


def time_one_side(side, folder, url, count):
    """In a process of its own. One short episode first pays for the imports, and is not counted."""
    play = {"rulekeep": with_rulekeep, "inspect": with_inspect}[side]
    play(Path(folder) / "warm-up", url, 1)
    started = time.process_time()
    passed = play(Path(folder), url, int(count))
    seconds = time.process_time() - started
    assert passed() == int(count), f"{side} passed only {passed()} of {count}"
    print(seconds / int(count))


def scripts_of(run, together):
    """Request -> the calls that solved it, turn by turn."""
    scripts = {}
    for row in run.results():
        turns = [message.tool_calls for message in run.rollout(row).messages if message.tool_calls]
        scripts[run.request(row.episode)] = turns if together else [[call] for turn in turns for call in turn]
    return scripts


def compare(name, case, count, folder):
    solve = partial(rulekeep.run, workers=1, report=False)
    run = solve(out=folder / "episodes", samples=count, seed=1, **case.grid)
    warm_up = solve(out=folder / "warm-up/episodes", samples=1, seed=2, condition="zero-distance")
    scripts = scripts_of(run, case.together)
    messages = [len(run.episode(row.episode).problem.history) for row in run.results()]
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as model:
        model.scripts = scripts | scripts_of(warm_up, True)
        threading.Thread(target=model.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{model.server_port}/v1"
        environment = os.environ | {"LOCAL_API_KEY": "unused", "XDG_DATA_HOME": str(folder)}
        ours, theirs = (
            float(
                subprocess.check_output(
                    [sys.executable, __file__, "--side", side, folder, url, str(count)], env=environment
                )
            )
            for side in ("rulekeep", "inspect")
        )
        model.shutdown()
    turns = statistics.mean(len(script) + 1 for script in scripts.values())
    print(
        f"{name}: {count} episodes, {statistics.mean(messages):,.0f} messages of history, {turns:.1f} turns. "
        f"CPU for each: rulekeep {ours * 1000:,.1f} ms, Inspect {theirs * 1000:,.1f} ms. "
        f"Ratio 1/{theirs / ours:.1f} (target 1/{case.target}).",
        flush=True,
    )
    return theirs / ours >= case.target


def cpu_of(*command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_start_up(repeats=15):
    commands = (Path(sys.executable).with_name("rulekeep"), "--help"), (sys.executable, "-c", "import typer")
    ours, bare = map(
        statistics.median, zip(*([cpu_of(*one) for one in commands] for _ in range(repeats)), strict=True)
    )
    print(
        f"help: rulekeep --help {ours * 1000:.0f} ms, import typer {bare * 1000:.0f} ms. "
        f"Ratio {ours / bare:.2f} (target under {HELP_TARGET})."
    )
    return ours / bare < HELP_TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*CASES, "help"])
    parser.add_argument("--episodes", type=int, help="to time in each case")
    parser.add_argument("--side", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        return time_one_side(*options.side)
    print(f"Inspect {version('inspect-ai')}, Python {sys.version.split()[0]}, {os.cpu_count()} cores.")
    met = [compare_start_up()] if options.only in (None, "help") else []
    for name, case in CASES.items():
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                met.append(compare(name, case, options.episodes or case.episodes, Path(folder)))
    return 0 if all(met) else "A target was missed."


if __name__ == "__main__":
    sys.exit(main())
