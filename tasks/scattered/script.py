"""The turns that a history must hold at any length, each with the share of the length at which it is due."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
    turn: Turn | int
    """A number stands for the busy procedures' turn of that number, unless that has come already."""


@dataclass(frozen=True)
class Script(Generic[R, U]):
    cast: Cast[R, U]
    steady: Sequence[Version[R, U]]
    first_names: Sequence[str]
    final_names: Sequence[str]
    """Of the steady procedures."""
    due: Sequence[Due]
    anchor: int
    """The place in `due` of the last hidden job."""

    def busy_turns(self) -> Iterator[Turn]:
        return _busy_turns(self.cast, self.steady, len(self.first_names))


def draw_script(plot: Plot[R, U], spec: Spec, last_job: float) -> Script[R, U]:
    size, cast = PROCEDURES.of(spec), Cast(plot, spec)
    rng = stream(plot.label, "scattered", size)
    steady, taken = cast.steady(size // 2, rng), set(plot.cues.shown)
    names = [*plot.cues.asked, *(fresh_name(rng, taken) for _ in range(size - spec.depth))]
    first_names, ends_last = rng.sample(names, size), rng.randrange(spec.depth)
    due: list[Due] = []
    for procedure, version in enumerate(steady):
        head, tail = cast.steady_turns(procedure, version, rng)
        end = rng.uniform(*LAST_JOB)
        if procedure < spec.depth:
            end = last_job * (1 if procedure == ends_last else end / LAST_JOB[1])
        due += [*_spread(head[:-1], 0, end * (1 - 1 / len(head)), rng), Due(end, head[-1])]
        due += _spread(tail, end, _FINAL_NAMES, rng)
        due.append(Due(rng.uniform(_FINAL_NAMES, 1), Rename(procedure, final=True)))
    due += _spread(
        range(_least_turns(_busy_turns(cast, steady, size), size - len(steady))), 0, _FINAL_NAMES, rng
    )
    due.sort(key=lambda each: each.share)
    hidden = (n for n, (_, turn) in enumerate(due) if isinstance(turn, Work) and turn.procedure < spec.depth)
    return Script(cast, steady, first_names, names[: len(steady)], due, max(hidden))


def _busy_turns(cast: Cast[R, U], steady: Sequence[Version[R, U]], size: int) -> Iterator[Turn]:
    return cast.busy_turns(range(len(steady), size), steady, stream(cast.plot.label, "busy", size))


def _least_turns(turns: Iterator[Turn], busy: int) -> int:
    """How many the shortest history shows: until each has shown one version whole, and begun the next."""
    revised, number = set[int](), 0
    while len(revised) < busy:
        turn, number = next(turns), number + 1
        if isinstance(turn, Work) and turn.version.change != "first":
            revised.add(turn.procedure)
    return number


def _spread(turns: Sequence[Turn | int], start: float, end: float, rng: Random) -> list[Due]:
    """In order, each somewhere in its own equal stretch."""
    step = (end - start) / max(len(turns), 1)
    return [Due(start + step * (number + rng.random()), turn) for number, turn in enumerate(turns)]
