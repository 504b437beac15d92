"""One attempt's life: open the sandbox, replay, run calls, judge. All that runs an episode drives this."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Self

from rulekeep.agents.activity import joined
from rulekeep.agents.conversation import conversation, last_word
from rulekeep.agents.model import Model
from rulekeep.agents.prompt_log import LoggedModel, PromptLog
from rulekeep.agents.rollout import Ending, Rollout, Work
from rulekeep.agents.scaffold import Scaffold
from rulekeep.agents.session import OnResult, Session, ending_on_fault, no_such_tool, roll_out
from rulekeep.chat import read_reply, sendable
from rulekeep.config.suite import container_settings
from rulekeep.judges.judge import check_key, judge, reward_for
from rulekeep.judges.referee import Voter
from rulekeep.judges.verdict import Verdict, overall
from rulekeep.judges.view import EvidenceView, evidence_view, program_view
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError, SandboxBroken, SandboxError, unknown
from rulekeep.sandbox.protocol import Sandbox, ToolResult
from rulekeep.sandbox.replay import ReplayMismatch, replay
from rulekeep.sandbox.tree import Listing
from rulekeep.tasks.dials import FEEDBACK
from rulekeep.tasks.episode import Episode, ScoredRequest
from rulekeep.tasks.feedback import feedback
from rulekeep.tasks.messages import Message, ToolCall, tool_to_chat
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.text.tokens import get_tokenizer

REWARDS = ("binary", "graded")
OVER = ToolResult("Error: this episode is over. Stop here.", is_error=True)


class Observation(NamedTuple):
    """All that the agent may see at the start, in the shape of OpenAI's chat API."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]


class StepResult(NamedTuple):
    messages: list[dict[str, Any]]
    """What follows the agent's message: its results, or any feedback and all up to the next request."""
    done: bool = False
    reward: float = 0
    """0 unless this step ended a request. Then 1 if it was done right, and less if not."""
    verdict: Verdict | None = None
    """Set when a request ends. It is for the driver: it names the right answer."""


