"""How a run is going: what has ended, what has gone wrong, and whether to go on."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rulekeep.budget.ledger import Spend
from rulekeep.budget.outages import Outage
from rulekeep.config.run_options import Options
from rulekeep.report.words import amount, counted
from rulekeep.store.manifest import AttemptId
from rulekeep.store.result import Result

FAILURES_IN_A_ROW = 25
"""After this many, an arm or a cell is given up: its faults are not passing ones, and each may cost money."""
_QUOTED = 3


class RunProgress:
    def __init__(
        self, done: set[AttemptId], options: Options, watch: Callable[["RunProgress"], None]
    ) -> None:
        self.done = done
        self.statuses: Counter[str] = Counter()
        self.spent = Spend()
        """As the budget counts it: with earlier sittings, errors and attempts in flight."""
        self.outages: dict[str, Outage] = {}
        self.in_flight = 0
        self.waiting_for: str | None = None
        self.interrupted = False
        """Set by a signal handler, which is why it is a plain flag."""
        self._options, self._watch = options, watch
        self._stop: str | None = None
        self._budget_stop: str | None = None
        self._notes: dict[str, None] = {}
        self._errors: Counter[str] = Counter()
        self._repaid: Counter[str] = Counter()
        self._streaks: Counter[object] = Counter()
        self._given_up: set[object] = set()

    @property
    def stopped(self) -> bool:
        return bool(self.interrupted or self._stop or self._budget_stop)

    @property
    def budget_stop(self) -> str | None:
        return self._budget_stop

    def wants(self, attempt: AttemptId) -> bool:
        return attempt not in self.done and self._given_up.isdisjoint(
            [("model", attempt.model), ("cell", attempt.cell), ("arm", attempt.model, attempt.scaffold)]
        )

    def tick(self, in_flight: int) -> None:
        self.in_flight = in_flight
        self._watch(self)

    def add(self, attempt: AttemptId, result: Result, fatal: bool, repaid: bool) -> None:
        self.statuses[result.status] += 1
        if repaid:
            self._repaid[f"{attempt.model} with {attempt.scaffold}"] += 1
        if fatal:
            self.give_up(attempt.model, result.error)
        elif result.status == "error":
            self.failed(attempt, "An attempt ended in an error, and a resume will redo it.")
        else:
            self.done.add(attempt)
            del self._streaks["arm", attempt.model, attempt.scaffold], self._streaks["cell", attempt.cell]

    def give_up(self, model: str, cause: object) -> None:
        if ("model", model) not in self._given_up:
            self._given_up.add(("model", model))
            self.note(f"Stopped calling {model}. {cause}")

    def failed(self, attempt: AttemptId, cause: str) -> None:
        self._count(
            ("arm", attempt.model, attempt.scaffold), f"{attempt.model} with {attempt.scaffold}", cause
        )

    def unbuilt(self, cell: str, cause: str) -> None:
        self._count(("cell", cell), f"the cell {cell}", cause)

    def note(self, problem: str) -> None:
        self._notes[problem] = None

    def stop(self, reason: str) -> None:
        self._stop = self._stop or reason

    @contextmanager
    def unstopped(self) -> Iterator[None]:
        """For work that is already paid for, which no budget and no failure of its model holds back."""
        budget_stop, given_up = self._budget_stop, self._given_up
        self._budget_stop, self._given_up = None, set()
        try:
            yield
        finally:
            self._budget_stop, self._given_up = budget_stop, given_up | self._given_up

    def out_of_budget(self, spent: Spend, needed: Spend | None) -> None:
        options, more = self._options, needed or Spend()
        tokens, cost = (use / limit for use, limit in zip(spent.plus(more), options.limit, strict=True))
        if tokens >= cost:
            flag, used = "--max-tokens", f"{spent.tokens:,} of {options.max_tokens or 0:,} tokens are"
            room = f"{more.tokens:,}"
        else:
            flag, used, room = (
                "--max-cost",
                f"{amount(spent.cost)} of {amount(options.limit.cost)} is",
                amount(more.cost),
            )
        following = f"the next episode needs room for {room}" if needed else "the next call could go over"
        self._budget_stop = f"Stopped at {flag}: {used} spent, and {following}. Raise it to go on."

    def lift_budget_stop(self) -> bool:
        """Whether the budget, and nothing else, had stopped the run."""
        if self.interrupted or self._stop or not self._budget_stop:
            return False
        self._budget_stop = None
        return True

    def problems(self) -> list[str]:
        errors = [
            f"{cause}" + f" ({count} times)" * (count > 1)
            for cause, count in self._errors.most_common(_QUOTED)
        ]
        if (others := len(self._errors) - _QUOTED) > 0:
            errors.append(f"There were {others} more kinds of error.")
        stops = filter(None, ["Interrupted." * self.interrupted, self._stop, self._budget_stop])
        repaid = [
            f"{counted(count, 'attempt')} of {arm} could not go on from the last stored reply, and paid for "
            "some turns again: a prompt or the workspace came out otherwise than before."
            for arm, count in self._repaid.items()
        ]
        return [*errors, *repaid, *self._notes, *stops]

    def _count(self, key: tuple[str, ...], name: str, cause: str) -> None:
        self._errors[cause] += 1
        self._streaks[key] += 1
        if self._streaks[key] >= FAILURES_IN_A_ROW:
            self._given_up.add(key)
            self.note(f"Gave up on {name} after {FAILURES_IN_A_ROW} errors in a row.")
