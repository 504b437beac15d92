"""Run folders with chosen outcomes, written by the real store and judged by the real judge."""

import io
import json
from typing import Any, NamedTuple
from unittest import mock

from rich.console import Console

from rulekeep.agents.rollout import Rollout, Work
from rulekeep.judges.judge import judge
from rulekeep.sandbox.tree import Tree
from rulekeep.store.manifest import Block, Manifest, cell_id
from rulekeep.store.reader import open_run
from rulekeep.store.result import Result
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.ids import episode_id, history_id, pair_id
from rulekeep.tasks.key import Certificate, Evidence, Key
from rulekeep.tasks.messages import Message, ToolCall
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.spec import Spec

CELL = Spec(length=8000)
TEXT = Spec(domain="numeric", length=8000)
HOSTILE = "\x1b]0;title\x07[red]:smile:[/red]\u202e"
START = Tree({"in/a_draft.md": b"a", "in/b.md": b"b", "notes.txt": b"n"})
GOAL = Tree({"in/review/a_draft.md": b"a", "in/b.md": b"b", "notes.txt": b"n"})
RULE = "Move drafts to review/."
# With the key 5, the vote passes "lenient", the strict score does not, and "unjudged" needs a judge.
JUDGE = {"name": "openai/judge"}
"""Reports show the vote only for a run that has a judge."""
REPLIES = {"passed": "【Answer】 5", "failed": "【Answer】 7", "lenient": "【Answer】 -5", "unjudged": "5"}


class Attempt(NamedTuple):
    outcome: str
    """A status, or for text `lenient`."""
    index: int = 0
    spec: Spec = CELL
    model: str = "m"
    scaffold: str = "full"
    trial: int = 0
    query: int = 0
    reply: str | None = None
    tree: Tree | None = None
    row: dict[str, Any] | None = None
    """Fields of the result to override."""


def attempts(outcomes, **shared):
    """One attempt for each letter: Passed, Failed, Error, Overflow, Unjudged, Lenient."""
    names = {name[0].upper(): name for name in (*REPLIES, "error", "overflow")}
    return [Attempt(names[letter], index, **shared) for index, letter in enumerate(outcomes)]


def every_section():
    """Two arms on enough cells to fill every section of the report."""
    cells = [
        (CELL, "PPPPPPPP", "PFPFPFPF"),
        (Spec(length=32_000), "PPPPPPPP", "FFFFFFFF"),
        (Spec(condition="zero-distance"), "PPPPPPPP", "PPPPPPPP"),
        (Spec(condition="zero-example", length=8000), "FF", "FF"),
        (Spec(task="composition", depth=2, length=8000), "PP", "PF"),
        (Spec(task="composition", depth=4, length=8000, complexity=2), "PF", "FE"),
        (Spec(task="revision", edits=1, length=8000), "PP", "PO"),
        (Spec(task="revision", edits=3, length=8000), "PP", "FF"),
        (Spec(domain="latent", length=250), "PPP", "PPF"),
        (Spec(domain="latent", length=4000), "PFP", "FFF"),
    ]
    return [
        attempt._replace(row={"cost": cost, "failure": "stale_rule" if attempt.outcome == "failed" else None})
        for spec, *outcomes in cells
        for scaffold, cost, marks in zip(("full", "window"), (0.2, 0.05), outcomes, strict=True)
        for attempt in attempts(marks, spec=spec, scaffold=scaffold)
    ]


def three_runs(folder):
    """Three seeds. The small model's window holds only two of the three lengths."""
    models = {
        "big": (0.5, {8000: "P" * 20, 32_000: "P" * 20, 128_000: "F" * 20}),
        "small": (0.1, {8000: "P" * 20, 32_000: "P" * 20}),
        "weak": (0.02, {8000: "PPPF" * 5, 32_000: "F" * 20, 128_000: "F" * 20}),
    }
    return [
        save_run(
            folder / name,
            [
                a
                for n in cells
                for a in attempts(cells[n], spec=Spec(length=n), model=name, row={"cost": cost})
            ],
            seed,
        )
        for seed, (name, (cost, cells)) in enumerate(models.items(), 1)
    ]


