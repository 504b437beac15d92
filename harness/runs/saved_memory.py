"""A memory, saved as the replies that built it. Every query of its history builds it again from those.

A reply is reused only for the same prompt, so nothing of one query can reach another. It counts in the
result of the query that paid for it, and so counts once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from rulekeep.agents.model import Overflow, Reply, Request, Usage
from rulekeep.runs.checkpoint import RequestKeys, read_answer, take_answer, untested_fields
from rulekeep.store.checkpoints import Checkpoints, Entry
from rulekeep.store.manifest import AttemptId


class SavedMemory:
    """One attempt's view of it. The runner lets one attempt at a time go on, until it is built."""

    def __init__(self, files: Checkpoints, attempt: AttemptId) -> None:
        self._files, self._attempt, self._keys = files, attempt, RequestKeys()
        self._entry: Entry = {}
        self._answered = self.free = False
        self.untested: Reply | None = None
        self.reused = self.shared = 0
        """How many replies this query had paid for before, and how many another query had."""

    def reply(self, model: str, request: Request, ask: Callable[[], Reply]) -> Reply:
        # The output limit grows with the work that a query asks for, and is no part of the prompt.
        key = self._keys.of(model, replace(request, max_output=0))
        self._entry = {"request": key, "query": self._attempt.query}
        self._answered, self.free, self.untested = False, False, None
        stored = self._stored.get(key, {})
        answer = read_answer(stored)
        if isinstance(answer, Reply) and stored.get("untested"):
            self.untested, answer = answer, None
        if answer is None:
            answer = take_answer(ask, entry := dict(self._entry))
            self._files.add_to_memory(self._attempt, entry)
        elif self._owns(stored):
            self.reused += 1
        else:
            self.shared, self.free = self.shared + 1, True
            answer = replace(answer, usage=Usage()) if isinstance(answer, Reply) else Overflow(str(answer))
        self._answered = True
        if isinstance(answer, Overflow):
            raise answer
        return answer

    def keep_untested(self, reply: Reply) -> None:
        if reply is not self.untested:
            self.untested = reply
            self._files.add_to_memory(self._attempt, self._entry | untested_fields(reply))

    def withdraw_last(self) -> None:
        """After a crash. If that reply was the cause, it would crash every later attempt too."""
        if self._answered and not self.free:
            self._files.add_to_memory(self._attempt, self._entry)

    @cached_property
    def _stored(self) -> dict[object, Entry]:
        entries = self._files.read_memory(self._attempt)
        # Two queries may send one prompt of `recall` at once. Each must get its own reply again.
        own = {one.get("request"): one for one in entries if self._owns(one)}
        whole = [one for one in own.values() if read_answer(one) and not one.get("untested")]
        return {one.get("request"): one for one in (*entries, *whole)}

    def _owns(self, entry: Entry) -> bool:
        return entry.get("query") == self._attempt.query
