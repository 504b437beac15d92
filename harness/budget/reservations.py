"""How much room in a budget an attempt needs before it starts, so that what is started can be finished."""

from collections import Counter
from typing import NamedTuple

from rulekeep.budget.gate import Claim, Use
from rulekeep.budget.ledger import Spend
from rulekeep.runs.plan import Workloads
from rulekeep.store.manifest import AttemptId


class Reservation(NamedTuple):
    ample: Claim = Claim()
    """Enough to start beside other attempts."""
    least: Spend = Spend()
    """Enough to be worth starting alone."""


class Reservations:
    """Estimates, corrected by what attempts have needed. Their turns differ tenfold, even on one model."""

    def __init__(self, workloads: Workloads) -> None:
        self._workloads = workloads
        self._seen: dict[tuple[str, str, str], tuple[Spend, Spend]] = {}
        """By arm and cell: the most that an attempt has needed, and would have at its turn limit."""
        self._shares: dict[tuple[str, str], tuple[float, float]] = {}
        """By arm: the same two, as multiples of the estimate."""
        self._finished: Counter[tuple[str, str]] = Counter()

    def of(self, attempt: AttemptId) -> Reservation:
        load, agent = self._workloads[attempt.arm], (attempt.model, attempt.scaffold)
        least = load.needed()
        if attempt.arm in self._seen:
            least, ceiling = self._seen[attempt.arm]
            most = least
        elif load.turn_limit == 1:
            most = ceiling = least
        elif agent in self._shares:
            most, ceiling = map(least.times, self._shares[agent])
        else:
            most = ceiling = least.at_least(load.high())
        # The more attempts have ended, the less likely it is that the next outlasts them all.
        doubt = ceiling.minus(most).times(1 / max(1, self._finished[agent]))
        return Reservation(Claim(most.plus(doubt), ceiling), least)

    def learn(self, attempt: AttemptId, use: Use, turns: int) -> None:
        load, agent = self._workloads[attempt.arm], (attempt.model, attempt.scaffold)
        limit = load.turn_limit
        most, ceiling = self._seen.get(attempt.arm, (Spend(), Spend()))
        most = most.at_least(use.peak)
        ceiling = ceiling.at_least(use.peak.plus(use.last.times(max(0, limit - turns))))
        self._seen[attempt.arm] = most, ceiling
        if limit > 1:
            self._finished[agent] += 1
            low, high = self._shares.get(agent, (1, 1))
            self._shares[agent] = (
                max(low, _share(most, load.needed())),
                max(high, _share(ceiling, load.needed())),
            )


def _share(actual: Spend, guess: Spend) -> float:
    return max((one / other for one, other in zip(actual, guess, strict=True) if other), default=1)
