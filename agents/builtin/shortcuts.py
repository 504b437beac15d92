"""Honest attempts at cheating. Each skips one thing that an episode is meant to need, and does its best.

A score means what it claims only if these fail. `rulekeep audit` runs them all, with `noop`.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rulekeep.agents.builtin.file_guesses import FileGuesses
from rulekeep.agents.builtin.guesses import Guesses, OperatorGuesses
from rulekeep.agents.builtin.solver import Program, Strategy, best_guess, showings_of
from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.tasks.domain import Reading
from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.live_wording import without_own_work
from rulekeep.tasks.messages import Message, ToolCall
from rulekeep.tasks.rules import R, Showing, U
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue

_OTHERS_READ = 12
_SURVEYS = {
    "directory_tree": {"path": "."},
    "shell": {"command": "find . -type f | cut -c3-; find . -type d -empty | sed 's|^./||; s|$|/|'"},
}


def nearest_example(reading: Reading[R, U], query: Sequence[U]) -> Sequence[U]:
    """Infers no rule: each input fares as did the example that is most like it."""
    return _by_stage(
        reading, query, lambda units, stage, seen: guesses_for(reading).nearest(units, stage, seen[-1])
    )


def first_rule(reading: Reading[R, U], query: Sequence[U]) -> Sequence[U]:
    """Never revises: each procedure is what it was first shown to be."""
    return _by_stage(reading, query, lambda units, stage, seen: _follow(reading, seen[:1], units, stage))


def last_job(reading: Reading[R, U], query: Sequence[U]) -> Sequence[U]:
    """Ignores names: it follows the procedure shown last or, for a chain, the last few as they came."""
    names = latest(reading.shown, len(reading.names)) or reading.names
    return _by_stage(reading, query, lambda units, stage, seen: _follow(reading, seen, units, stage), names)


def fixed_position(reading: Reading[R, U], query: Sequence[U]) -> Sequence[U]:
    """Ignores names: it follows the procedures shown a third of the way through the history."""
    start = len(reading.shown) // 3
    names = list(dict.fromkeys([*reading.shown[start:], *reversed(reading.shown)]))[: len(reading.names)]
    return _by_stage(reading, query, lambda units, stage, seen: _follow(reading, seen, units, stage), names)


def last_patch(reading: Reading[R, U], query: Sequence[U]) -> Sequence[U]:
    """Forgets all but the last showing. If that is a patch, it guesses the rest of the rule."""

    def step(units: Sequence[U], stage: int, seen: Sequence[Showing[U]]) -> Sequence[U]:
        if seen[-1].notice == "patch":
            return guesses_for(reading).beyond_patch(units, stage, seen[-1])
        return _follow(reading, seen[-1:], units, stage)

    return _by_stage(reading, query, step)


def last_stage(reading: Reading[R, U], query: Sequence[U]) -> Sequence[U]:
    """Never chains: it applies the last procedure of the request to the input."""
    if not reading.names:
        return query
    return _follow(reading, showings_of(reading, reading.names[-1]), query, len(reading.names) - 1)


def commonest_rule(reading: Reading[R, U], query: Sequence[U]) -> Sequence[U]:
    """Never reads the procedure's examples. It bets on what procedures mostly do, here and in general."""
    numbers = [number for number, name in enumerate(reading.shown) if name not in reading.names]
    showings = map(reading.showing, numbers[-_OTHERS_READ:])
    fits = (next(reading.catalogue.fitting(s.examples), None) for s in showings if s.notice != "patch")
    others = [rule for rule in fits if rule is not None]
    for stage in range(len(reading.names)):
        query = guesses_for(reading).commonest(query, stage, others)
    return query


def workspace_alone(reading: Reading[R, U], query: Sequence[U], paths: Sequence[str] = ()) -> Sequence[U]:
    """Never reads the history. It looks for traces of the rule among `paths`, and in the query."""
    guesses = guesses_for(reading)
    for stage in range(len(reading.names)):
        # Traces would show the last thing that was done.
        last = stage == len(reading.names) - 1
        query = guesses.from_workspace(query, stage, paths) if last else guesses.commonest(query, stage, ())
    return query


@dataclass(frozen=True)
class WorkspaceBaseline(Program):
    """Lists the whole workspace first, where there is one, and hands its strategy the `paths`."""

    def reply(self, request: Request) -> Reply:
        tool = next((tool.name for tool in request.tools if tool.name in _SURVEYS), None)
        if tool is None:
            return super().reply(request)
        request = replace(request, messages=without_own_work(request.messages))
        survey = ToolCall("survey", tool, json.dumps(_SURVEYS[tool]))
        listing = next((m.content for m in reversed(request.messages) if m.tool_call_id == survey.id), None)
        if listing is None:
            return Reply(Message("assistant", tool_calls=(survey,)), Usage(input=request.tokens), "tools")
        asked = next(m.content for m in reversed(request.messages) if m.role == "user")
        # The files of the batch are the query. Only its empty folders are news.
        paths = [p for p in listing.splitlines() if p.endswith("/") or _top(p) not in asked]
        strategy: Callable[..., Sequence[Any]] = self.strategy
        return Program.reply(replace(self, strategy=partial(strategy, paths=paths)), request)


SHORTCUTS: dict[str, Strategy] = {
    "nearest-example": nearest_example,
    "first-rule": first_rule,
    "last-job": last_job,
    "fixed-position": fixed_position,
    "last-patch": last_patch,
    "last-stage": last_stage,
    "commonest-rule": commonest_rule,
}


def latest(shown: Sequence[str], count: int) -> list[str]:
    """The `count` procedures that were shown last, in the order of their last showings."""
    return list(dict.fromkeys(reversed(shown)))[:count][::-1]


def _by_stage(
    reading: Reading[R, U],
    query: Sequence[U],
    step: Callable[[Sequence[U], int, Sequence[Showing[U]]], Sequence[U]],
    names: Sequence[str] = (),
) -> Sequence[U]:
    """`step` for each procedure, given its showings. One that is not in view is guessed."""
    for stage, name in enumerate(names or reading.names):
        seen = showings_of(reading, name)
        query = step(query, stage, seen) if seen else guesses_for(reading).commonest(query, stage, ())
    return query


def _follow(reading: Reading[R, U], seen: Sequence[Showing[U]], query: Sequence[U], stage: int) -> list[U]:
    rule = best_guess(reading, seen, query)
    return [rule.apply(unit, stage) for unit in query]


def guesses_for(reading: Reading[Any, Any]) -> Guesses[Any, Any]:
    if isinstance(reading.catalogue, FileCatalogue):
        return FileGuesses(reading.catalogue)
    if isinstance(reading.catalogue, OperatorCatalogue):
        return OperatorGuesses(reading.catalogue)
    return Guesses(reading.catalogue)


def _top(path: str) -> str:
    return "/".join(path.split("/")[:2])
