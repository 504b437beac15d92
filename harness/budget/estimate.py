"""What an attempt will take, in tokens and dollars, and whether a model's window holds it."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from rulekeep.agents.model import Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.scaffold import Scaffold
from rulekeep.agents.scaffolds.command import Command
from rulekeep.agents.scaffolds.with_memory import MemoryScaffold, PluginMemory
from rulekeep.agents.session import TURN_TOKENS
from rulekeep.budget import prices
from rulekeep.budget.ledger import Spend, total
from rulekeep.config.suite import Suite
from rulekeep.tasks.domain import RuleDomain
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.generate import Library, build, minimum_length, resolve
from rulekeep.tasks.spec import Spec

UNSEEN_MARGIN = 1.5
"""Until a host has counted a prompt, budgets allow for this much more than `token_ratio` says."""
_FULL_WINDOW = 0.8
_READINGS = 1.5
_SUMMARY = 2000
"""Where an agent compacts, how many full prompts it sends for each stretch of history, and what it writes."""
_FEEDBACK = 200
_JUDGE_CALL = Usage(input=1500, output=1000)
_DECIDING_VOTES = 0.1
_LIKELY_THOUGHT = 2000
_WINDOW_PER_OUTPUT = 4


class Shape(NamedTuple):
    """What a cell's episodes are like, as seen on one short sample."""

    natural: int
    """Tokens in its prompt, which stand for those of a cell that has no length."""
    beyond: int
    """Tokens in the prompt that the cell's length does not count."""
    max_turns: int
    max_output: int
    options: int
    earlier: tuple[int, ...] = ()
    """Of a live episode, the tokens up to each request before the last."""


def shortened(spec: Spec, library: Library) -> Spec:
    """The cheapest cell with the same shape as this one."""
    if isinstance(library.domain(spec.domain), RuleDomain):
        return resolve(spec.model_copy(update={"condition": "zero-distance"}), library)
    return spec


def measure(library: Library, spec: Spec, seed: int) -> Shape:
    if spec.length:
        spec = spec.model_copy(update={"length": max(spec.length, minimum_length(spec, seed, 0, library))})
    return shape_of(build(spec, seed, 0, library)[0])


def shape_of(episode: Episode) -> Shape:
    *earlier, last = problems = [request.problem for request in episode.requests]
    beyond = max(0, last.tokens - (episode.spec.length or last.tokens))
    limits = math.ceil(fmean(one.max_turns for one in problems)), max(one.max_output for one in problems)
    return Shape(last.tokens, beyond, *limits, len(last.options), tuple(one.tokens for one in earlier))


def token_ratio(model: ModelSettings, spec: Spec, suite: Suite) -> float:
    """A guess at the model's tokens for each of ours. Hosts have their own tokenizers, and wrap each call."""
    if suite.token_ratio or model.provider == "builtin":
        return suite.token_ratio or 1
    tokenizer = 1 if spec.tokenizer == f"hf:{model.model}" else 1.35 if model.provider == "anthropic" else 1.1
    return tokenizer * (1.2 if spec.form in ("files", "shell") and model.history == "native" else 1)


def spend(model: ModelSettings, usage: Usage, batch: bool = False) -> Spend:
    return Spend(usage.input + usage.output, prices.cost(model, usage, batch) or 0)


def at_worst(model: ModelSettings, prompt: int, output: int, batch: bool = False) -> Spend:
    """No cache hit, the dearer of fresh and written input, and output to the limit."""
    fresh, written = Usage(prompt, output), Usage(prompt, output, cache_write=prompt)
    return spend(model, fresh, batch).at_least(spend(model, written, batch))


