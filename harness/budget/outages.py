"""Whether a model's host is down: its calls fail, and none is answered."""

from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

_FAILURES_TO_TELL = 3


class Outage(NamedTuple):
    seconds: float
    cause: str
    waiting: frozenset[int]
    """The accounts of the attempts that are between two tries."""


@dataclass
class Health:
    answers: int = 0
    """How many calls the host has answered since the run was started or resumed."""
    failures: int = 0
    """Since the last of those."""
    since: float = 0
    cause: str = ""
    waiting: set[int] = field(default_factory=set)

    def answered(self) -> None:
        self.answers, self.failures = self.answers + 1, 0

    def failed(self, cause: str) -> float:
        """Returns the seconds for which it has been down."""
        self.since = self.since if self.failures else monotonic()
        self.failures, self.cause = self.failures + 1, cause
        return monotonic() - self.since

    def outage(self) -> Outage | None:
        if self.failures < _FAILURES_TO_TELL or not self.waiting:
            return None
        return Outage(monotonic() - self.since, self.cause, frozenset(self.waiting))
