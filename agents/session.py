"""One attempt at an episode. Every scaffold reaches the model and the workspace through it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from rulekeep.agents.model import FatalModelError, Model, ModelError, Overflow, Reply, Request, Scorer, Usage
from rulekeep.agents.rollout import Ending, Rollout
from rulekeep.agents.tool import Tool
from rulekeep.sandbox.errors import InputError, SandboxBroken, SandboxError
from rulekeep.sandbox.protocol import Sandbox, ToolResult, ToolSpec
from rulekeep.tasks.messages import Message, ToolCall, render, transcript
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.text.tokens import get_tokenizer

if TYPE_CHECKING:
    from rulekeep.agents.scaffold import Scaffold

TURN_TOKENS = 120
"""What one call and its result usually add to the prompt."""

OnResult: TypeAlias = Callable[[Sandbox, str, ToolResult], ToolResult]
"""Sees each result from the sandbox, with the name of its tool, and returns the one that the agent gets."""
_Kept = TypeVar("_Kept")


class Stopped(Exception):
    """The request is over by the agent's own doing, and is scored as it stands. Scaffolds let it pass."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending)
        self.ending = ending


class Session:
    """Meters each call, enforces the limits and keeps the record, whichever loop drives it."""

    def __init__(
        self,
        problem: Problem,
        model: Model,
        sandbox: Sandbox | None = None,
        *,
        max_turns: int | None = None,
        max_output: int | None = None,
        tokenizer: str = "tekken",
        window: int | None = None,
        on_result: OnResult | None = None,
        live: bool = False,
    ) -> None:
        self.live = live
        """Whether the episode holds several requests. Its problem then grows, at its end, with each."""
        self.window = window
        """The model's context window in its own tokens, if it is known."""
        self.sandbox = sandbox
        self._set_turns, self._set_output = max_turns, max_output
        self._model = model
        self._tokenizer = tokenizer
        self._on_result = on_result
        self._kept: dict[str, object] = {}
        self._closing = ExitStack()
        self._shared = False
        self._requests: list[str] = []
        self.begin(problem, problem.history)

    def begin(self, problem: Problem, news: Sequence[Message]) -> None:
        """Turn to a request. The limits, the rollout and the offered tools are each request's own."""
        self.problem = problem
        self.news = news
        """The end of the history that follows the agent's own last turn: any feedback, and a stretch."""
        self._requests.append(problem.request.content.strip())
        self.max_turns = self._set_turns or problem.max_turns
        self.max_output = self._set_output or problem.max_output
        self.rollout = Rollout()
        self._offered: dict[str, Tool] = {}
        self._turns = 0
        self._free_turns = 0

    def keep(self, name: str, factory: Callable[[], _Kept]) -> _Kept:
        """The same object at every request of this attempt. If it has `close`, that is called at the end."""
        if name not in self._kept:
            kept = self._kept[name] = factory()
            if close := getattr(kept, "close", None):
                self._closing.callback(close)
        return cast(_Kept, self._kept[name])

    def close(self) -> None:
        self._closing.close()

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        """The problem's tools, then the scaffold's."""
        return (*self.problem.tools, *(tool.spec for tool in self._offered.values()))

    def count(self, text: str) -> int:
        """The tokens in a text, under the episode's tokenizer."""
        return get_tokenizer(self._tokenizer).count(text) if text else 0

    def offer(self, *functions: Callable[..., str], free_turns: int = 0) -> None:
        """Give the agent more tools. Up to `free_turns` replies that call only these cost it no turn."""
        for tool in map(Tool, functions):
            if any(tool.spec.name == spec.name for spec in self.tools):
                raise InputError(f"There is already a tool named {tool.spec.name!r}. Rename the scaffold's.")
            self._offered[tool.spec.name] = tool
        self._free_turns += free_turns

    def ask(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] | None = None,
        *,
        past: int = 0,
        tokens: int = 0,
        stops: Sequence[str] = (),
        json_schema: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Take one turn, by default with all of `self.tools`. The other keywords are as in `Request`.

        A reply that holds one of `stops` is whole there, even if it ran on to the output limit.
        """
        if self._turns >= self.max_turns:
            raise Stopped("turn_limit")
        tools = self.tools if tools is None else tools
        request = Request(
            messages,
            tools,
            self.max_output,
            past,
            tokens,
            json_schema=json_schema,
            builds_memory=self._shared,
        )
        if self.live:
            whole = len(messages) >= len(self.problem.messages)
            request = replace(request, reused=whole, cached=self._sent_before(messages))
        try:
            reply = self._model.reply(request)
        except Overflow as error:
            if error.usage is not None:
                self.rollout.calls.append(error.usage)
            if self._filled_the_window() and not self._cut_from_the_start(error.usage):
                raise Stopped("outgrew_window") from error
            raise
        self._record(reply)
        # The calls of such a reply may be cut short, so they never run.
        if reply.stop == "length" and not any(stop and stop in reply.message.content for stop in stops):
            raise Stopped("output_limit")
        if reply.stop == "refusal":
            raise Stopped("refusal")
        return reply

    def call(self, call: ToolCall) -> Message:
        """Run one of the agent's tool calls, and record its result."""
        output, is_error = self._run(call)
        message = Message("tool", output, tool_call_id=call.id, is_error=is_error)
        self.rollout.messages.append(message)
        return message

    @contextmanager
    def aside(
        self, request: str, max_turns: int = 1, more_output: int = 0, shared: bool = False
    ) -> Iterator["Session"]:
        """A conversation that builds memory: the same prefix, another request, and no workspace.

        Its calls count in the cost and its turns are kept as `rollout.memory`. A limit ends only the aside.
        The episode's output limit is sized for its answer, so `more_output` adds room for the memory. A
        limit that the user has set holds as it is. `shared` is `Request.builds_memory` for its calls.
        """
        messages = (self.problem.prefix, Message("user", request))
        problem = Problem("text", messages, self.count(render(messages)), max_turns=max_turns)
        max_output = self._set_output or self.max_output + more_output
        side = Session(problem, self._model, max_output=max_output, tokenizer=self._tokenizer)
        side._shared = shared
        try:
            yield side
        except Stopped as stop:
            side.rollout.ending = stop.ending
            limits = self.rollout.memory_limits
            limits[stop.ending] = limits.get(stop.ending, 0) + 1
        finally:
            self.rollout.memory += side.rollout.messages
            self.rollout.calls += side.rollout.calls

    def _sent_before(self, messages: Sequence[Message]) -> int:
        """How many messages precede the agent's turns in the request before. Failing that, the prefix."""
        if len(self._requests) > 1:
            for end in reversed(range(1, len(messages))):
                asked, reply = messages[end - 1 : end + 1]
                if (asked.role, reply.role) == ("user", "assistant") and self._requests[-2] in asked.content:
                    return end
        return int(bool(messages) and messages[0].role == "system")

    def _filled_the_window(self) -> bool:
        """A live conversation reaches the end of a window at some point, even if its turns are modest."""
        if not self.live:
            return bool(self.rollout.messages)
        return self.count(transcript(self.rollout.messages)) > self.max_turns * TURN_TOKENS + self.max_output

    def _cut_from_the_start(self, cut: Usage | None) -> bool:
        """A small cut goes unseen, until a longer prompt comes back with the same count."""
        return cut is not None and math.isclose(cut.input, self.rollout.calls[0].input, rel_tol=0.01)

    def _record(self, reply: Reply) -> None:
        self.rollout.messages.append(reply.message)
        self.rollout.calls.append(reply.usage)
        self.rollout.served = reply.served or self.rollout.served
        calls = reply.message.tool_calls
        if self._free_turns and calls and all(call.name in self._offered for call in calls):
            self._free_turns -= 1
        else:
            self._turns += 1

    def _run(self, call: ToolCall) -> ToolResult:
        if call.name in self._offered:
            return self._offered[call.name].run(call.arguments)
        if self.sandbox is not None and any(call.name == tool.name for tool in self.problem.tools):
            result = self.sandbox.call(call.name, call.arguments)
            return self._on_result(self.sandbox, call.name, result) if self._on_result else result
        return no_such_tool(call.name, self.tools)