@dataclass(frozen=True)
class Workload:
    """One arm's attempt at one of a cell's episodes."""

    suite: Suite
    spec: Spec
    shape: Shape
    model: ModelSettings
    scaffold: Scaffold
    batch: bool = False

    @property
    def prompt(self) -> int:
        """In our tokens."""
        return self.spec.length + self.shape.beyond if self.spec.length else self.shape.natural

    @property
    def requests(self) -> int:
        return len(self.shape.earlier) + 1

    @property
    def turn_limit(self) -> int:
        """Over all its requests."""
        return self._max_turns * self.requests

    @property
    def priced(self) -> bool:
        models = [self.model, *([self.suite.judge] if self.suite.judge and self.spec.form == "text" else [])]
        return all(prices.cost(model, Usage()) is not None for model in models)

    @property
    def budget(self) -> int | None:
        """A bounded scaffold's limit on each prompt."""
        return getattr(self.scaffold, "budget", None)

    @property
    def predictable(self) -> bool:
        """A program or a plug-in may call its model any number of times, unless we know its ways."""
        if isinstance(self.scaffold, Command):
            return self._overhead is not None
        ours = type(self.scaffold).__module__.startswith("rulekeep.agents.")
        return ours and not isinstance(self.scaffold, PluginMemory)

    def room(self) -> int | None:
        """The longest length at which the model's window holds the prompt, the turns and the output."""
        in_parts = isinstance(self.scaffold, Command) and self.scaffold.history != "file"
        if self.budget or in_parts or not (window := prices.window(self.model, ask=self.suite.fit)):
            return None
        # One request may take all its turns, but hardly each of them.
        earlier = (self.requests - 1) * self._left_behind(self._likely_turns)
        turns = earlier + (self._max_turns - 1) * TURN_TOKENS
        # Room to think gives way in a small window, or little would be left for the history.
        output = max(self._answer, min(self._max_output, window // _WINDOW_PER_OUTPUT))
        prompt = min(window - output, prices.input_cap(self.model) or window)
        return max(0, int(prompt / self._ratio) - turns - self.shape.beyond)

    def likely(self) -> Spend:
        """Calls in parallel, a cache that works, a quarter of the limit on the answer, and some thinking."""
        repeats = self.suite.queries * self.suite.trials
        first, later = total(self._likely_calls(False)), total(self._likely_calls(True))
        shared = first.plus(later.times(repeats - 1)).times(1 / repeats)
        return shared.plus(self.memory()).plus(self._judge(1 if self.suite.judge_always else _DECIDING_VOTES))

    def high(self) -> Spend:
        """One call a turn up to the turn limit, no cache hit, and the output limit used once over."""
        turns = self._max_turns
        calls = [
            at_worst(self.model, self._sent(turns // 2, number, turns), self._max_output // turns, self.batch)
            for number in range(self.requests)
        ]
        return total(calls).times(turns).plus(self.memory()).plus(self._judge(1))

    def memory(self) -> Spend:
        """An attempt's share of what it takes to build a memory, which the queries of a history split."""
        shared = isinstance(self.scaffold, MemoryScaffold)
        return self._memory().times(1 / self.suite.queries if shared else 1)

    def needed(self) -> Spend:
        """The room in a budget that lets an attempt finish: its last call has to pass at its worst."""
        calls = self._likely_calls(False)
        prompt = math.ceil(
            self._sent(self._likely_turns, self.requests - 1, self._likely_turns)
            * (1 if self.model.provider == "builtin" else UNSEEN_MARGIN)
        )
        return total(
            [*calls[:-1], self._memory(), at_worst(self.model, prompt, self._max_output, self.batch)]
        )

    @property
    def _ratio(self) -> float:
        return token_ratio(self.model, self.spec, self.suite)

    @property
    def _overhead(self) -> int | None:
        """The size of its own prompt, for an agent that holds the history as its conversation."""
        agent = self.scaffold
        return agent.overhead if isinstance(agent, Command) and agent.history == "native" else None

    @property
    def _compacts_at(self) -> float:
        """In our tokens."""
        window = None if self._overhead is None else prices.window(self.model)
        return _FULL_WINDOW * window / self._ratio if window else math.inf

    @property
    def _max_turns(self) -> int:
        return 1 if self.shape.max_turns == 1 else self.suite.max_turns or self.shape.max_turns

    @property
    def _answer(self) -> int:
        """The output limit, without any room to think."""
        silent = self.shape.options or self.model.provider == "builtin"
        return 0 if silent else self.model.max_output or self.shape.max_output

    @property
    def _max_output(self) -> int:
        return self._answer and self.model.output_limit(self._answer)

    @property
    def _likely_turns(self) -> int:
        return min(self._max_turns, 3 + self.spec.depth)

    def _left_behind(self, turns: int) -> int:
        """What a request adds to a live conversation. In fewer turns, it makes as many calls."""
        calls = max(turns, self._max_turns // 2) * TURN_TOKENS if self._max_turns > 1 else self._answer // 4
        return calls + _FEEDBACK

    def _script(self, number: int) -> int:
        """Our tokens up to a request. What the length adds to the sample is spread evenly between them."""
        sample = (*self.shape.earlier, self.shape.natural)[number]
        if self.prompt < self.shape.natural:
            return sample * self.prompt // self.shape.natural
        return sample + (self.prompt - self.shape.natural) * (number + 1) // self.requests

    def _sent(self, turn: int, number: int, turns_each: int) -> int:
        """The prompt at a request's turn, in the model's tokens. A server reads it once for each option."""
        own = number * self._left_behind(turns_each) + turn * TURN_TOKENS
        ours = min((self._overhead or 0) + self._script(number) + own, self.budget or self._compacts_at)
        return round(ours * self._ratio) * ((self.model.preset.hosted and self.shape.options) or 1)

    def _likely_calls(self, warm: bool) -> list[Spend]:
        turns = self._likely_turns
        reused = self.turn_limit > 1 or self.suite.queries * self.suite.trials > 1
        caches = reused and self.model.cache is not False and not self.shape.options
        calls, cached = [], self._sent(0, 0, turns) * (warm and caches)
        thought = min(_LIKELY_THOUGHT, self._max_output - self._answer) if self.model.thinks else 0
        output = (self._answer // 4 + thought) // turns
        for number in range(self.requests):
            for turn in range(turns):
                sent = self._sent(turn, number, turns)
                usage = Usage(sent, output, cached, (sent - cached) * caches)
                calls.append(spend(self.model, usage, self.batch))
                cached = sent * caches
            # A bounded prompt starts otherwise at the next request, and a transcript is one longer message.
            if self.budget or (self.model.history != "native" and self._max_turns > 1):
                cached = 0
        return calls

    def _memory(self) -> Spend:
        """A scaffold that writes its own memory reads the history once, half a budget at a time."""
        if self._overhead is not None and self._overhead + self.prompt > (full := self._compacts_at):
            stretches = self.prompt / max(full - self._overhead, full / 8)
            return spend(self.model, Usage(round(_READINGS * full * self._ratio), _SUMMARY)).times(stretches)
        if not (self.budget and getattr(self.scaffold, "needs_language_model", False)):
            return Spend()
        own = self.scaffold.building(self.prompt) if isinstance(self.scaffold, MemoryScaffold) else None
        calls, each = own or (2 * self.prompt // self.budget, Usage(self.budget * 3 // 4, self.budget // 16))
        return spend(self.model, each._replace(input=round(each.input * self._ratio))).times(calls)

    def _judge(self, share: float) -> Spend:
        judge = self.suite.judge
        return (
            spend(judge, _JUDGE_CALL).times(share * self.requests)
            if judge and self.spec.form == "text"
            else Spend()
        )
