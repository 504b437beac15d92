"""The tool process, which answers one JSON line with another. Standard library only."""

from __future__ import annotations

import json
import os
import sys
from base64 import b64decode
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rulekeep.sandbox.container import commands, home
from rulekeep.sandbox.disk import RealDisk, Stat
from rulekeep.sandbox.filetools import refusal, run_tool
from rulekeep.sandbox.limits import to_text
from rulekeep.sandbox.paths import HOME, WORKSPACE, ToolError
from rulekeep.sandbox.snapshot import snapshot
from rulekeep.sandbox.workspace import Place, Workspace

if TYPE_CHECKING:
    from rulekeep.sandbox.container.listener import Listener


class OwnDisk(RealDisk):
    """Takes back any access that a command removed. Modes are no part of a verdict."""

    def listdir(self, path: str) -> list[tuple[str, Stat]]:
        self._allow(path, os.R_OK | os.W_OK | os.X_OK)
        return super().listdir(path)

    def read(self, path: str, start: int, size: int) -> bytes:
        self._allow(path, os.R_OK)
        return super().read(path, start, size)

    def _allow(self, path: str, access: int) -> None:
        if not os.access(self.root + path, access):
            os.chmod(self.root + path, 0o700)


class Guest:
    """Each public method is an operation that the harness can ask for."""

    def __init__(self) -> None:
        self._workspace = Workspace(OwnDisk(WORKSPACE))
        self._listener: Listener | None = None

    def shield(self) -> str | None:
        return commands.shield()

    def clear(self) -> None:
        self._workspace.clear()

    def add(self, entries: Mapping[str, str | None]) -> None:
        self._workspace.add((p, None if data is None else b64decode(data)) for p, data in entries.items())

    def collect(self, folder: str) -> None:
        self._workspace.collect(folder)

    def snapshot(self) -> dict[str, str | None]:
        return snapshot(self._workspace.disk)

    def tool(self, name: str, arguments: Mapping[str, Any]) -> tuple[str, bool]:
        return run_tool(self._workspace, name, arguments)

    def shell(self, command: str, seconds: float) -> tuple[str, bool]:
        self._workspace.forget()
        try:
            return commands.shell(command, seconds)
        except ToolError as error:
            return refusal(error)

    def leave(self, name: str, text: str) -> None:
        """Put a file in the agent's home, in the place of whatever has that name."""
        path = f"{HOME}/{name}"
        if os.path.lexists(path):
            os.unlink(path)
        with open(path, "x", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(text)

    def read_home(self, ours: list[str]) -> dict[str, str]:
        try:
            return home.read(_home_without(ours))
        except OSError as error:  # It is only a record, and must not change the verdict.
            return {"": f"[not saved: {error.strerror}]"}

    def trim_home(self, ours: list[str], limit: int) -> list[str]:
        for folder in ("/tmp", "/dev/shm"):
            if os.access(folder, os.W_OK):
                Workspace(OwnDisk(folder)).clear()
        return home.trim(_home_without(ours), limit)

    def listen(self) -> int:
        """Open the relay's port, and return its number."""
        from rulekeep.sandbox.container.listener import Listener  # Importing http.server slows every start.

        self._listener = self._listener or Listener()
        return int(self._listener.server_address[1])

    def program(self, command: str, environment: Mapping[str, str], seconds: float) -> tuple[int | None, str]:
        assert self._listener
        self._workspace.forget()
        clock = commands.Clock(seconds)
        with self._listener.forwarding(_exchange, clock):
            status, output = commands.run(command, environment, clock)
        return status, to_text(output.tail)


def _home_without(names: list[str]) -> OwnDisk:
    disk = OwnDisk(HOME)
    for name, found in disk.listdir(""):
        if name in names:
            Workspace(disk).remove(Place(name, found))
    return disk


def serve() -> None:
    os.umask(0o022)
    guest = Guest()
    reply: dict[str, Any] = {"done": []}
    while True:
        operations = _exchange(reply)
        try:
            reply = {"done": [getattr(guest, name)(*arguments) for name, *arguments in operations]}
        except ToolError as error:
            reply = {"refused": str(error)}
        except Exception as error:
            reply = {"failed": f"{type(error).__name__}: {error}"}


def _exchange(message: Any) -> Any:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()
    line = sys.stdin.buffer.readline()
    if not line:
        os._exit(0)
    return json.loads(line)
