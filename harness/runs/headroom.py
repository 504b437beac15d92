"""How much room in a budget an attempt needs before it starts. One that runs out midway is money lost."""

from typing import NamedTuple

from rulekeep.runs.ledger import Spend
from rulekeep.runs.manifest import Job
from rulekeep.runs.plan import Workloads


class Room(NamedTuple):
    ample: Spend
    """Enough to start beside other attempts."""
    least: Spend
    """Enough to be worth starting alone."""


class Headroom:
    """Estimates, corrected by what attempts have needed. Models differ tenfold in their turns."""

    def __init__(self, workloads: Workloads) -> None:
        self._workloads = workloads
        self._most: dict[tuple[str, str, str], Spend] = {}
        self._overrun: dict[tuple[str, str], float] = {}

    def room_for(self, job: Job) -> Room:
        if most := self._most.get(job.arm):
            return Room(most, most)
        load = self._workloads[job.arm]
        least = load.needed()
        if load.shape.max_turns == 1:
            return Room(least, least)
        overrun = self._overrun.get((job.model, job.scaffold))
        return Room(least.at_least(load.high()) if overrun is None else least.times(overrun), least)

    def learn(self, job: Job, needed: Spend) -> None:
        self._most[job.arm] = needed.at_least(self._most.get(job.arm, needed))
        load, agent = self._workloads[job.arm], (job.model, job.scaffold)
        if load.shape.max_turns > 1:
            shares = [actual / guess for actual, guess in zip(needed, load.needed(), strict=True) if guess]
            self._overrun[agent] = max(self._overrun.get(agent, 1), *shares)
