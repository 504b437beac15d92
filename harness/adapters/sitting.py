"""One attempt whose loop is someone else's: we hold the workspace, run the calls, and keep the record."""

import threading

from rulekeep.agents.rollout import Ending, Rollout
from rulekeep.runs.preparation import open_sandbox, replay_history
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import SandboxBroken, SandboxError
from rulekeep.sandbox.protocol import Sandbox, ToolResult
from rulekeep.sandbox.tree import Listing
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.messages import Message, ToolCall

OVER = ToolResult("Error: this episode is over. Stop here.", is_error=True)


class Sitting:
    """Calls may come from several threads. The workspace is opened when it is first needed."""

    def __init__(self, episode: Episode, container: ContainerSettings | None = None, label: str = "") -> None:
        self.episode = episode
        self.rollout = Rollout()
        self.over = False
        self._container, self._label = container, label
        self._sandbox: Sandbox | None = None
        self._lock = threading.Lock()
        self.calls = 0

    def call(self, name: str, arguments: str) -> ToolResult:
        with self._lock:
            if self.over:
                return OVER
            self.calls += 1
            call = ToolCall(f"call_{self.calls}", name, arguments)
            output, is_error = result = self._run(call)
            self.rollout.messages += [
                Message("assistant", tool_calls=(call,)),
                Message("tool", output, tool_call_id=call.id, is_error=is_error),
            ]
            return result

    def stop(self, ending: Ending, error: str | None = None) -> None:
        """No further call is run. The first ending stands."""
        if not self.over:
            self.over, self.rollout.ending, self.rollout.error = True, ending, error

    def end(self, ending: Ending = "finished", error: str | None = None) -> Listing | None:
        """The workspace as it was left, if there is one."""
        with self._lock:
            self.stop(ending, error)
            tree = self.episode.problem.tree
            if self._sandbox is None:
                return None if tree is None else tree.listing()
            try:
                return self._sandbox.snapshot()
            except (SandboxBroken, SandboxError) as fault:
                if self.rollout.ending not in ("broke_sandbox", "error"):
                    self.rollout.ending, self.rollout.error = _ending_of(fault), str(fault)
                return None
            finally:
                self._sandbox.close()

    def _run(self, call: ToolCall) -> ToolResult:
        if all(call.name != tool.name for tool in self.episode.problem.tools):
            return ToolResult(f"Error: there is no tool named {call.name[:80]!r}.", is_error=True)
        try:
            return self._open().call(call.name, call.arguments)
        except (SandboxBroken, SandboxError) as fault:
            self.stop(_ending_of(fault), str(fault))
            return OVER

    def _open(self) -> Sandbox:
        if self._sandbox is None:
            assert self.episode.problem.tree is not None
            self._sandbox = open_sandbox(self.episode, self._container, self._label)
            if self._container:
                replay_history(self.episode, self._sandbox)
            else:
                self._sandbox.load(self.episode.problem.tree)
        return self._sandbox


def _ending_of(fault: Exception) -> Ending:
    return "broke_sandbox" if isinstance(fault, SandboxBroken) else "error"