def no_such_tool(name: str, tools: Sequence[ToolSpec]) -> ToolResult:
    names = ", ".join(tool.name for tool in tools) or "none"
    return ToolResult(f"Error: there is no tool named {name[:80]!r}. Tools: {names}.", is_error=True)


def roll_out(
    problem: Problem,
    model: Model,
    scaffold: "Scaffold",
    sandbox: Sandbox | None = None,
    *,
    max_turns: int | None = None,
    max_output: int | None = None,
    tokenizer: str = "tekken",
    window: int | None = None,
    on_result: OnResult | None = None,
) -> Rollout:
    """Let a model attempt a problem, in a sandbox that already holds its tree.

    A failure of the provider or the sandbox becomes the rollout's ending. `FatalModelError`, and any
    exception that is not ours, is the caller's to handle.
    """
    if problem.form == "completion":
        with ending_on_fault(Rollout()) as rollout:
            _score_options(problem, model, rollout)
        return rollout
    session = Session(
        problem,
        model,
        sandbox,
        max_turns=max_turns,
        max_output=max_output,
        tokenizer=tokenizer,
        window=window,
        on_result=on_result,
    )
    with ending_on_fault(session.rollout), closing(session):
        scaffold.run(session)
    return session.rollout


@contextmanager
def ending_on_fault(rollout: Rollout) -> Iterator[Rollout]:
    """Whose doing a fault is: the one place where an exception becomes an ending."""
    try:
        yield rollout
    except FatalModelError:
        raise
    except Stopped as stop:
        rollout.ending = stop.ending
    except Overflow as error:
        rollout.ending, rollout.error = "overflow", str(error)
    except SandboxBroken as error:
        rollout.ending, rollout.error = "broke_sandbox", str(error)
    except (ModelError, SandboxError) as error:
        rollout.ending, rollout.error = "error", str(error)


def _score_options(problem: Problem, model: Model, rollout: Rollout) -> None:
    if not isinstance(model, Scorer):
        raise InputError("This model gives no prompt log-probabilities. Use hf/, or compat/ with vLLM.")
    scores, usage = model.score(problem.text, problem.options)
    rollout.calls.append(usage)
    # An empty sum is 0, the best score there is, and would win without a word of warning.
    if len(scores) != len(problem.options) or any(s.tokens < 1 or math.isnan(s.logprob) for s in scores):
        raise ModelError(f"Expected log-probabilities for {len(problem.options)} options, and got {scores}.")
    rollout.option_scores = scores
