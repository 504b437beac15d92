"""A model as one attempt sees it: every call passes the gate, and is counted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from rulekeep.agents.model import Model, ModelError, OptionScore, Overflow, Reply, Request, Scorer, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget import prices
from rulekeep.budget.estimate import UNSEEN_MARGIN, at_worst, spend
from rulekeep.budget.gate import BudgetGate, ModelCall, OverBudget, Postponed, Withheld
from rulekeep.budget.ledger import Spend
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.messages import render

T = TypeVar("T")

_SEEN_MARGIN = 1.1
_CHARACTERS_PER_TOKEN = 2
"""Low, since it bounds a prompt that nobody has counted."""


@dataclass
class Ratio:
    """A bound on a model's tokens for each of ours: a wide guess, until its host has counted a prompt."""

    guess: float
    seen: float = 0

    def bound(self, ours: int) -> int:
        return math.ceil(ours * (self.seen * _SEEN_MARGIN or self.guess * UNSEEN_MARGIN))


@dataclass
class MeteredModel:
    model: Model
    settings: ModelSettings
    gate: BudgetGate
    attempt: int
    ratio: Ratio
    prompt: int = 0
    """Our count of the episode's prompt, for scoring options."""
    reused: bool = False
    batch: bool = False
    prepaid: bool = False
    """The replies come from a batch, which the gate has counted already."""
    calls: list[Usage] = field(default_factory=list)
    withheld: Withheld | None = None
    """Kept, since a scaffold may swallow it. An attempt that was denied a call must never be scored."""

    @property
    def cost(self) -> float | None:
        costs = [prices.cost(self.settings, usage, self.batch) for usage in self.calls or [Usage()]]
        return None if None in costs else math.fsum(cost or 0 for cost in costs)

    def reply(self, request: Request) -> Reply:
        request = replace(request, reused=True) if self.reused else request
        ours = request.tokens or len(render(request.messages, request.tools)) // _CHARACTERS_PER_TOKEN
        output = 0 if self.settings.provider == "builtin" else self.settings.output_limit(request.max_output)
        reply = self._metered(lambda: self.model.reply(request), lambda reply: reply.usage, ours, output)
        if request.tokens:
            self.ratio.seen = max(self.ratio.seen, reply.usage.input / request.tokens)
        return reply

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]:
        if not isinstance(scorer := self.model, Scorer):
            raise no_scores(self.settings)
        ours = self.prompt * len(options)
        return self._metered(
            lambda: scorer.score(prompt, options), lambda scored: scored[1], ours, len(options)
        )

    def _metered(self, send: Callable[[], T], usage_of: Callable[[T], Usage], ours: int, output: int) -> T:
        if self.withheld:
            raise self.withheld
        theirs = ours if self.settings.provider == "builtin" else self.ratio.bound(ours)
        call = ModelCall(self.settings.label, at_worst(self.settings, theirs, output, self.batch))
        actual = call.worst
        try:
            if not self.prepaid:
                self.gate.enter(self.attempt, call)
        except Withheld as stop:
            self.withheld = stop
            raise
        try:
            answer = send()
            # A model that reports nothing would otherwise never use up a budget.
            actual = self._record(usage if any(usage := usage_of(answer)) else Usage(ours))
            # A stream that broke off may be billed, and its usage is unknown. It counts as much as its retry.
            actual = actual.times(1 + getattr(answer, "broken", 0))
            return answer
        except Postponed as stop:
            self.withheld, stop.worst = stop, call.worst
            raise
        except ModelError as error:
            actual = call.worst.times(error.broken)
            raise
        except Overflow as error:
            actual = self._record(error.usage) if error.usage else Spend()
            raise
        finally:
            if not self.prepaid:
                self.gate.leave(self.attempt, call, actual)

    def _record(self, usage: Usage) -> Spend:
        self.calls.append(usage)
        return spend(self.settings, usage, self.batch)


class MeteredJudge(MeteredModel):
    def reply(self, request: Request) -> Reply:
        try:
            return super().reply(request)
        except Withheld as stop:
            # The reply under judgement is paid for. It is kept, as `unjudged`.
            cause = "the budget cannot cover its call" if isinstance(stop, OverBudget) else str(stop)
            raise ModelError(cause) from None


def no_scores(settings: ModelSettings) -> InputError:
    return InputError(
        f"--mode logprob needs prompt log-probabilities, and {settings.label} gives none. "
        "Use an hf/ model, or compat/ with a server such as vLLM."
    )
