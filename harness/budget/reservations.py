"""How much room in a budget an attempt needs before it starts. One that runs out midway is money lost."""

from typing import NamedTuple

from rulekeep.budget.ledger import Spend
from rulekeep.runs.plan import Workloads
from rulekeep.store.manifest import AttemptId


class Reservation(NamedTuple):
    ample: Spend = Spend()
    """Enough to start beside other attempts."""
    least: Spend = Spend()
    """Enough to be worth starting alone."""


class Reservations:
    """Estimates, corrected by what attempts have needed. Models differ tenfold in their turns."""

    def __init__(self, workloads: Workloads) -> None:
        self._workloads = workloads
        self._most: dict[tuple[str, str, str], Spend] = {}
        self._overrun: dict[tuple[str, str], float] = {}

    def of(self, attempt: AttemptId) -> Reservation:
        if most := self._most.get(attempt.arm):
            return Reservation(most, most)
        load = self._workloads[attempt.arm]
        least = load.needed()
        if load.shape.max_turns == 1:
            return Reservation(least, least)
        overrun = self._overrun.get((attempt.model, attempt.scaffold))
        return Reservation(least.at_least(load.high()) if overrun is None else least.times(overrun), least)

    def learn(self, attempt: AttemptId, needed: Spend) -> None:
        self._most[attempt.arm] = needed.at_least(self._most.get(attempt.arm, needed))
        load, agent = self._workloads[attempt.arm], (attempt.model, attempt.scaffold)
        if load.shape.max_turns > 1:
            shares = [actual / guess for actual, guess in zip(needed, load.needed(), strict=True) if guess]
            self._overrun[agent] = max(self._overrun.get(agent, 1), *shares)