def make_episode(spec=CELL, seed=1, index=0, query=0):
    files, tokens = spec.domain == "fs", spec.length or 500
    messages = (
        Message("system", "You file documents."),
        Message("user", "Do blick on old/."),
        Message("assistant", "I moved old/x_draft.md to old/review/."),
        Message("user", "Do blick on in/."),
    )
    evidence = Evidence(name="blick", family="route", rule=RULE, messages=(1, 3), tokens=(10, 90))
    goal = {"batch": "in", "goal_tree": GOAL.listing()} if files else {"answer": "5", "answer_kind": "number"}
    dials = {"family": ("route", "rename")[index % 2], "distance": tokens - 90}
    if spec.domain == "latent":
        dials |= {"needle": f"n{index}", "hops": 1, "order": "default", "needle_depth": index % 3 / 2}
        dials |= {"variant": "latent", "sweep": "depth", "rivals": 4, "haystack": "prose"} | spec.options
    return Episode(
        id=episode_id(spec, seed, index, query),
        pair=pair_id(spec, seed, index, query),
        history=history_id(spec, seed, index),
        spec=spec,
        seed=seed,
        index=index,
        query=query,
        problem=Problem("files" if files else "text", messages, tokens, tree=START if files else None),
        key=Key(certificate=Certificate(relative_to="a test", determined=True), evidence=(evidence,), **goal),
        dials=dials,
    )


def save_run(path, tried, seed=1, samples=None, **manifest):
    """`samples` is how many were planned for each arm and cell, if more than were tried."""
    cells = {cell_id(attempt.spec): attempt.spec for attempt in tried}
    blocks = {}
    for attempt in tried:
        blocks.setdefault((cell_id(attempt.spec), attempt.model, attempt.scaffold), []).append(attempt)
    plan = [
        Block(
            cell=cell,
            model=model,
            scaffold=scaffold,
            samples=samples or 1 + max(attempt.index for attempt in own),
            queries=1 + max(attempt.query for attempt in own),
            trials=1 + max(attempt.trial for attempt in own),
        )
        for (cell, model, scaffold), own in blocks.items()
    ]
    with mock.patch("os.fsync"), RunWriter(path) as writer:
        writer.save_manifest(Manifest(seed=seed, cells=cells, blocks=plan, **manifest))
        for attempt in tried:
            episode = make_episode(attempt.spec, seed, attempt.index, attempt.query)
            writer.add_episodes([episode])
            result, *work = _play(episode, attempt)
            writer.add(result, [Work(*work)])
    return open_run(path)


def _play(episode, attempt):
    spec, files = episode.spec, episode.problem.tree is not None
    move = ToolCall("c", "move_file", json.dumps({"source": "in/a_draft.md", "destination": "in/review"}))
    turns = [Message("assistant", tool_calls=(move,)), Message("tool", "Moved.", tool_call_id="c")] * files
    reply = attempt.reply or ("Done." if files else REPLIES.get(attempt.outcome, ""))
    broken = attempt.outcome in ("error", "overflow")
    rollout = Rollout([*turns, Message("assistant", reply)], ending=attempt.outcome if broken else "finished")
    tree = attempt.tree or (GOAL if attempt.outcome == "passed" else START)
    start, outcome = (START.listing(), tree.listing()) if files else (None, None)
    row = {
        **dict(judge(episode.key, start, rollout, outcome)),
        **{name: getattr(episode, name) for name in ("pair", "history", "index", "query", "dials")},
        **{name: getattr(spec, name) for name in ("domain", "task", "condition", "length", "depth", "edits")},
        **{name: getattr(attempt, name) for name in ("model", "scaffold", "trial")},
        "episode": episode.id,
        "cell": cell_id(spec),
        "form": episode.problem.form,
        "tokens": episode.problem.tokens,
        "ending": rollout.ending,
        "input_tokens": 0 if broken else episode.problem.tokens,
    }
    return Result(**row | (attempt.row or {})), rollout, outcome


def printed(print_to, subject, width=80, **options):
    """What a printer writes to a terminal."""
    console = Console(file=io.StringIO(), width=width)
    print_to(subject, console, **options)
    return console.file.getvalue()
