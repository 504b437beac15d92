"""The Docker backend: one fresh container for each episode."""

import time
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, TypeAlias

from rulekeep.sandbox.arguments import parse_arguments
from rulekeep.sandbox.container import engine
from rulekeep.sandbox.container.channel import Channel
from rulekeep.sandbox.container.launch import create_container, guest_sources
from rulekeep.sandbox.container.programs import Exit, Responder
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError, SandboxBroken, SandboxError
from rulekeep.sandbox.filetools import refusal
from rulekeep.sandbox.paths import ToolError
from rulekeep.sandbox.protocol import Arrival, Call, Collection, Step, ToolResult, ToolSpec
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.sandbox.tree import Listing, Tree

Operation: TypeAlias = tuple[Any, ...]
"""The name of a method of `guest.Guest`, and its arguments."""

_PATIENCE_SECONDS = 120
"""How long a container may be silent, beyond the time that its commands are allowed."""


class DockerSandbox:
    """A `ProgramHost` that offers `tools`: the file tools, the shell, or both. It runs until `close`."""

    def __init__(
        self, settings: ContainerSettings, run_label: str, tools: Sequence[ToolSpec] = FILE_TOOLS
    ) -> None:
        self.settings = settings
        self._tools = {tool.name: tool for tool in tools}
        self._agent_has_acted = False
        self._lost: Exception | None = None
        with ExitStack() as self._resources:
            self._start(run_label)
            if "shell" in self._tools:
                self._require_commands()
            self._resources = self._resources.pop_all()

    def load(self, tree: Tree) -> None:
        self._run([("clear",), _addition(tree)])

    def call(self, name: str, arguments: str) -> ToolResult:
        operation = self._operation(Call(name, arguments))
        if isinstance(operation, ToolResult):
            return operation
        return ToolResult(*self._run([operation], by_agent=operation[0] == "shell")[0])

    def execute(self, steps: Iterable[Step]) -> list[ToolResult]:
        planned = [self._operation(step) for step in steps]
        answers = iter(self._run([step for step in planned if not isinstance(step, ToolResult)]))
        results = (step if isinstance(step, ToolResult) else next(answers) for step in planned)
        return [ToolResult(*result) for result in results if result is not None]

    def snapshot(self) -> Listing:
        return dict(self._run([("snapshot",)])[0])

    def leave(self, name: str, text: str) -> None:
        self._run([("leave", name, text)])

    def read_home(self, ours: Sequence[str]) -> dict[str, str]:
        return dict(self._run([("read_home", ours)])[0])

    def trim_home(self, ours: Sequence[str], limit: int) -> list[str]:
        return list(self._run([("trim_home", ours, limit)])[0])

    def listen(self) -> str:
        self._require_commands()
        return f"http://127.0.0.1:{self._run([('listen',)])[0]}"

    def run_program(
        self, command: str, environment: Mapping[str, str], seconds: float, respond: Responder
    ) -> Exit:
        operation = "program", command, environment, seconds
        return Exit(*self._run([operation], by_agent=True, respond=respond)[0])

    def close(self) -> None:
        self._lost = self._lost or SandboxError("The sandbox is closed.")
        self._resources.close()

    def _start(self, run_label: str) -> None:
        self._client = self._resources.enter_context(engine.connect())
        try:
            image = engine.ensure_image(self._client, self.settings.image)
            self.image_id: str = image["Id"]
            self.container_id = create_container(self._client, image, self.settings, run_label)
            self._resources.callback(engine.remove_container, self._client, self.container_id)
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            self._channel = Channel(self._client.attach_socket(self.container_id, streams))
            self._resources.callback(self._channel.close)
            self._expiry = time.time() + self.settings.lifetime_seconds
            self._client.start(self.container_id)
            self._channel.exchange(guest_sources(), _PATIENCE_SECONDS)
        except (*engine.ENGINE_ERRORS, EOFError, ValueError) as error:
            cause = self._channel.stderr if isinstance(error, EOFError) else engine.reason(error)
            raise SandboxError(
                f"Cannot start a container of {self.settings.image!r}: {cause or 'it ended at once'}. "
                "The image needs python3, 3.8 or later, on its PATH; `rulekeep doctor` checks the rest."
            ) from error
        (self._cannot_run_commands,) = self._run([("shield",)])

    def _require_commands(self) -> None:
        if self._cannot_run_commands:
            raise SandboxError(
                f"The image {self.settings.image!r} cannot run commands: {self._cannot_run_commands}. "
                "Use an image with `sh` and a full python3, such as the default."
            )

    def _operation(self, step: Step) -> Operation | ToolResult:
        """What the container must do for a step, or the result of a call that never gets that far."""
        if isinstance(step, Arrival):
            return _addition(step.files)
        if isinstance(step, Collection):
            return "collect", step.folder
        try:
            arguments = parse_arguments(self._tools, step.name, step.arguments)
        except ToolError as error:
            return ToolResult(*refusal(error))
        if step.name == "shell":
            return "shell", arguments["command"], self.settings.command_seconds
        return "tool", step.name, arguments

    def _run(
        self, operations: Sequence[Operation], by_agent: bool = False, respond: Responder | None = None
    ) -> list[Any]:
        if self._lost:
            raise self._lost
        self._agent_has_acted |= by_agent
        allowed = sum(operation[-1] for operation in operations if operation[0] in ("shell", "program"))
        reply = self._exchange(operations, allowed, by_agent)
        while "request" in reply:
            assert respond
            reply = self._exchange(respond(*reply["request"]), allowed, by_agent)
        if "refused" in reply:
            raise SandboxError(f"Cannot set up the workspace: {reply['refused']}")
        if "failed" in reply:
            kind = SandboxBroken if self._agent_has_acted else SandboxError
            self._lost = kind(f"The tool process failed: {reply['failed']}")
            raise self._lost
        return list(reply["done"])

    def _exchange(self, message: object, allowed: float, by_agent: bool) -> Any:
        patience = min(allowed, self.settings.lifetime_seconds) + _PATIENCE_SECONDS
        try:
            return self._channel.exchange(message, patience)
        except TimeoutError:
            self._lost = SandboxError(f"The container was silent for {patience:g} s.")
        except (EOFError, OSError):
            self._lost = self._why_it_ended(by_agent)
        raise self._lost

    def _why_it_ended(self, by_agent: bool) -> Exception:
        """The agent is blamed only if one of its commands was running, and nothing else explains the end."""
        if time.time() >= self._expiry:
            lifetime = self.settings.lifetime_seconds
            return SandboxError(
                f"The container reached its time limit. Raise lifetime_seconds ({lifetime:g})."
            )
        if by_agent and not engine.was_ended_from_outside(self._client, self.container_id):
            return SandboxBroken("The agent's command ended the container, as by using up its memory.")
        return SandboxError(f"The container was stopped, or its engine was. {self._channel.stderr}".strip())


def prepare(settings: ContainerSettings, run_label: str, tools: Sequence[ToolSpec] = FILE_TOOLS) -> str:
    """Before a run pays for anything: get the image, prove that it starts, and return its id."""
    try:
        with closing(DockerSandbox(settings, run_label, tools)) as sandbox, engine.connect() as client:
            engine.remove_unstarted(client, run_label)
            return sandbox.image_id
    except (SandboxError, *engine.ENGINE_ERRORS) as error:
        raise InputError(str(error)) from error


def _addition(entries: Mapping[str, bytes | None]) -> Operation:
    """In order of path: a shell can see the order of creation, and it must say nothing about the rule."""
    ordered = sorted(entries.items())
    return "add", {path: None if data is None else b64encode(data).decode() for path, data in ordered}
