"""The two scaffolds that keep no memory."""

from rulekeep.agents.loop import work
from rulekeep.agents.scaffold import DEFAULT_BUDGET, Budget
from rulekeep.agents.session import Session
from rulekeep.tasks.record import Record


class Full(Record):
    """The model sees the whole history."""

    def run(self, session: Session) -> None:
        work(session)


class Window(Record):
    """The model sees as much of the end of the history as the budget holds."""

    budget: Budget = DEFAULT_BUDGET

    def run(self, session: Session) -> None:
        session.rollout.delivery = "recent messages"
        work(session, budget=self.budget)
