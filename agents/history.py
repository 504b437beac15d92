"""Ways to divide a history that keep each call with its result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

from rulekeep.tasks.corrections import opens_job
from rulekeep.tasks.messages import Message, transcript

Count: TypeAlias = Callable[[str], int]

EARLIER = Message("user", "[The conversation before this point is no longer in view.]")

CUT = " [cut]"

_MAX_CHARS_PER_TOKEN = 8
"""More than ordinary text needs. It spares tokenising the whole of a long text to take one end of it."""


def jobs(history: Sequence[Message]) -> list[Sequence[Message]]:
    """Each user message, with all that follows it up to the next. A correction stays with its job."""
    return _split(history, opens_job)


def exchanges(history: Sequence[Message]) -> list[Sequence[Message]]:
    """Each message, with the results of its calls."""
    return _split(history, lambda message: message.role != "tool")


def _split(history: Sequence[Message], opens: Callable[[Message], bool]) -> list[Sequence[Message]]:
    starts = [position for position, message in enumerate(history) if position == 0 or opens(message)]
    return [history[start:end] for start, end in pairwise([*starts, len(history)])]


def head(text: str, limit: int, count: Count) -> str:
    """Nearly as much of the start of a text as `limit` tokens hold, to a line or word end if one is near."""
    kept = text[: max(limit, 0) * _MAX_CHARS_PER_TOKEN]
    while kept:
        if len(kept) < len(text):
            ends = (kept.rfind(gap, len(kept) * 3 // 4) + 1 for gap in "\n ")
            kept = kept[: next(filter(None, ends), len(kept))]
        if (size := count(kept)) <= limit:
            break
        kept = kept[: len(kept) * limit // size]
    return kept


def clipped(text: str, limit: int, count: Count) -> str:
    """The text, or else as much of its start as fits, with a marker."""
    return text if count(text) <= limit else head(text, limit - count(CUT), count) + CUT


def tail(text: str, limit: int, count: Count) -> str:
    """The same from the end of a text."""
    return head(text[::-1], limit, lambda backwards: count(backwards[::-1]))[::-1]


def recent(history: Sequence[Message], limit: int, count: Count) -> Sequence[Message]:
    """The end of a history, in at most `limit` tokens. If anything is left out, `EARLIER` says so."""
    room = limit - count(transcript([EARLIER]))
    if room < 0:
        return ()
    end = len(history)
    for start in reversed(range(end)):
        if history[start].role == "tool":
            continue
        exchange = history[start:end]
        text = transcript(exchange)
        if len(text) > room * _MAX_CHARS_PER_TOKEN or (size := count(text)) > room:
            return [EARLIER, *_shortened(exchange, room, count), *history[end:]]
        room, end = room - size, start
    return history


def _shortened(exchange: Sequence[Message], limit: int, count: Count) -> list[Message]:
    """An exchange with only the end of its last message, which may be a book's worth of prose."""
    *others, last = exchange
    room = limit - count(transcript([*others, last._replace(content="[...] ")]))
    while last != EARLIER and (text := tail(last.content, room, count)):
        shortened = [*others, last._replace(content=text if text == last.content else f"[...] {text}")]
        if (excess := count(transcript(shortened)) - limit) <= 0:
            return shortened
        room -= excess
    return []


def parts(history: Sequence[Message], limit: int, count: Count) -> Iterator[str]:
    """The whole transcript, in order, in parts of at most `limit` tokens.

    A job is divided only if no part could hold it, and the same goes for an exchange within it.
    """
    return pack(_pieces(jobs(history), limit, count), limit)


def pack(pieces: Iterable[tuple[str, int]], limit: int) -> Iterator[str]:
    """Texts, each with its size, joined in order into as few as stay within `limit`."""
    part, used = "", 0
    for text, size in pieces:
        if part and used + size > limit:
            yield part
            part, used = "", 0
        part, used = part + text, used + size
    if part:
        yield part


class Packer:
    """Makes the same parts as `parts`, for a reader that is handed one job at a time."""

    def __init__(self, limit: int, count: Count, read: Callable[[str], None]) -> None:
        self._limit, self._count, self._read = limit, count, read
        self._part, self._used = "", 0

    def add(self, job: Sequence[Message]) -> None:
        for text, size in _pieces([job], self._limit, self._count):
            if self._used + size > self._limit:
                self.flush()
            self._part, self._used = self._part + text, self._used + size

    def flush(self) -> None:
        """Have the part that is begun read now."""
        part, self._part, self._used = self._part, "", 0
        if part:
            self._read(part)


def _pieces(groups: Iterable[Sequence[Message]], limit: int, count: Count) -> Iterator[tuple[str, int]]:
    for group in groups:
        text = transcript(group)
        if len(text) <= limit * _MAX_CHARS_PER_TOKEN and (size := count(text)) <= limit:
            yield text, size
        elif len(smaller := exchanges(group)) > 1:
            yield from _pieces(smaller, limit, count)
        else:
            yield from ((piece, count(piece)) for piece in pages(text, limit, count))


def pages(text: str, limit: int, count: Count) -> Iterator[str]:
    """The whole of a text, in pieces of at most `limit` tokens."""
    start, reach = 0, max(limit, 1) * _MAX_CHARS_PER_TOKEN + 1
    while start < len(text):
        page = head(text[start : start + reach], limit, count) or text[start]
        yield page
        start += len(page)
