"""Work on a long history, done once for all the turns and queries that start with it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from rulekeep.tasks.messages import Message

T = TypeVar("T")

MAX_HISTORIES = 64
MAX_CHARACTERS = 32_000_000
_CHARACTERS_PER_MESSAGE = 100


class _Entry(NamedTuple, Generic[T]):
    messages: tuple[Message, ...]
    size: int
    value: T


class HistoryMemo(Generic[T]):
    """A function of messages that remembers its latest results. Unlike `lru_cache`, it bounds their size."""

    def __init__(self, function: Callable[[Sequence[Message]], T]) -> None:
        self._function = function
        self._entries: OrderedDict[tuple[int, ...], _Entry[T]] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, history: Sequence[Message]) -> T:
        messages = tuple(history)
        # A sample of identities finds the entry. Equality confirms it, at pointer speed for the same objects.
        # The opening is in the sample, since a test for a cut changes nothing else.
        key = (len(messages), *map(id, messages[:2] + messages[:: -max(1, len(messages) // 8)]))
        with self._lock:
            entry = self._entries.get(key)
            if entry is not None and entry.messages == messages:
                self._entries.move_to_end(key)
                return entry.value
        value = self._function(messages)
        size = sum([len(message.content) + _CHARACTERS_PER_MESSAGE for message in messages])
        with self._lock:
            self._entries[key] = _Entry(messages, size, value)
            while len(self._entries) > 1 and self._too_full():
                self._entries.popitem(last=False)
        return value

    def _too_full(self) -> bool:
        entries = self._entries.values()
        return len(entries) > MAX_HISTORIES or sum(entry.size for entry in entries) > MAX_CHARACTERS
