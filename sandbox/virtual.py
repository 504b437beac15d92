"""The virtual backend: a workspace in memory, on a pyfakefs file system of its own."""

import threading
from collections.abc import Iterable
from typing import cast

from pyfakefs.fake_file import FakeDirectory, FakeFile
from pyfakefs.fake_filesystem import FakeFilesystem

from rulekeep.sandbox.arguments import parse_arguments
from rulekeep.sandbox.disk import FOLDER, Stat, stat_of
from rulekeep.sandbox.errors import SandboxError
from rulekeep.sandbox.filetools import refusal, run_tool
from rulekeep.sandbox.paths import WORKSPACE, ToolError
from rulekeep.sandbox.protocol import Arrival, Call, Step, ToolResult
from rulekeep.sandbox.snapshot import snapshot
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.sandbox.tree import Listing, Tree
from rulekeep.sandbox.workspace import Workspace

_TOOLS = {tool.name: tool for tool in FILE_TOOLS}
_A_FOLDER = Stat(FOLDER)
# pyfakefs reads the process's umask by setting it and setting it back, which two threads can leave wrong.
_UMASK_LOCK = threading.Lock()


class FakeDisk:
    """A `Disk` on pyfakefs's file and folder objects.

    Its `os` module would parse and resolve every path again, at many times the cost, though the tool
    layer has checked them all.
    """

    def __init__(self) -> None:
        with _UMASK_LOCK:
            self.filesystem = FakeFilesystem()
        self.filesystem.is_case_sensitive = True
        self._top = self.filesystem.create_dir(WORKSPACE, apply_umask=False)

    def lstat(self, path: str) -> Stat | None:
        folder, name = self._parent(path)
        node = folder.entries.get(name) if path else folder
        return None if node is None else _stat(node)

    def listdir(self, path: str) -> list[tuple[str, Stat]]:
        folder, _ = self._parent(path and path + "/")
        return [(name, _stat(node)) for name, node in folder.entries.items()]

    def read(self, path: str, start: int, size: int) -> bytes:
        return self._content(path)[start : start + size]

    def readlink(self, path: str) -> str:
        return self._content(path).decode()

    def write(self, path: str, data: bytes) -> None:
        folder, name = self._parent(path)
        if name in folder.entries:
            folder.remove_entry(name)
        file = FakeFile(name, contents=cast(str, data), filesystem=self.filesystem)  # It takes bytes too.
        folder.add_entry(file)

    def mkdir(self, path: str) -> None:
        folder, name = self._parent(path)
        folder.add_entry(FakeDirectory(name, filesystem=self.filesystem))

    def rename(self, source: str, destination: str) -> None:
        folder, name = self._parent(source)
        node = folder.entries[name]
        folder.remove_entry(name, recursive=False)
        folder, node.name = self._parent(destination)  # type: ignore[assignment]
        folder.add_entry(node)

    def unlink(self, path: str) -> None:
        folder, name = self._parent(path)
        folder.remove_entry(name, recursive=False)

    rmdir = unlink

    def _parent(self, path: str) -> tuple[FakeDirectory, str]:
        *folders, name = path.split("/")
        node = self._top
        for folder in folders:
            node = node.entries[folder]  # type: ignore[assignment]
        return node, name

    def _content(self, path: str) -> bytes:
        folder, name = self._parent(path)
        return folder.entries[name].byte_contents or b""


def _stat(node: FakeFile) -> Stat:
    if isinstance(node, FakeDirectory):
        return _A_FOLDER
    return stat_of(node.stat_result.st_mode, node.stat_result.st_size)


class VirtualSandbox:
    """Offers the file tools. It patches nothing and never touches the real disk."""

    def __init__(self) -> None:
        self.disk = FakeDisk()
        self._workspace = Workspace(self.disk)

    def load(self, tree: Tree) -> None:
        self._workspace.clear()
        try:
            self._workspace.add(tree.items())
        except ToolError as error:
            raise SandboxError(f"Cannot set up the workspace: {error}") from error

    def call(self, name: str, arguments: str) -> ToolResult:
        try:
            parsed = parse_arguments(_TOOLS, name, arguments)
        except ToolError as error:
            return ToolResult(*refusal(error))
        return ToolResult(*run_tool(self._workspace, name, parsed))

    def execute(self, steps: Iterable[Step]) -> list[ToolResult]:
        results = []
        try:
            for step in steps:
                if isinstance(step, Call):
                    results.append(self.call(*step))
                elif isinstance(step, Arrival):
                    self._workspace.add(step.files.items())
                else:
                    self._workspace.collect(step.folder)
        except ToolError as error:
            raise SandboxError(f"Cannot set up the workspace: {error}") from error
        return results

    def snapshot(self) -> Listing:
        return snapshot(self.disk)

    def close(self) -> None:
        """Nothing is held but memory."""
