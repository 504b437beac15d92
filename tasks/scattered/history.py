"""Writes one history from a script: each turn when it is due, and distractors between them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from typing import Generic

from rulekeep.tasks.build.layout import Filler, Piece
from rulekeep.tasks.domain import Block, Writer
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.scattered.procedures import Rename, Turn, Withdraw, Work
from rulekeep.tasks.scattered.recorder import Recorder
from rulekeep.tasks.scattered.script import Script
from rulekeep.tasks.seeds import stream


class Draft(Generic[R, U]):
    """Names and tickets follow from all that came before, so a history is written once, in order."""

    def __init__(
        self, script: Script[R, U], writer: Writer[U], measure: Callable[[Block], int], hide: int = 0
    ) -> None:
        """The jobs of the first `hide` procedures are left out."""
        self._script, self._measure, self._hide = script, measure, hide
        self.recorder = Recorder(writer, script.first_names, script.final_names)
        self._busy = enumerate(script.busy_turns())
        self._number, self._next = next(self._busy)
        self._closing = False
        self.pieces: list[Piece] = []
        self.tokens = 0

    def write_due(self, place: int) -> int:
        """Writes what the script has at that place, and returns its tokens."""
        before, turn = self.tokens, self._script.due[place].turn
        rng = stream(self._script.cast.plot.label, "due", place)
        if isinstance(turn, int):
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
        while self._closing and _about_a_mistake(self._next):
            self._number, self._next = next(self._busy)
        block = self.recorder.write(self._next, Random(f"{self._script.cast.plot.label} {self._number}"))

        def keep() -> None:
            assert block.keep
            block.keep()
            self._number, self._next = next(self._busy)

        return replace(block, keep=keep)

    def fill(self, filler: Filler, until: int, exact: bool) -> None:
        self._add(filler.fill(until - self.tokens, exact))

    def _close(self, rng: Random) -> None:
        """The prompt says that every wrong job is withdrawn, so none is left open or begun near the end."""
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


def _about_a_mistake(turn: Turn) -> bool:
    return isinstance(turn, Withdraw) or (isinstance(turn, Work) and turn.wrong is not None)


def starts(ends: Sequence[float], sizes: Sequence[int], room: int) -> list[int]:
    """The latest at which each turn can start, for it and all after it to end when due, and within `room`."""
    latest = [room]
    for end, size in zip(reversed(ends), reversed(sizes), strict=True):
        latest.append(min(round(end), latest[-1]) - size)
    return latest[:0:-1]
