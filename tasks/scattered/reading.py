"""Scattered evidence, read as if each version of a procedure had been shown at once under its last name."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Generic

from rulekeep.tasks.domain import Reading, resumed
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import R, Showing, U
from rulekeep.tasks.scattered.entries import Entry, Job, Read, has_tickets, read_entries
from rulekeep.tasks.scattered.ledger import Ledger


class Gathered(Generic[R, U]):
    """A `Reading` of `entries`, which takes the request from another. They are read only when needed."""

    def __init__(self, request: Reading[R, U], entries: Iterable[Entry]) -> None:
        self._request, self._unread = request, entries
        self.catalogue, self.names = request.catalogue, request.names

    @cached_property
    def entries(self) -> list[Entry]:
        return list(self._unread)

    @cached_property
    def _showings(self) -> list[Showing[U]]:
        ledger = Ledger(self.entries)
        return [showing for name in ledger.procedures for showing in ledger.showings(name)]

    @cached_property
    def shown(self) -> list[str]:
        return [showing.name for showing in self._showings]

    def showing(self, number: int) -> Showing[U]:
        return self._showings[number]

    def respond(self, work: Callable[[Sequence[U]], Sequence[U]]) -> Message:
        pasts = [[each.examples for each in self._showings if each.name == name] for name in self.names]
        return resumed(self._request, pasts).respond(work)


def read_evidence(messages: Sequence[Message], read: Read) -> Reading[Any, Any]:
    """The messages as the domain reads them, gathered if the prefix says that they are scattered."""
    if not has_tickets(messages[0]):
        return read(messages)
    return Gathered(read(messages), (entry for entry, _ in read_entries(messages, read)))


def entries_of(reading: Reading[R, U]) -> list[Entry]:
    """Of either kind of evidence."""
    if isinstance(reading, Gathered):
        return reading.entries
    return [Job(None, reading.showing(number)) for number in range(len(reading.shown))]
