"""The turns that a history must hold at any length, each with the share of the length at which it is due.

In a live episode each request has a stretch of its own, and the shares are of that.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Generic, NamedTuple

from rulekeep.tasks.build.names import fresh_name
from rulekeep.tasks.build.plot import Plot
from rulekeep.tasks.build.procedures import Version
from rulekeep.tasks.dials import PROCEDURES
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.scattered.procedures import Cast, Rename, Turn, Work
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.spec import Spec

LAST_JOB = (0.6, 0.85)
"""Between these shares of the length lies a steady procedure's last job."""
_FINAL_NAMES = 0.95
"""From here on the steady procedures take their final names."""


class Due(NamedTuple):
    share: float
    turn: Turn | int | None
    """A number stands for the busy procedures' turn of that number, unless that has come already. None
    stands for a request, other than the last."""
    stretch: int = 0


@dataclass(frozen=True)
class Script(Generic[R, U]):
    cast: Cast[R, U]
    steady: Sequence[Version[R, U]]
    first_names: Sequence[str]
    final_names: Sequence[Sequence[str]]
    """Of the steady procedures, at each request."""
    due: Sequence[Due]
    anchor: int
    """The place in `due` of the last hidden job."""

    def asked(self, number: int) -> dict[int, Version[R, U]]:
        """The procedures that a request asks for, each in the version that is then in force."""
        return {
            procedure: self.steady[procedure].lineage()[self.cast.shown(procedure, number) - 1]
            for procedure in self.cast.asked(number)
        }

    def busy_turns(self) -> Iterator[Turn]:
        return _busy_turns(self.cast, self.steady, len(self.first_names))


def draw_script(plots: Sequence[Plot[R, U]], spec: Spec, last_job: float) -> Script[R, U]:
    size, cast = PROCEDURES.of(spec), Cast(plots, spec)
    rng, hidden = stream(cast.plot.label, "scattered", size), len(cast.hidden)
    steady, taken = cast.steady(size // 2, rng), set(cast.plot.cues.shown)
    names = [*cast.plot.cues.shown[:hidden], *(fresh_name(rng, taken) for _ in range(size - hidden))]
    first_names, done = rng.sample(names, size), 0
    turns = _least_turns(_busy_turns(cast, steady, size), size - len(steady))
    least: list[int] = []
    due: list[Due] = []
    for number in range(len(plots)):
        stretch = _steady_turns(cast, steady, number, last_job, rng)
        versions = max(len(cast.in_force(n, last, number + 1)) for n, last in enumerate(steady))
        least += islice(turns, versions - len(least))
        stretch += _spread(range(done, done := least[-1]), 0, _FINAL_NAMES, rng)
        stretch.sort(key=lambda each: each.share)
        due += [each._replace(stretch=number) for each in (*stretch, Due(1, None))]
    jobs = (n for n, each in enumerate(due) if isinstance(each.turn, Work) and each.turn.procedure < hidden)
    final_names = [each[: len(steady)] for each in _final_names(cast, names, rng)]
    return Script(cast, steady, first_names, final_names, due[:-1], max(jobs))


def _steady_turns(
    cast: Cast[R, U], steady: Sequence[Version[R, U]], number: int, last_job: float, rng: Random
) -> list[Due]:
    """Those of the stretch before one request."""
    due, ends_last = list[Due](), rng.randrange(len(cast.hidden))
    for procedure, last in enumerate(steady):
        versions = last.lineage()[cast.shown(procedure, number - 1) : cast.shown(procedure, number)]
        head, tail = cast.steady_turns(procedure, versions, rng)
        end = 0.0
        if head:
            end = rng.uniform(*LAST_JOB)
            if procedure < len(cast.hidden):
                end = last_job * (1 if procedure == ends_last else end / LAST_JOB[1])
            due += [*_spread(head[:-1], 0, end * (1 - 1 / len(head)), rng), Due(end, head[-1])]
        due += _spread(tail, end, _FINAL_NAMES, rng)
        due.append(Due(rng.uniform(_FINAL_NAMES, 1), Rename(procedure, final=True)))
    return due


def _final_names(cast: Cast[R, U], names: Sequence[str], rng: Random) -> Iterator[Sequence[str]]:
    """A request uses the names that have gone unasked longest, so that a search finds no recent feedback."""
    yield names
    waiting, depth = list(names), cast.spec.depth
    for number in range(1, len(cast.plots)):
        waiting = waiting[depth:] + waiting[:depth]
        others, start = rng.sample(waiting[depth:], len(names) - depth), cast.asked(number).start
        yield [*others[:start], *waiting[:depth], *others[start:]]


def _busy_turns(cast: Cast[R, U], steady: Sequence[Version[R, U]], size: int) -> Iterator[Turn]:
    return cast.busy_turns(range(len(steady), size), steady, stream(cast.plot.label, "busy", size))


def _least_turns(turns: Iterator[Turn], busy: int) -> Iterator[int]:
    """How many it takes until each has shown one version whole, and begun the next; then two, and so on."""
    begun, whole = Counter[int](), 0
    for number, turn in enumerate(turns, 1):
        if isinstance(turn, Work) and turn.opens:
            begun[turn.procedure] += 1
            if len(begun) == busy and min(begun.values()) > whole + 1:
                whole += 1
                yield number


def _spread(turns: Sequence[Turn | int], start: float, end: float, rng: Random) -> list[Due]:
    """In order, each somewhere in its own equal stretch."""
    step = (end - start) / max(len(turns), 1)
    return [Due(start + step * (number + rng.random()), turn) for number, turn in enumerate(turns)]
