"""The three things that happen in a history of scattered evidence, and how to read them from messages."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from rulekeep.tasks.corrections import opens_job
from rulekeep.tasks.domain import Reading
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import Showing
from rulekeep.tasks.scattered.wording import CLOSING, OPENING, RETRACTIONS, TRADES, pattern


class Job(NamedTuple):
    ticket: int | None
    """None for block evidence, where each showing is whole."""
    showing: Showing[Any]


class Trade(NamedTuple):
    one: str
    other: str


class Retraction(NamedTuple):
    ticket: int


Entry: TypeAlias = Job | Trade | Retraction
Read: TypeAlias = Callable[[Sequence[Message]], Reading[Any, Any]]
"""A domain's `read`, given the tools and the families."""

_TICKET = re.compile(r"Ticket (\d+)\.\s")
_TRADE, _RETRACTION = pattern(TRADES, r"\w+"), pattern(RETRACTIONS, r"\d+")


def has_tickets(prefix: Message) -> bool:
    return OPENING in prefix.content


def read_entries(messages: Sequence[Message], read: Read) -> Iterator[tuple[Entry, range]]:
    """Each with the messages that hold it. The first is the prefix or, for a base model, the whole prompt."""
    prefix = Message("system", messages[0].content.partition(CLOSING)[0])
    marks = [
        (number, paragraph, mark)
        for number, message in enumerate(messages)
        if message.role == "user"
        for paragraph in message.content.split("\n\n")
        if (mark := _TICKET.match(paragraph) or _TRADE.match(paragraph) or _RETRACTION.match(paragraph))
    ]
    for (start, paragraph, mark), (following, *_) in pairwise([*marks, (len(messages), "", None)]):
        assert mark
        end = _end(messages, start, following)
        if announcement := read_announcement(paragraph):
            yield announcement, range(start, end)
        else:
            request = Message("user", paragraph[mark.end() :])
            # A reading takes the last request for the one to be answered, so this one is made again.
            reading = read([prefix, request, *messages[start + 1 : end], request])
            if reading.shown and (showing := reading.showing(0)).examples:
                yield Job(int(mark[1]), showing), range(start, end)


def read_announcement(text: str) -> Trade | Retraction | None:
    if not (found := _TRADE.match(text) or _RETRACTION.match(text)):
        return None
    words = [word for word in found.groups() if word]
    return Trade(*words) if found.re is _TRADE else Retraction(int(words[0]))


def _end(messages: Sequence[Message], start: int, following: int) -> int:
    """Where the work that begins at `start` ends: before the next request, or the next entry."""
    requests = (number for number in range(start + 1, following) if opens_job(messages[number]))
    return next(requests, max(following, start + 1))
