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
from rulekeep.budget.ledger import Spend, enter_in_ledger, spent_in, total

NO_LIMIT = Spend(sys.maxsize, math.inf)


class Withheld(Exception):
    """A call was not made. Its attempt leaves no result, and remains to be done."""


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


@dataclass
class _Account:
    expected: Spend
    spent: Spend = field(default_factory=Spend)
    peak: Spend = field(default_factory=Spend)
    """The most room in the budget that the attempt has needed at any moment."""
    calls: list[ModelCall] = field(default_factory=list)

    @property
    def in_flight(self) -> Spend:
        return total([call.worst for call in self.calls])


@dataclass
class _Pace:
    """Additive increase and multiplicative decrease, as in TCP."""

    allowed: float
    active: int = 0
    stale: int = 0
    """Calls sent before the last decrease. Their refusals are old news."""


class BudgetGate:
    """An attempt is admitted if it is expected to finish, and a call if it cannot overspend."""

    def __init__(self, folder: Path, concurrency: int, limit: Spend = NO_LIMIT) -> None:
        self._folder = folder
        self._concurrency = concurrency
        self._limit = limit
        self._spent = spent_in(folder)
        self._accounts: dict[int, _Account] = {}
        self._paces: dict[str, _Pace] = defaultdict(lambda: _Pace(concurrency))
        self._changed = threading.Condition()

    def spent(self) -> Spend:
        return self._spent

    def admit(self, attempt: int, expected: Spend) -> bool:
        with self._changed:
            held = [a.expected.minus(a.spent).at_least(a.in_flight) for a in self._accounts.values()]
            if any(expected) and not total([self._spent, expected, *held]).within(self._limit):
                return False
            self._accounts[attempt] = _Account(expected)
            return True

    def enter(self, attempt: int, call: ModelCall) -> None:
        """Wait for the call's turn, or raise `OverBudget` or `Unrecorded`."""
        with self._changed:
            pace = self._paces[call.model]
            while True:
                if attempt not in self._accounts or not self._spent.plus(call.worst).within(self._limit):
                    raise OverBudget
                in_flight = [account.in_flight for account in self._accounts.values()]
                affordable = total([self._spent, call.worst, *in_flight]).within(self._limit)
                if affordable and pace.active < int(pace.allowed):
                    break
                self._changed.wait()
            try:
                enter_in_ledger(self._folder, call.model, call.worst)
            except OSError as error:
                raise Unrecorded(error.strerror) from error
            account = self._accounts[attempt]
            account.calls.append(call)
            account.peak = account.peak.at_least(account.spent.plus(account.in_flight))
            pace.active += 1

    def leave(self, attempt: int, call: ModelCall, actual: Spend) -> None:
        with self._changed:
            if attempt in self._accounts:
                self._settle(self._accounts[attempt], call, actual)

    def adjust(self, model: str, amount: Spend) -> None:
        """Correct the spend once a batch shows what its calls, counted at their worst, really cost."""
        with self._changed:
            self._spent = self._spent.plus(amount)
            self._correct(model, amount)

    def throttled(self, model: str) -> None:
        with self._changed:
            pace = self._paces[model]
            if not pace.stale:
                pace.allowed = max(1, min(pace.allowed, pace.active) / 2)
                pace.stale = pace.active

    def release(self, attempt: int) -> Spend:
        """Close an attempt's account, and return the room it needed. A lost call counts at its worst."""
        with self._changed:
            account = self._accounts.pop(attempt)
            for call in list(account.calls):
                self._settle(account, call, call.worst)
            self._changed.notify_all()
            return account.peak

    def _correct(self, model: str, amount: Spend) -> None:
        # A reply that is paid for must not fail here. Without its correction, a call counts at its worst.
        with suppress(OSError):
            enter_in_ledger(self._folder, model, amount)

    def _settle(self, account: _Account, call: ModelCall, actual: Spend) -> None:
        account.calls.remove(call)
        account.spent = account.spent.plus(actual)
        self._spent = self._spent.plus(actual)
        self._correct(call.model, actual.minus(call.worst))
        pace = self._paces[call.model]
        pace.active -= 1
        if pace.stale:
            pace.stale -= 1
        else:
            pace.allowed = min(self._concurrency, pace.allowed + 1 / pace.allowed)
        self._changed.notify_all()
