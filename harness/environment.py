"""One attempt's life: open the sandbox, replay, run calls, judge. All that runs an episode drives this."""

import threading
from copy import deepcopy
from typing import Any, NamedTuple, Self

from rulekeep.agents.model import Model
from rulekeep.agents.prompt_log import PromptLog
from rulekeep.agents.rollout import Ending, Rollout
from rulekeep.agents.scaffold import Scaffold
from rulekeep.agents.session import OnResult, ending_on_fault, no_such_tool, roll_out
from rulekeep.chat import read_reply, sendable
from rulekeep.config.suite import container_settings
from rulekeep.judges.judge import check_key, judge, reward_for
from rulekeep.judges.referee import Voter
from rulekeep.judges.verdict import Verdict
from rulekeep.judges.view import EvidenceView, evidence_view, program_view
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError, SandboxError, unknown
from rulekeep.sandbox.protocol import Sandbox, ToolResult
from rulekeep.sandbox.replay import replay
from rulekeep.sandbox.tree import Listing, Tree
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.messages import Message, ToolCall, tool_to_chat

REWARDS = ("binary", "graded")
OVER = ToolResult("Error: this episode is over. Stop here.", is_error=True)


class Observation(NamedTuple):
    """All that the agent may see at the start, in the shape of OpenAI's chat API."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]


class StepResult(NamedTuple):
    messages: list[dict[str, Any]]
    """What to add to the conversation after the agent's message."""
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
        self._was_reset = False
        self.outcome: Listing | None
        self._prompts: PromptLog | None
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
        check_key(self._key, self._start())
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
        self.end("turn_limit" if reply.tool_calls else "finished")
        if self.rollout.ending == "error":
            raise SandboxError(self.rollout.error)
        verdict = self.judge()
        reward = reward_for(verdict, self._key, self._start(), self.outcome, self._graded)
        if self._number + 1 < len(self.episode.requests):
            self._begin(self._number + 1)
            results += self._problem.messages[1:]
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

    def play(
        self,
        model: Model,
        scaffold: Scaffold,
        max_output: int | None = None,
        window: int | None = None,
        on_result: OnResult | None = None,
    ) -> Self:
        """Let a scaffold run the loop, to the end. It is handed the problem and the sandbox, never this."""
        limits = {"max_turns": self._max_turns, "max_output": max_output, "window": window}
        tokenizer = self.episode.spec.tokenizer
        self._prompts = PromptLog(model, self._problem.request)
        if self._problem.form != "completion":  # That form has no scaffold, and scores one whole prompt.
            model = self._prompts
        self.rollout = roll_out(
            self._problem, model, scaffold, self._open(), tokenizer=tokenizer, on_result=on_result, **limits
        )
        self.over = True
        return self.end()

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

    def end(self, ending: Ending = "finished", error: str | None = None) -> Self:
        """Stop, take down the workspace as it was left, and close it."""
        with self._lock:
            self.stop(ending, error)
            blamed = self.rollout.ending in ("broke_sandbox", "overflow", "error")
            if self._sandbox:
                with ending_on_fault(Rollout() if blamed else self.rollout):
                    self.outcome = self._sandbox.snapshot()
            self.close()
        return self

    def adopt(self, rollout: Rollout, outcome: Listing | None) -> Self:
        """End with work that was done elsewhere, or earlier."""
        self.close()
        self.rollout, self.outcome = rollout, outcome
        return self

    def judge(self) -> Verdict:
        """The verdict on the request that has ended."""
        question = self._problem.request.content
        return judge(
            self._key, self._start(), self.rollout, self.outcome, question=question, referee=self._referee
        )

    def evidence_view(self) -> EvidenceView | None:
        """How much of the evidence the model was sent during `play`."""
        if self._prompts is None:
            return None
        if self.rollout.activity:
            return program_view(self._problem, self._key.evidence, self.rollout.activity)
        return evidence_view(self._problem.messages, self._key.evidence, self._prompts)

    def replay(self) -> None:
        """Execute the history. `ReplayMismatch` is raised if a result or the end state is not as recorded."""
        with self:
            self._open(with_history=True)

    def _begin(self, number: int) -> None:
        request = self.episode.requests[number]
        self._number, self._problem, self._key = number, request.problem, request.key
        self.rollout = Rollout()
        self._prompts = None
        self.outcome = self._start()  # Until a sandbox is opened, nothing can have changed.
        self.over, self.turns = False, 0

    def _start(self) -> Listing | None:
        return None if self._problem.tree is None else self._problem.tree.listing()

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
        """The workspace at the request, opened when it is first needed. A container gets there by replay."""
        if self._sandbox or (tree := self._problem.tree) is None:
            return self._sandbox
        self.outcome = None
        if self._container:
            from rulekeep.sandbox.container.backend import DockerSandbox

            self._sandbox = DockerSandbox(self._container, self._label, self._problem.tools)
        elif self._problem.form == "shell":
            raise InputError("A shell history runs real commands, so it needs --sandbox docker.")
        else:
            from rulekeep.sandbox.virtual import VirtualSandbox

            self._sandbox = VirtualSandbox()
        try:
            if (with_history or self._container) and not self._number:
                replay(
                    self._sandbox, self.episode.first_tree or Tree(), *self.episode.script(), tree.digest()
                )
            else:
                self._sandbox.load(tree)
        except BaseException:
            self.close()
            raise
        return self._sandbox
