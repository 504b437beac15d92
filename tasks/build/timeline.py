"""Where each piece of a conversation lies, and the stretch of it that belongs to each request."""

from collections.abc import Sequence
from itertools import accumulate

from rulekeep.tasks.build.layout import Piece
from rulekeep.tasks.episode import Events
from rulekeep.tasks.messages import Message


class Timeline:
    """`pieces` open with the prefix, and end with the last request. Requests are numbered from 0."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.starts = [0, *accumulate(len(piece.block.messages) for piece in pieces)]
        """For each piece, the messages before it."""
        self.offsets = [0, *accumulate(piece.tokens for piece in pieces)]
        """The same in tokens."""
        self._requests = [at for at, piece in enumerate(pieces) if piece.asks]
        self._ends = [1, *(self.starts[at + 1] for at in self._requests)]
        self._messages = tuple(message for piece in pieces for message in piece.block.messages)
        self._events = [
            (start + place, event)
            for start, piece in zip(self.starts, pieces, strict=False)
            for place, event in piece.block.events
        ]

    def messages(self, number: int) -> tuple[Message, ...]:
        """The prefix, the history since the request before, and the request."""
        return self._messages[:1] + self._messages[self._ends[number] : self._ends[number + 1]]

    def scripted(self, number: int) -> tuple[Message, ...]:
        return self._messages[: self._ends[number + 1]]

    def events(self, number: int) -> Events:
        """Those that follow a request open the next stretch."""
        start, end = self._ends[number : number + 2]
        return tuple((at - start + 1, event) for at, event in self._events if start <= at < end)

    def tokens(self, number: int) -> int:
        """From the start of the conversation to the end of the request."""
        return self.offsets[self._requests[number] + 1]

    def distance(self, number: int, offset: int) -> int:
        """From there to the start of the request."""
        return self.offsets[self._requests[number]] - offset
