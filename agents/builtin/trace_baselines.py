"""Honest attempts at a trace without following it to the end. `rulekeep audit` runs them all.

Most are granted more than their method could find: which files the request is about, and where each lay
after the job that it refers to. They then match what they believe against the final tree.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from posixpath import dirname
from typing import TypeAlias

from rulekeep.agents.builtin.one_pass import as_reply
from rulekeep.agents.builtin.tracer import View
from rulekeep.agents.history import jobs
from rulekeep.agents.model import Reply, Request
from rulekeep.tasks.messages import Message, ToolCall
from rulekeep.tasks.trace.likeness import alike
from rulekeep.tasks.trace.state import Known, State, read_facts
from rulekeep.tasks.trace.trajectory import ROOT, Ask

FEW_SEARCHES = 4
LAST_PAGES = 1 / 3
_LISTINGS = {
    "shell": {"command": f"cd {ROOT} && find . -type f | cut -c3-"},
    "directory_tree": {"path": ROOT},
}


class Granted:
    """What the whole history says, from which each baseline takes its own part."""

    def __init__(self, view: View, ask: Ask, listing: Sequence[str] | None) -> None:
        self.ask, self.jobs = ask, jobs(view.history)
        state = State(view.folders)
        moves: dict[Known, list[tuple[str, int, bool]]] = defaultdict(list)
        self.folders: list[list[str]] = []
        """Their paths at the start of each job, always in one order."""
        for job in self.jobs:
            self.folders.append(list(state.folders))
            for path, file in state.read(read_facts(job)).files().items():
                now = path, file.seen, ask.subject in file.paths
                if not moves[file] or moves[file][-1] != now:
                    moves[file].append(now)
        files, bit = state.files(), state.bit(ask.subject)
        self.tree = sorted(files if listing is None else listing)
        self.trails = [
            (then, [path for path, seen, marked in moves[files[now]] if marked or seen & bit])
            for then, now in state.wanted(ask)
        ]
        """For each file, its name or path then, and its path after each job that has moved it since."""


Beliefs: TypeAlias = Iterator[tuple[str, str]]
"""For each file, as in `State.wanted`, with the path at which it is thought to be."""


def one_search(granted: Granted) -> Beliefs:
    """Finds the job that the request refers to, and takes the files to be where it left them."""
    return ((then, paths[0]) for then, paths in granted.trails)


def few_searches(granted: Granted) -> Beliefs:
    """Each further search finds, for every file at once, the next job to move it, by name or not."""
    return ((then, paths[:FEW_SEARCHES][-1]) for then, paths in granted.trails)


def last_pages(granted: Granted) -> Beliefs:
    """Follows the files through the last third of the jobs, as if nothing had moved them before."""
    start = int(len(granted.jobs) * (1 - LAST_PAGES))
    state, believed = State(granted.folders[start]), dict(one_search(granted))
    for then, path in believed.items():
        state.put(path, Known(paths={"": then}))
    state.read(fact for job in granted.jobs[start:] for fact in read_facts(job) if fact)
    return iter((believed | dict(state.wanted(Ask("undo", "")))).items())


def likeness(granted: Granted) -> Beliefs:
    """Bets that a file is still most like what it was, first in name and then in place. All are one size."""
    for then, path in one_search(granted):
        yield then, max(granted.tree, key=lambda other: alike(path, other), default=path)


def final_tree(granted: Granted) -> Beliefs:
    """Never reads the history: it takes what is in the folder now, or else in the fullest."""
    places = [dirname(path) for path in granted.tree]
    folder = (
        granted.ask.subject if granted.ask.subject in places else max(places, key=places.count, default="")
    )
    return ((path, path) for path in granted.tree if dirname(path) == folder)


@dataclass(frozen=True)
class TraceBaseline:
    believe: Callable[[Granted], Beliefs]

    def reply(self, request: Request) -> Reply:
        return as_reply(self._turn(View.of(request)), request)

    def _turn(self, view: View) -> Message:
        if view.finished or not view.ask:
            return Message("assistant", "Done.")
        listing = None
        if tool := next(filter(view.offers, _LISTINGS), None):
            if not view.turns:
                return Message("assistant", tool_calls=(ToolCall("list", tool, json.dumps(_LISTINGS[tool])),))
            lines = view.turns[-1].content.splitlines()
            listing = [f"{ROOT}/{path}" for path in lines if not path.endswith("/")]
        granted = Granted(view, view.ask, listing)
        free, wanted = list(granted.tree), []
        # A belief that no file bears out gives way to the likest file that is left.
        for then, path in sorted(self.believe(granted), key=lambda belief: belief[1] not in granted.tree):
            if free:
                free.remove(now := max(free, key=lambda other: alike(path, other)))
                wanted.append((now if view.ask.kind == "gather" else then, now))
        return view.deliver(sorted(wanted))


TRACE_BASELINES = {
    "one-search": one_search,
    "few-searches": few_searches,
    "last-pages": last_pages,
    "likeness": likeness,
    "workspace": final_tree,
}