class Environment:
    """Drive it with `reset` and `step`. It alone holds the key, so hand an agent only what those return.

    `sandbox` is `virtual` or `docker`. Nothing is written to disk, and `close` removes any container.
    `reward` is `binary` for 1 or 0, or `graded` to pay for part of a tree.
    """

    def __init__(
        self,
        episode: Episode,
        sandbox: str | ContainerSettings = "virtual",
        *,
        image: str | None = None,
        max_turns: int | None = None,
        reward: str = "binary",
        referee: Voter | None = None,
        label: str = "environment",
    ) -> None:
        if max_turns is not None and max_turns < 1:
            raise InputError(f"max_turns is {max_turns}, but must be at least 1.")
        if reward not in REWARDS:
            raise unknown("reward", reward, REWARDS)
        self.episode, self._graded = episode, reward == "graded"
        self._container = (
            sandbox if isinstance(sandbox, ContainerSettings) else container_settings(sandbox, image)
        )
        self._max_turns, self._referee, self._label = max_turns, referee, label
        self._sandbox: Sandbox | None = None
        self._lock = threading.Lock()
        self._was_reset = self._loaded = False
        self._count = cache(lambda text: get_tokenizer(episode.spec.tokenizer).count(text))
        self.outcome: Listing | None
        self._earlier: list[Work] = []
        self._prompts: list[PromptLog] = []
        self._begin(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def reset(self) -> Observation:
        """Start the episode, or start it again, in a fresh workspace."""
        self.close()
        self._begin(0)
        if self._problem.form == "completion":
            raise InputError(
                "This episode scores fixed options, and has no turns. Generate it with mode='chat'."
            )
        self._check_keys()
        self._open()
        self._was_reset = True
        return Observation(
            sendable(self._problem.messages), deepcopy([*map(tool_to_chat, self._problem.tools)])
        )

    def step(self, message: object) -> StepResult:
        """Take the assistant's message, and run its tool calls. One without any ends the request.

        A malformed message raises `InputError`, and changes nothing. A fault of the sandbox raises
        `SandboxError`, and is never a reward of 0.
        """
        if self.over or not self._was_reset:
            raise InputError(
                f"The episode {'is over' if self._was_reset else 'has not begun'}. Call reset()."
            )
        self.rollout.messages.append(reply := read_reply(message, f"call_{len(self.rollout.messages)}"))
        self.turns += 1
        results = [*map(self._run, reply.tool_calls)]
        if reply.tool_calls and self.turns < self.max_turns and not self.over:
            return StepResult(sendable(results))
        self.end_request("turn_limit" if reply.tool_calls else "finished")
        if self.rollout.ending == "error":
            self.close()
            raise SandboxError(self.rollout.error)
        verdict, reward = self.verdict(self.number), self._reward(self._graded)
        if following := self.go_on():
            results += [*[last_word(self._earlier[-1].rollout.ending)] * bool(results), *following]
        return StepResult(sendable(results), self.over, reward, verdict)

    def close(self) -> None:
        self.over = True
        if sandbox := self._sandbox:
            self._sandbox = None
            sandbox.close()

    # The rest is for rulekeep's own drivers.

    @property
    def max_turns(self) -> int:
        return self._max_turns or self._problem.max_turns

    @property
    def work(self) -> list[Work]:
        """Of each request. Those that were never reached share the fault that ended the attempt."""
        ending: Ending = "overflow" if self.rollout.ending == "overflow" else "error"
        unreached = Work(Rollout(ending=ending, delivery=self.rollout.delivery), None)
        later = len(self.episode.requests) - self.number - 1
        return [*self._earlier, Work(self.rollout, self.outcome), *[unreached] * later]

    def conversation(self) -> Problem:
        """All that has been said, up to the present request."""
        problems = [request.problem for request in self.episode.requests[: self.number + 1]]
        rollouts = [work.rollout for work in self._earlier]
        return conversation(problems, rollouts, self._count)

    def play(
        self,
        model: Model,
        scaffold: Scaffold,
        max_output: int | None = None,
        window: int | None = None,
        on_result: OnResult | None = None,
        on_next: Callable[[], None] = lambda: None,
    ) -> Self:
        """Let a scaffold work on each request. It is handed the problem and the sandbox, never this."""
        if self._problem.form == "completion":  # That form has no scaffold, and scores one whole prompt.
            return self.adopt(roll_out(self._problem, model, scaffold), None)
        log = LoggedModel(model)
        session = Session(
            self._problem,
            log,
            max_turns=self._max_turns,
            max_output=max_output,
            tokenizer=self.episode.spec.tokenizer,
            window=window,
            on_result=on_result,
            live=len(self.episode.requests) > 1,
        )
        self._prompts = log.requests
        with closing(session):
            while True:
                log.begin(self._problem.request)
                session.sandbox, self.rollout = self._open(), session.rollout
                with ending_on_fault(self.rollout):
                    scaffold.run(session)
                self.over = True
                if not (following := self.end_request().go_on()):
                    return self
                on_next()
                session.begin(self.conversation(), following[:-1])

    def call(self, name: str, arguments: str) -> ToolResult:
        """Run one call, from any thread, for a loop whose replies we do not see. A fault sets the ending."""
        with self._lock:
            if self.over:
                return OVER
            self.turns += 1
            call = ToolCall(f"call_{self.turns}", name, arguments)
            self.rollout.messages.append(Message("assistant", tool_calls=(call,)))
            result = self._run(call)
            return ToolResult(result.content, result.is_error)

    def stop(self, ending: Ending, error: str | None = None) -> None:
        """No further call is run. The first ending stands."""
        if not self.over:
            self.over, self.rollout.ending, self.rollout.error = True, ending, error

    def end_request(self, ending: Ending = "finished", error: str | None = None) -> Self:
        """Stop, and take down the workspace as it was left."""
        with self._lock:
            self.stop(ending, error)
            blamed = self.rollout.ending in ("broke_sandbox", "overflow", "error")
            if self._sandbox and self._loaded:
                self._loaded = False
                with ending_on_fault(Rollout() if blamed else self.rollout):
                    self.outcome = self._sandbox.snapshot()
            if self.rollout.ending == "broke_sandbox":
                self.close()
        return self

    def go_on(self) -> list[Message]:
        """After a request: the feedback, the next stretch and its request. Nothing, if the attempt is over.

        An error ends it, for a resume to take up. So does an overflow, since the conversation only grows.
        """
        if self.number + 1 == len(self.episode.requests) or self.rollout.ending in ("overflow", "error"):
            self.close()
            return []
        kind, correction = str(FEEDBACK.of(self.episode.spec)), self.episode.requests[self.number].correction
        said = feedback(kind, self._reward() == 1, correction)
        self.rollout.feedback = said.content if said else None
        self._earlier.append(self.work[self.number])
        self._begin(self.number + 1)
        self.rollout.delivery = self._earlier[-1].rollout.delivery
        return [*filter(None, [said]), *self._problem.messages[1:]]

    def end(self, ending: Ending = "finished", error: str | None = None) -> Self:
        """End the request and the attempt. Unless by a fault, later requests are left undone, and fail."""
        while self.end_request(ending, error).go_on():
            pass
        return self

    def adopt(self, rollout: Rollout, outcome: Listing | None) -> Self:
        """End the present request, and the attempt, with work that was done elsewhere."""
        self.close()
        self.rollout, self.outcome = rollout, outcome
        return self

    def adopt_all(self, work: Sequence[Work]) -> Self:
        """The same for every request, as from a stored attempt."""
        return self.take_up(work[:-1]).adopt(*work[-1])

    def take_up(self, earlier: Sequence[Work]) -> Self:
        """Turn to the request that follows this work."""
        self._earlier = list(earlier)
        self._begin(len(earlier))
        return self

    def verdicts(self) -> list[Verdict]:
        return [*map(self.verdict, range(len(self.episode.requests)))]

    def verdict(self, number: int) -> Verdict:
        """On a request that has ended, counted from 0."""
        return _judge(self.episode.requests[number], self.work[number], self._referee)

    def judge(self) -> Verdict:
        """The verdict on the attempt. That of a live episode is `passed` only if each request's is."""
        return overall(self.verdicts())

    def evidence_view(self, number: int = 0) -> EvidenceView | None:
        """How much of a request's evidence the model was sent during `play`."""
        if number >= len(self._prompts):
            return None
        request, script = self.episode.requests[number], self.episode.scripted(number)
        activities = [work.rollout.activity for work in self.work[: number + 1]]
        if activities[-1]:
            whole = joined([*filter(None, activities)])
            return program_view(replace(request.problem, messages=script), request.key.evidence, whole)
        return evidence_view(script, request.key.evidence, self._prompts[number])

    def replay(self) -> None:
        """Execute the history. `ReplayMismatch` is raised if a result or an end state is not as recorded."""
        with self:
            for number in range(len(self.episode.requests)):
                self._begin(number)
                self._open(with_history=True)

    def _begin(self, number: int) -> None:
        request = self.episode.requests[number]
        self.number, self._problem, self._key = number, request.problem, request.key
        del self._earlier[number:]
        self.rollout = Rollout()
        self.outcome = self._start()  # Until a sandbox is opened, nothing can have changed.
        self.over, self._loaded, self.turns = False, False, 0

    def _check_keys(self) -> None:
        for request in self.episode.requests:
            check_key(request.key, _start(request))

    def _reward(self, graded: bool = False) -> float:
        """Feedback goes by this too, so that no judge model has a part in what the agent is told."""
        verdict = _judge(self.episode.requests[self.number], self.work[self.number], None)
        return reward_for(verdict, self._key, self._start(), self.outcome, graded)

    def _start(self) -> Listing | None:
        return _start(self.episode.requests[self.number])

    def _run(self, call: ToolCall) -> Message:
        result = OVER
        if all(call.name != tool.name for tool in self._problem.tools):
            result = no_such_tool(call.name, self._problem.tools)
        elif not self.over:
            with ending_on_fault(self.rollout):
                sandbox = self._open()
                assert sandbox
                result = sandbox.call(call.name, call.arguments)
            self.over |= result is OVER
        message = Message("tool", result.output, tool_call_id=call.id, is_error=result.is_error)
        self.rollout.messages.append(message)
        return message

    def _open(self, with_history: bool = False) -> Sandbox | None:
        """The workspace at the request, set up when it is first needed. A container gets there by replay."""
        if self._loaded or (tree := self._problem.tree) is None:
            return self._sandbox
        self.outcome = None
        sandbox = self._sandbox = self._sandbox or self._new_sandbox()
        try:
            if with_history or self._container:
                before = self.episode.tree_before(self.number)
                replay(sandbox, before, *self.episode.script(self.number), tree.digest())
            else:
                sandbox.load(tree)
        except BaseException as error:
            self.close()
            if isinstance(error, SandboxBroken):  # The agent has had no part in this request yet.
                raise ReplayMismatch(str(error)) from error
            raise
        self._loaded = True
        return sandbox

    def _new_sandbox(self) -> Sandbox:
        if self._container:
            from rulekeep.sandbox.container.backend import DockerSandbox

            return DockerSandbox(self._container, self._label, self._problem.tools)
        if self._problem.form == "shell":
            raise InputError("A shell history runs real commands, so it needs --sandbox docker.")
        from rulekeep.sandbox.virtual import VirtualSandbox

        return VirtualSandbox()


def _start(request: ScoredRequest) -> Listing | None:
    return None if request.problem.tree is None else request.problem.tree.listing()


def _judge(request: ScoredRequest, work: Work, referee: Voter | None) -> Verdict:
    question = request.problem.request.content
    return judge(request.key, _start(request), *work, question=question, referee=referee)
