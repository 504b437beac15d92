"""What passes the tasks that search cannot solve, and how fast they are generated.

Usage: python benchmarks/beyond_retrieval.py scores trace|scattered [--length 200k] [--episodes 100] [ARM ...]
       python benchmarks/beyond_retrieval.py speed trace|scattered [LENGTH ...]

An arm is a scaffold for the solver, or the name of a baseline, which is given the whole history. Episodes
take the task's cells in turn. Times are CPU seconds.
"""

import argparse
import resource
import sys
import time
from collections import Counter
from statistics import median

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.scaffolds import SCAFFOLDS
from rulekeep.environment import Environment
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.text.tokens import get_tokenizer

SOLVER = ["full", "summary", "window", "retrieval"]
BASELINES = {
    "trace": ["one-search", "few-searches", "last-pages", "likeness", "workspace"],
    "scattered": ["one-search", "few-searches", "last-pages", "fixed-place", "commonest-rule", "workspace"],
}
CELLS = {
    "trace": [
        {"task": "trace", "form": form, "dials": {"moves": moves, "ask": ask}}
        for form in ("files", "text")
        for ask in ("return", "undo", "gather")
        for moves in ("named", "bulk", "coupled")
    ],
    "scattered": [
        {**task, "dials": {"evidence": "scattered"}}
        for task in ({}, {"task": "composition", "depth": 3}, {"task": "revision", "edits": 3})
    ],
}


def attempt(episode, arm):
    """Whether it passed, and the tokens that it was sent."""
    library, spec = builtin_library(), episode.spec
    name, scaffold = ("solver", arm) if arm in SCAFFOLDS else (arm, "full")
    model = builtin_model(name, library.domain(spec.domain), library.catalogue(spec))
    with Environment(episode) as environment:
        status = environment.play(model, SCAFFOLDS[scaffold]()).judge().status
        assert status in ("passed", "failed"), environment.rollout.error
        return status == "passed", sum(call.input for call in environment.rollout.calls)


def scores(task, length, episodes, arms, seed):
    passed, sent, certificates = Counter(), Counter(), []
    for index in range(episodes):
        (episode,) = build(Spec(**CELLS[task][index % len(CELLS[task])], length=length), seed, index)
        certificates.append(episode.key.certificate)
        for arm in arms:
            right, tokens = attempt(episode, arm)
            passed[arm], sent[arm] = passed[arm] + right, sent[arm] + tokens
        print(f"{index + 1}: {dict(passed)}", file=sys.stderr, flush=True)
    print(f"{task}, {length:,} tokens, seed {seed}")
    for arm in arms:
        print(f"{arm:>14}: {passed[arm]} of {episodes}; {sent[arm] // episodes:,} tokens in, on average")
    for field in ("depends_on", "searches", "state_tokens"):
        values = [getattr(certificate, field) for certificate in certificates]
        print(f"{field:>14}: {min(values)} to {max(values)}, median {median(values):g}")


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def speed(task, lengths, seed):
    build(Spec(**CELLS[task][0], length=64_000), seed, 0)  # Loads the tokenizer and the prose.
    for cell in (cell for cell in CELLS[task] if cell["dials"].get("ask", "return") == "return"):
        previous = None
        for length in lengths:
            building, (episode,) = timed(build, Spec(**cell, length=length), seed, 1)
            counting, _ = timed(get_tokenizer().count, episode.problem.text)
            del episode
            growth = f", {building / previous:.1f} times the last" if previous else ""
            print(f"{cell} {length:,}: {building:.2f} s{growth}; {building / counting:.1f} tokenizer passes")
            previous = building
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"peak {peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["scores", "speed"])
    parser.add_argument("task", choices=CELLS)
    parser.add_argument("words", nargs="*", help="arms, or lengths")
    parser.add_argument("--length", type=parse_count, default=200_000)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_intermixed_args()
    if asked.what == "speed":
        speed(asked.task, [*map(parse_count, asked.words or ["100k", "1M"])], asked.seed)
    else:
        arms = asked.words or [*SOLVER, *BASELINES[asked.task]]
        scores(asked.task, asked.length, asked.episodes, arms, asked.seed)


if __name__ == "__main__":
    main()
