"""A history's calls as each agent's own shell tool would have made them, and back again."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rulekeep.agents.models.wire import json_object
from rulekeep.sandbox import outputs
from rulekeep.tasks.fs.calls import as_shell
from rulekeep.tasks.messages import Message, ToolCall

_EXIT = re.compile(r"\n?\[exit (\d+)\]\Z")
_STATUS = re.compile(
    r"\A(?:Exit code|(?:Chunk ID.*\n)?(?:Wall time.*\n)?Process exited with code) (\d+)\n?"
    r"(?:Original token count.*\n)?(?:Output:\n?)?"
)


class ShellTool(NamedTuple):
    name: str
    argument: str
    nothing: str
    """What it gives for a command that succeeds in silence."""
    done: str = "{output}"
    failed: str = "Exit code {status}\n{output}"
    separators: tuple[str, str] = (", ", ": ")
    """Of its arguments, as they reach the relay."""

    def own(self, history: Sequence[Message]) -> list[Message]:
        """One message for each of the history's. A call that no command stands for stays as it is."""
        return [
            self._result(one)
            if one.role == "tool"
            else one._replace(tool_calls=(*map(self.call, one.tool_calls),))
            for one in as_shell(history)
        ]

    def call(self, call: ToolCall) -> ToolCall:
        if call.name != "shell" or self.name == "shell":
            return call
        arguments = {self.argument: json.loads(call.arguments)["command"]}
        return ToolCall(
            call.id, self.name, json.dumps(arguments, ensure_ascii=False, separators=self.separators)
        )

    def ours(self, message: Message) -> Message:
        """A message of the agent's conversation, as it would be with our `shell`."""
        if message.role == "tool":
            status = _STATUS.match(message.content)
            output = message.content[status.end() if status else 0 :]
            output = outputs.EMPTY if output in ("", self.nothing) else output
            failed = status and status[1] != "0"
            return message._replace(content=f"{output}\n[exit {status[1]}]" if status and failed else output)
        return message._replace(tool_calls=tuple(map(self._our_call, message.tool_calls)))

    def _our_call(self, call: ToolCall) -> ToolCall:
        command = (json_object(call.arguments) or {}).get(self.argument)
        return (
            ToolCall(call.id, "shell", json.dumps({"command": command})) if call.name == self.name else call
        )

    def _result(self, message: Message) -> Message:
        if self.name == "shell":
            return message
        status = _EXIT.search(message.content) if message.is_error else None
        output = message.content[: status.start() if status else None]
        output = "" if output == outputs.EMPTY else output
        if message.is_error:
            return message._replace(
                content=self.failed.format(status=status[1] if status else 1, output=output)
            )
        return message._replace(content=self.done.format(output=output) or self.nothing)


_CODEX = "Process exited with code {status}\nOutput:\n{output}"

SHELL_TOOLS: Mapping[str, ShellTool] = {
    "chat": ShellTool("shell", "command", outputs.EMPTY),
    "claude-code": ShellTool("Bash", "command", "(Bash completed with no output)"),
    "codex": ShellTool("exec_command", "cmd", "", _CODEX.replace("{status}", "0"), _CODEX),
    "opencode": ShellTool("bash", "command", "(no output)", separators=(",", ":")),
}
"""By the format of the agent's conversation."""
