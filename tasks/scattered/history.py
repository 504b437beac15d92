"""Writes one history from a script: each turn when it is due, and distractors between them."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from random import Random
from typing import Generic, NamedTuple

from rulekeep.tasks.build.layout import Filler, Piece
from rulekeep.tasks.domain import Block, Writer
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.scattered.procedures import Rename, Turn, Withdraw, Work
from rulekeep.tasks.scattered.recorder import Recorder
from rulekeep.tasks.scattered.script import Script
from rulekeep.tasks.seeds import stream


class Pause(NamedTuple, Generic[U]):
    """How a draft stood at a request."""

    pieces: int
    writer: Writer[U]
    recorder: Recorder[U]


class Draft(Generic[R, U]):
    """Names and tickets follow from all that came before, so a history is written once, in order."""

    def __init__(
        self,
        script: Script[R, U],
        writer: Writer[U],
        measure: Callable[[Block], int],
        requests: Sequence[Piece],
        hide: int = 0,
    ) -> None:
        """The jobs of the first `hide` procedures are left out."""
        self._script, self._writer, self._measure = script, writer, measure
        self._requests, self._hide = requests, hide
        self.recorder = Recorder(writer, script.first_names, script.final_names[0])
        self._pauses: list[Pause[U]] = []
        self._busy = enumerate(script.busy_turns())
        self._number, self._next = next(self._busy)
        self._closing = False
        self.pieces: list[Piece] = []
        self.tokens = 0

    @property
    def pauses(self) -> list[Pause[U]]:
        """One for each request so far, and one for the present."""
        return [*self._pauses, Pause(len(self.pieces), self._writer, self.recorder)]

    def write_due(self, place: int) -> int:
        """Writes what the script has at that place, and returns its tokens."""
        before, turn = self.tokens, self._script.due[place].turn
        rng = stream(self._script.cast.plot.label, "due", place)
        if turn is None:
            number, self._closing = len(self._pauses), False
            stood = self.recorder.go_on(self._script.final_names[number + 1])
            self._pauses.append(Pause(len(self.pieces), copy(self._writer), stood))
            self._add([self._requests[number]])
        elif isinstance(turn, int):
            if turn == self._number:
                self._keep(self.busy_block())
        elif isinstance(turn, Rename):
            if turn.final:
                self._close(rng)
                if self.recorder.has_final_name(turn.procedure):
                    self._keep(self.recorder.write(Rename(turn.procedure), rng))
            self._keep(self.recorder.write(turn, rng))
        elif turn.procedure >= self._hide:
            self._keep(self.recorder.write(turn, rng))
        return self.tokens - before

    def busy_block(self) -> Block:
        """The busy procedures' next turn, which is the same until it is kept."""
        while self._passed_over(self._next):
            self._number, self._next = next(self._busy)
        block = self.recorder.write(self._next, Random(f"{self._script.cast.plot.label} {self._number}"))

        def keep() -> None:
            assert block.keep
            block.keep()
            self._number, self._next = next(self._busy)

        return replace(block, keep=keep)

    def fill(self, filler: Filler, until: int, exact: bool) -> None:
        self._add(filler.fill(until - self.tokens, exact))

    def _passed_over(self, turn: Turn) -> bool:
        if isinstance(turn, Withdraw):
            return turn.procedure not in self.recorder.wrong
        return self._closing and isinstance(turn, Work) and turn.wrong is not None

    def _close(self, rng: Random) -> None:
        """The prompt says that every wrong job is withdrawn, so none is left open or begun near a request."""
        self._closing = True
        for procedure in list(self.recorder.wrong):
            self._keep(self.recorder.write(Withdraw(procedure), rng))

    def _keep(self, block: Block) -> None:
        assert block.keep
        block.keep()
        self._add([Piece(Block(block.messages, block.events), self._measure(block))])

    def _add(self, pieces: Sequence[Piece]) -> None:
        self.pieces += pieces
        self.tokens += sum(piece.tokens for piece in pieces)


def starts(ends: Sequence[float], sizes: Sequence[int], room: int) -> list[int]:
    """The latest at which each turn can start, for it and all after it to end when due, and within `room`."""
    latest = [room]
    for end, size in zip(reversed(ends), reversed(sizes), strict=True):
        latest.append(min(round(end), latest[-1]) - size)
    return latest[:0:-1]
