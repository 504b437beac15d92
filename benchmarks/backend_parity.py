"""Do the virtual and the Docker backend give the same tool results and digests? Needs an engine.

python benchmarks/backend_parity.py [--calls 10000] [--episodes 300] [--shell-episodes 30] [--workers 1]
"""

import argparse
import json
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.scaffolds.plain import Full
from rulekeep.agents.session import roll_out
from rulekeep.judges.judge import judge
from rulekeep.sandbox.container.backend import DockerSandbox
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.replay import replay
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.sandbox.tree import Tree, digest
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.generate import build, resolve
from rulekeep.tasks.library import builtin_library
from rulekeep.tasks.spec import Spec

CELLS = [
    {"task": "retention", "length": 16_000},
    {"task": "composition", "length": 32_000, "depth": 5},
    {"task": "revision", "length": 32_000, "edits": 3},
    {"task": "retention", "length": 64_000, "complexity": 2},
    {"task": "composition", "depth": 10, "condition": "zero-distance"},
]
CALLS_PER_CONTAINER = 500
START = Tree({"a/b.txt": b"one\ntwo\r\nthree", "a/c/d.bin": b"\xff\x00\n\xfe", "e": None, "A.TXT": b""})
NAMES = ["a", "b.txt", "c", "e", "A", "new", "x.pdf", ".hidden", "two words", "-rf", "r\u00e9sum\u00e9"]
ODD_NAMES = [
    *("", ".", "..", "...", " ", "*", "~", "$HOME", "a\\b", "it's", "tab\t", "line\nbreak", "nul\0"),
    *("re\u0301sume\u0301", "\u65e5\u672c", "\U0001f4c1", "\udcff", "n" * 255, "n" * 300, "\u00e9" * 128),
]
STARTS = ["/", "/workspace/", "/workspace2/", "./", "../", "../workspace/", "//"]
ENDS = ["/", "//", "/.", "/..", "/deep" * 60]
PATTERNS = ["*", "*.txt", "**/*", "a/*", "[a-c]*", "[z-a]", "[", "?", "", "*.TXT", "**/c/**"]
NOT_STRINGS = [None, 7, True, ["a"], {"path": "a"}]


def random_path(rng, existing):
    parts = [rng.choice(existing)] if existing and rng.random() < 0.75 else []
    for _ in range(rng.choice([0, 0, 1, 2] if parts else [1, 1, 2])):
        parts.append(rng.choice(ODD_NAMES if rng.random() < 0.3 else NAMES))
    start, end = (rng.choice(options) if rng.random() < 0.1 else "" for options in (STARTS, ENDS))
    return start + "/".join(parts) + end


def random_call(rng, existing):
    tool = rng.choice(FILE_TOOLS)
    values = {
        "content": rng.choice(["", "x", "a\r\nb\n", "\u00e9\0", f"{rng.random()}\n" * rng.randrange(9000)]),
        "pattern": rng.choice(PATTERNS),
        "head": rng.choice([None, None, 0, 1, 2, -1]),
        "tail": rng.choice([None, None, 0, 1, 10**30, 2.0]),
    }
    keys = tool.parameters["properties"]
    arguments = {key: values[key] if key in values else random_path(rng, existing) for key in keys}
    if rng.random() < 0.03:
        arguments[rng.choice([*keys, "force"])] = rng.choice(NOT_STRINGS)
    text = json.dumps(arguments)
    return "shell" if rng.random() < 0.005 else tool.name, text[:-3] if rng.random() < 0.01 else text


def compare_calls(one, other, seed, count):
    """How often each tool succeeded and failed. Raises at the first difference."""
    rng, tally = random.Random(f"calls {seed}"), Counter()
    one.load(START)
    other.load(START)
    before = one.snapshot()
    for number in range(count):
        call = random_call(rng, list(before))
        result, after = one.call(*call), one.snapshot()
        if (result, after) != (other.call(*call), other.snapshot()):
            raise AssertionError(f"The backends differ at seed {seed}, call {number}: {call}")
        if result.is_error and after != before:
            raise AssertionError(f"A refused call changed the tree at seed {seed}, call {number}: {call}")
        tally[call[0], result.is_error] += 1
        before = after
    return tally


def container(tools=FILE_TOOLS):
    return closing(DockerSandbox(ContainerSettings(), "backend-parity", tools))


def play(episode, sandbox):
    """Replay the history, let the solver act, and return its turns and the digest that it reaches."""
    problem, library = episode.problem, builtin_library()
    replay(sandbox, episode.first_tree, *episode.script(), problem.tree.digest())
    solver = builtin_model("solver", library.domains["fs"], library.catalogue(episode.spec))
    rollout = roll_out(problem, solver, Full(), sandbox)
    outcome = sandbox.snapshot()
    if (verdict := judge(episode.key, problem.tree.listing(), rollout, outcome)).status != "passed":
        raise AssertionError(f"The solver did not pass {episode.id}: {verdict} {rollout.error}")
    return rollout.messages, digest(outcome)


def compare_episode(index, form):
    """The calls in the history. The virtual backend has no shell, so those are held to the record alone."""
    (episode,) = build(resolve(Spec(form=form, **CELLS[index % len(CELLS)])), 1, index)
    with container(episode.problem.tools) as sandbox:
        played = play(episode, sandbox)
    if form == "files" and played != play(episode, VirtualSandbox()):
        raise AssertionError(f"The backends differ on {episode.id}")
    return len(episode.script()[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--shell-episodes", type=int, default=30)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    tally = Counter()
    for seed, done in enumerate(range(0, options.calls, CALLS_PER_CONTAINER)):
        with container() as sandbox:
            count = min(CALLS_PER_CONTAINER, options.calls - done)
            tally += compare_calls(VirtualSandbox(), sandbox, seed, count)
    refused = sum(count for (_, is_error), count in tally.items() if is_error)
    print(f"{tally.total():,} random calls, {refused:,} of them refused: same results and trees", flush=True)
    with ProcessPoolExecutor(options.workers) as pool:
        for form, count in (("files", options.episodes), ("shell", options.shell_episodes)):
            calls = sum(pool.map(compare_episode, range(count), [form] * count))
            print(f"{count} {form} episodes, {calls:,} recorded calls: same results and digests", flush=True)


if __name__ == "__main__":
    main()
