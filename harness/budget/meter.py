"""A model as one attempt sees it: every call passes the gate, and is counted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Protocol, TypeVar

from rulekeep.agents.model import Model, ModelError, OptionScore, Overflow, Reply, Request, Scorer, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.supervisor import supervised
from rulekeep.budget import prices
from rulekeep.budget.estimate import UNSEEN_MARGIN
from rulekeep.budget.gate import BudgetGate, OverBudget, Postponed, Withheld
from rulekeep.budget.tries import Tries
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
    longest: int = 0
    """The most output that a reply has had, which stands for that of one that broke off."""

    def likely(self, ours: int) -> int:
        return round(ours * (self.seen or self.guess))

    def bound(self, ours: int) -> int:
        return math.ceil(ours * (self.seen * _SEEN_MARGIN or self.guess * UNSEEN_MARGIN))


class StoredReplies(Protocol):
    untested: Reply | None

    def reply(self, model: str, request: Request, ask: Callable[[], Reply]) -> Reply: ...

    def keep_untested(self, reply: Reply) -> None: ...


class SharedReplies(StoredReplies, Protocol):
    free: bool
    """Another query paid for the last reply, so it has no usage."""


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
    checkpoint: StoredReplies | None = None
    calls: list[Usage] = field(default_factory=list)
    """Those that a checkpoint answered are among them. One that another query paid for has no usage."""
    memory: SharedReplies | None = None
    memory_calls: list[Usage] = field(default_factory=list)
    """Those of `calls` that built a memory."""
    building: bool = False
    """The last call was for a memory."""
    host_failed: bool = False
    """The last call ended in a fault that may pass."""
    withheld: Withheld | None = None
    """Kept, since a scaffold may swallow it. An attempt that was denied a call must never be scored."""

    def cost_of(self, calls: Sequence[Usage]) -> float | None:
        costs = [prices.cost(self.settings, usage, self.batch) for usage in calls or [Usage()]]
        return None if None in costs else math.fsum(cost or 0 for cost in costs)

    def reply(self, request: Request) -> Reply:
        self.building = request.builds_memory
        # A prompt that builds a memory is sent once, so to cache it would only cost more.
        request = replace(request, reused=True) if self.reused and not self.building else request
        ours = _size(request)
        output = 0 if self.settings.provider == "builtin" else self.settings.output_limit(request.max_output)

        def ask() -> Reply:
            return self._metered(lambda: self.model.reply(request), lambda reply: reply.usage, ours, output)

        def ask_once() -> Reply:
            return self._stored.reply(self.settings.label, request, ask) if self._stored else ask()

        reply = self._counted(ask_once, lambda reply: reply.usage, ours)
        if request.tokens:
            self.ratio.seen = max(self.ratio.seen, reply.usage.input / request.tokens)
        self.ratio.longest = max(self.ratio.longest, reply.usage.output)
        return reply

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]:
        if not isinstance(scorer := self.model, Scorer):
            raise no_scores(self.settings)
        ours, usage_of = self.prompt * len(options), itemgetter(1)
        return self._counted(
            lambda: self._metered(lambda: scorer.score(prompt, options), usage_of, ours, len(options)),
            usage_of,
            ours,
        )

    @property
    def _stored(self) -> StoredReplies | None:
        """Where the reply to the present call is kept."""
        return self.memory if self.building and self.memory else self.checkpoint

    def _counted(self, ask: Callable[[], T], usage_of: Callable[[T], Usage], ours: int) -> T:
        """Add a call to the attempt's own, whenever it was paid for."""
        if self.withheld:
            raise self.withheld
        try:
            answer = ask()
        except Withheld as stop:
            self.withheld = stop
            raise
        except Overflow as error:
            if error.usage:
                self._add(error.usage)
            raise
        free = self.building and self.memory and self.memory.free
        self._add(Usage() if free else _or_ours(usage_of(answer), ours))
        return answer

    def _add(self, usage: Usage) -> None:
        self.calls.append(usage)
        if self.building:
            self.memory_calls.append(usage)

    def _test(self, reply: Reply, request: Request, send: Callable[[], Usage]) -> Usage:
        """A test for a cut may fail or be withheld like any call, so the reply is stored first."""
        if self._stored:
            self._stored.keep_untested(reply)
        ours = max(_size(request), round(reply.usage.input / (self.ratio.seen or self.ratio.guess)))
        return self._metered(send, lambda usage: usage, ours, request.max_output)

    def _metered(self, send: Callable[[], T], usage_of: Callable[[T], Usage], ours: int, output: int) -> T:
        """Make a call, and pay for each try at it."""
        if self.prepaid:
            return send()
        most = Usage(ours if self.settings.provider == "builtin" else self.ratio.bound(ours), output)
        before, prompt = self.calls[-1] if self.calls else Usage(), self.ratio.likely(ours)
        cached = min(prompt, before.input) if before.cache_read or before.cache_write else 0
        likely = Usage(prompt, min(self.ratio.longest or output, output), cached, prompt - cached)
        tries = Tries(
            self.gate, self.attempt, self.settings, most, likely, self.batch, before.input, self._test
        )
        tries.untested, self.host_failed = self._stored.untested if self._stored else None, False
        try:
            tries.sending()
            with supervised(tries):
                answer = send()
            tries.answered(_or_ours(usage_of(answer), ours))
            return answer
        except Postponed as stop:
            stop.worst = tries.call.worst
            tries.end(stop.worst)
            raise
        except Overflow as error:
            tries.answered(error.usage or Usage())
            raise
        except ModelError:
            tries.end()
            raise
        finally:
            self.host_failed |= tries.passing
            tries.end(tries.call.worst, tries.call.worst)  # After any other fault, nobody knows the cost.


def _size(request: Request) -> int:
    return request.tokens or len(render(request.messages, request.tools)) // _CHARACTERS_PER_TOKEN


def _or_ours(usage: Usage, ours: int) -> Usage:
    """A model that reports nothing would otherwise never use up a budget."""
    return usage if any(usage) else Usage(ours)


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
