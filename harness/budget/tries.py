"""The tries at one call. Each asks the budget, and those that fail in an outage go on until it ends."""

from collections.abc import Callable
from typing import TypeAlias

from rulekeep.agents.model import FatalModelError, ModelError, Reply, Request, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.supervisor import Supervisor
from rulekeep.budget.estimate import at_worst, spend
from rulekeep.budget.gate import BudgetGate, ModelCall
from rulekeep.budget.ledger import NOTHING, Spend

_OWN_FAULTS = 2
"""A call that fails this often while others are answered is at fault itself, and waits for no outage."""
_LAST_TRIES = 3

Test: TypeAlias = Callable[[Reply, Request, Callable[[], Usage]], Usage]
"""Makes the call that `Supervisor.test` describes."""


class Tries(Supervisor):
    def __init__(
        self,
        gate: BudgetGate,
        attempt: int,
        settings: ModelSettings,
        most: Usage,
        likely: Usage,
        batch: bool,
        cached: int,
        test: Test,
    ) -> None:
        """`cached` is the length of the prompt before."""
        self._gate, self._attempt, self._settings, self._batch = gate, attempt, settings, batch
        self.call = ModelCall(settings.label, at_worst(settings, most.input, most.output, batch))
        self.passing = False
        """The last try failed, for a reason that may pass."""
        self._likely, self._cached, self._test = likely, cached, test
        self._open = self._billed = self._waited = self._settled = self._has_answered = False
        self._answers = self._broken = self._own_faults = self._failures = 0

    def sending(self) -> None:
        if not self._open:
            answers = self._gate.enter(self._attempt, self.call)
            self._answers = self._answers if self._failures else answers
            self._has_answered = answers > 0
        self._open, self._billed, self._settled, self.passing = True, False, False, False

    def answering(self) -> None:
        self._billed = True

    def test(self, reply: Reply, request: Request, send: Callable[[], Usage]) -> Usage:
        # This try leaves the gate first, or the test might wait for its place for ever.
        if reply is self.untested:
            self.end()
            self._settled = True
        self.answered(reply.usage)
        return self._test(reply, request, send)

    def failed(self, cause: str, passing: bool, busy: bool) -> bool:
        self._failures += 1
        self.passing, settings = passing, self._settings
        if self._billed:
            self._broken += 1
            self.end(self._guess, self._guess)
            return False
        self.end()
        # An address that has never answered may be wrong, unless it says that it is busy.
        if not (passing and settings.max_outage and settings.max_retries and (self._has_answered or busy)):
            return False
        answers, seconds = self._gate.failed(self._attempt, settings.label, cause)
        others_answered, self._answers = answers > self._answers, answers
        self._own_faults += others_answered
        if others_answered or self._own_faults >= _OWN_FAULTS:
            return False
        if seconds < settings.max_outage:
            self._waited = True
            return True
        said = f"{cause} No call was answered in {seconds:,.0f} s (--max-outage)."
        # The calls that waited may have been the cause, so it takes a new one to stop the model.
        if self._waited:
            raise ModelError(said)
        if self._failures >= min(_LAST_TRIES, settings.max_retries + 1):
            raise FatalModelError(said)
        return False

    def answered(self, usage: Usage) -> None:
        """A stream that broke off reported no usage, so it now counts as much as the try that did.

        What this try read from the cache beyond the prompt before, the first one wrote.
        """
        if self._settled:
            return
        self._settled = True
        actual = spend(self._settings, usage, self._batch)
        if self._open:
            self.end(actual)
        elif any(actual):
            self._gate.adjust(self.call.model, actual)
        self._gate.answered(self._attempt, self.call.model)
        if self._broken and any(usage):
            written = max(0, usage.cache_read - self._cached)
            first = usage._replace(
                cache_read=usage.cache_read - written, cache_write=usage.cache_write + written
            )
            broken = spend(self._settings, first).plus(actual.times(self._broken - 1))
            correction = broken.minus(self._guess.times(self._broken))
            self._gate.adjust(self.call.model, correction, correction)

    def end(self, actual: Spend = NOTHING, estimated: Spend = NOTHING) -> None:
        """Settle the try that is open, if one is."""
        if self._open:
            self._open = False
            self._gate.leave(self._attempt, self.call, actual, estimated)

    @property
    def _guess(self) -> Spend:
        return spend(self._settings, self._likely)
