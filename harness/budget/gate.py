"""The gate that every model call of a run passes: it keeps the budget, and backs off under rate limits."""

import math
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rulekeep.agents.model import Request
from rulekeep.budget.ledger import NOTHING, Spend, enter_in_ledger, spent_in, total
from rulekeep.budget.outages import Health, Outage

NO_LIMIT = Spend(sys.maxsize, math.inf)


class Withheld(Exception):
    """A call was not made. Its attempt leaves no result, and a resume goes on from its checkpoint."""


class OverBudget(Withheld):
    """The budget cannot cover the call, or the run was abandoned."""


class Unrecorded(Withheld):
    """The ledger cannot be written, so neither could the result of the call."""


@dataclass
class Postponed(Withheld):
    """The call is to go in a batch. Until that is collected, it counts at its worst."""

    request: Request
    worst: Spend = Spend()  # noqa: RUF009 (a tuple)


class ModelCall(NamedTuple):
    model: str
    worst: Spend
    """The most that it can cost: no cache hit, and output to the limit."""


class Claim(NamedTuple):
    """The room in the budget that is kept for an attempt."""

    expected: Spend = Spend()
    ceiling: Spend = Spend()
    """Takes the place of `expected` once the attempt has outgrown that."""


class Use(NamedTuple):
    peak: Spend = Spend()
    """The most room in the budget that an attempt has needed at any moment."""
    last: Spend = Spend()
    """What its last call cost."""


@dataclass
class _Account:
    claim: Claim
    spent: Spend = field(default_factory=Spend)
    use: Use = field(default_factory=Use)
    calls: list[ModelCall] = field(default_factory=list)

    @property
    def in_flight(self) -> Spend:
        return total([call.worst for call in self.calls])

    @property
    def held(self) -> Spend:
        """What it may yet spend."""
        expected, ceiling = self.claim
        claimed = expected if self.use.peak.within(expected) else ceiling.at_least(self.use.peak.times(1.25))
        return claimed.minus(self.spent).at_least(self.in_flight)


@dataclass
class _Pace:
    """Additive increase and multiplicative decrease, as in TCP."""

    allowed: float
    active: int = 0
    stale: int = 0
    """Calls sent before the last decrease. Their refusals are old news."""


class BudgetGate:
    """An attempt is admitted if it is expected to finish, and a call if it cannot overspend.

    When the budget runs short, later attempts wait, so that what is left finishes the earlier ones.
    """

    def __init__(self, folder: Path, concurrency: int, limit: Spend = NO_LIMIT) -> None:
        self._folder = folder
        self._concurrency = concurrency
        self._limit = limit
        self._spent = spent_in(folder)
        self._accounts: dict[int, _Account] = {}
        self._begun: dict[int, _Account] = {}
        """In the order of their first calls. One that still waits for a worker must hold nobody up."""
        self._paces: dict[str, _Pace] = defaultdict(lambda: _Pace(concurrency))
        self._health: dict[str, Health] = defaultdict(Health)
        self._changed = threading.Condition()

    def spent(self) -> Spend:
        return self._spent

    def admit(self, attempt: int, claim: Claim) -> bool:
        with self._changed:
            held = [account.held for account in self._accounts.values()]
            if any(claim.expected) and not total([self._spent, claim.expected, *held]).within(self._limit):
                return False
            self._accounts[attempt] = _Account(claim)
            return True

    def enter(self, attempt: int, call: ModelCall) -> int:
        """Wait for the turn of one try at a call, or raise `OverBudget` or `Unrecorded`.

        Returns how many calls the model has answered.
        """
        with self._changed:
            pace = self._paces[call.model]
            while True:
                if attempt not in self._accounts or not self._spent.plus(call.worst).within(self._limit):
                    raise OverBudget
                account = self._begun.setdefault(attempt, self._accounts[attempt])
                if pace.active < int(pace.allowed) and self._affords(attempt, call):
                    break
                self._changed.wait()
            try:
                enter_in_ledger(self._folder, call.model, call.worst, call.worst)
            except OSError as error:
                raise Unrecorded(error.strerror) from error
            account.calls.append(call)
            peak = account.use.peak.at_least(account.spent.plus(account.in_flight))
            account.use = account.use._replace(peak=peak)
            pace.active += 1
            return self._health[call.model].answers

    def leave(self, attempt: int, call: ModelCall, actual: Spend, estimated: Spend = NOTHING) -> None:
        """End a try. `estimated` is the part of `actual` that the host did not report."""
        with self._changed:
            if attempt in self._accounts:
                self._settle(self._accounts[attempt], call, actual, estimated)

    def answered(self, attempt: int, model: str) -> None:
        with self._changed:
            self._health[model].answered()
            self._health[model].waiting.discard(attempt)
            pace = self._paces[model]
            if not pace.stale:
                pace.allowed = min(self._concurrency, pace.allowed + 1 / pace.allowed)
                self._changed.notify_all()

    def failed(self, attempt: int, model: str, cause: str) -> tuple[int, float]:
        """A try got no answer. Returns how many calls the model has answered, and for how long none."""
        with self._changed:
            health = self._health[model]
            health.waiting.add(attempt)
            return health.answers, health.failed(cause)

    def outages(self) -> dict[str, Outage]:
        with self._changed:
            return {model: outage for model, health in self._health.items() if (outage := health.outage())}

    def adjust(self, model: str, amount: Spend, estimated: Spend = NOTHING) -> None:
        """Correct the spend for calls that have ended, such as those of a batch, counted at their worst."""
        with self._changed:
            self._count(model, amount, amount, estimated)

    def throttled(self, model: str) -> None:
        with self._changed:
            pace = self._paces[model]
            if not pace.stale:
                pace.allowed = max(1, min(pace.allowed, pace.active) / 2)
                pace.stale = pace.active

    def release(self, attempt: int) -> Use:
        """Close an attempt's account. A lost call counts at its worst."""
        with self._changed:
            account = self._accounts.pop(attempt)
            self._begun.pop(attempt, None)
            for health in self._health.values():
                health.waiting.discard(attempt)
            for call in list(account.calls):
                self._settle(account, call, call.worst, call.worst)
            self._changed.notify_all()
            return account.use

    def _affords(self, attempt: int, call: ModelCall) -> bool:
        """Beside the calls in flight, and all that earlier attempts may yet spend."""
        if self._limit == NO_LIMIT:
            return True
        place = [*self._begun].index(attempt)
        others = [one.held if n < place else one.in_flight for n, one in enumerate(self._begun.values())]
        return total([self._spent, call.worst, *others]).within(self._limit)

    def _settle(self, account: _Account, call: ModelCall, actual: Spend, estimated: Spend) -> None:
        account.calls.remove(call)
        account.spent, account.use = account.spent.plus(actual), account.use._replace(last=actual)
        pace = self._paces[call.model]
        pace.active, pace.stale = pace.active - 1, max(0, pace.stale - 1)
        self._count(call.model, actual, actual.minus(call.worst), estimated.minus(call.worst))

    def _count(self, model: str, amount: Spend, correction: Spend, estimated: Spend) -> None:
        self._spent = self._spent.plus(amount)
        # A reply that is paid for must not fail here. Without its correction, a call counts at its worst.
        with suppress(OSError):
            enter_in_ledger(self._folder, model, correction, estimated)
        self._changed.notify_all()
