"""Writes procedures' turns into a history, giving each job a ticket and each procedure its present name."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from random import Random
from typing import Any, Generic, NamedTuple

from rulekeep.tasks.domain import Block, Writer
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import Showing, U
from rulekeep.tasks.scattered.entries import Entry, Job, Retraction, Trade
from rulekeep.tasks.scattered.procedures import LAST_TRADES, Rename, Turn, Withdraw, Work
from rulekeep.tasks.scattered.wording import REPLIES, RETRACTIONS, TICKET, TRADES


class Written(NamedTuple):
    entry: Entry
    turn: Turn
    messages: Sequence[Message]
    partner: int | None = None
    """For a trade, the other procedure."""


class Recorder(Generic[U]):
    """A block has no effect on later ones until it is kept."""

    def __init__(self, writer: Writer[U], first: Sequence[str], final: Sequence[str]) -> None:
        """`final` holds a name for each steady procedure."""
        self._writer, self._final = writer, final
        self._held = [[name] for name in first]
        self._trading = list(range(len(first)))
        self._tickets = 0
        self.wrong: dict[int, int] = {}
        """Procedure -> its wrong ticket, until that is withdrawn."""
        self.written: list[Written] = []

    @property
    def names(self) -> list[str]:
        return [held[-1] for held in self._held]

    def go_on(self, final: Sequence[str]) -> "Recorder[U]":
        """After a request, all trade again, towards new final names. Returns the record as it stood."""
        stood = copy(self)
        self._held, self.written = [list(held) for held in self._held], list(self.written)
        self._final, self._trading = final, list(range(len(self._held)))
        return stood

    def has_final_name(self, procedure: int) -> bool:
        return self._held[procedure][-1] == self._final[procedure]

    def write(self, turn: Turn, rng: Random) -> Block:
        if isinstance(turn, Work):
            return self._job(turn, rng)
        return self._trade(turn, rng) if isinstance(turn, Rename) else self._retraction(turn, rng)

    def _job(self, work: Work, rng: Random) -> Block:
        name, ticket = self._held[work.procedure][-1], self._tickets + 1
        whole: Showing[Any] = work.version.showing(name) if work.opens else Showing(name, ())
        showing = replace(whole, examples=work.examples)
        block = self._writer.showing(showing, rng)
        request, *rest = block.messages
        tag = TICKET.format(ticket) + (" " if self._writer.tools else "\n")

        def keep() -> None:
            self._tickets = ticket
            if work.wrong:
                self.wrong[work.procedure] = ticket

        messages = [request._replace(content=tag + request.content), *rest]
        return self._pending(Written(Job(ticket, showing), work, messages), keep, block)

    def _trade(self, turn: Rename, rng: Random) -> Block:
        own, names = turn.procedure, self.names
        if turn.final:
            partner = names.index(self._final[own])
        else:
            # A name that it has just had would bring its jobs a search nearer.
            others = [other for other in self._trading if other != own]
            lately = self._held[own][-LAST_TRADES - 1 :]
            partner = rng.choice([other for other in others if names[other] not in lately] or others)

        def keep() -> None:
            self._held[own].append(names[partner])
            self._held[partner].append(names[own])
            if turn.final:
                self._trading.remove(own)

        trade = Trade(*rng.sample([names[own], names[partner]], 2))
        block = self._announce(rng.choice(TRADES).format(*trade), rng)
        return self._pending(Written(trade, turn, block.messages, partner), keep, block)

    def _retraction(self, turn: Withdraw, rng: Random) -> Block:
        ticket = self.wrong[turn.procedure]
        block = self._announce(rng.choice(RETRACTIONS).format(ticket), rng)
        written = Written(Retraction(ticket), turn, block.messages)
        return self._pending(written, lambda: self.wrong.pop(turn.procedure), block)

    def _announce(self, text: str, rng: Random) -> Block:
        if self._writer.tools:
            return Block([Message("user", text), Message("assistant", rng.choice(REPLIES))])
        return self._writer.prose(text, rng)

    def _pending(self, written: Written, effect: Callable[[], object], block: Block) -> Block:
        def keep() -> None:
            effect()
            self.written.append(written)
            if block.keep:
                block.keep()

        return Block(written.messages, block.events, keep)
