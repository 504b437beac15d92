"""A memory, saved as the replies that built it. Every query of its history builds it again from those.

A reply is reused only for the same prompt, so nothing of one query can reach another. It counts in the
result of the query that paid for it, and so counts once.
"""

from collections.abc import Callable
from dataclasses import replace

from rulekeep.agents.model import Overflow, Reply, Request, Usage
from rulekeep.runs.checkpoint import RequestKeys, read_answer, take_answer
from rulekeep.store.checkpoints import Checkpoints, Entry
from rulekeep.store.manifest import AttemptId


class SavedMemory:
    """One attempt's view of it. The runner lets one attempt at a time go on, until it is built."""

    def __init__(self, files: Checkpoints, attempt: AttemptId) -> None:
        self._files, self._attempt, self._keys = files, attempt, RequestKeys()
        self._stored: dict[object, Entry] | None = None
        self._last_paid: str | None = None
        self.reused = self.shared = 0
        """How many replies this query had paid for before, and how many another query had."""

    def reply(self, model: str, request: Request, ask: Callable[[], Reply]) -> tuple[Reply | Overflow, bool]:
        """The answer, and whether it is this query's to pay for. If not, it has no usage."""
        # The output limit grows with the work that a query asks for, and is no part of the prompt.
        key, self._last_paid = self._keys.of(model, replace(request, max_output=0)), None
        entry = self._entries().get(key, {})
        if (answer := read_answer(entry)) is None:
            entry = {"request": key, "query": self._attempt.query}
            answer = take_answer(ask, entry)
            self._files.add_to_memory(self._attempt, entry)
        elif entry.get("query") == self._attempt.query:
            self.reused += 1
        else:
            self.shared += 1
            free = replace(answer, usage=Usage()) if isinstance(answer, Reply) else Overflow(str(answer))
            return free, False
        self._last_paid = key
        return answer, True

    def withdraw_last(self) -> None:
        """After a crash. If that reply was the cause, it would crash every later attempt too."""
        if self._last_paid:
            self._files.add_to_memory(
                self._attempt, {"request": self._last_paid, "query": self._attempt.query}
            )

    def _entries(self) -> dict[object, Entry]:
        if self._stored is None:
            entries = self._files.read_memory(self._attempt)
            # Two queries may have paid for one prompt at once. Each must get its own reply again.
            own = [one for one in entries if one.get("query") == self._attempt.query]
            latest = {one.get("request"): one for one in own}
            kept = [one for one in latest.values() if read_answer(one)]
            self._stored = {one.get("request"): one for one in (*entries, *kept)}
        return self._stored
