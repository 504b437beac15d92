"""The few calls of `os` that the file tools need. Standard library only: also runs in containers."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple, Protocol

FILE, FOLDER, LINK, SPECIAL = "file", "folder", "link", "special"
_KINDS = {stat.S_IFREG: FILE, stat.S_IFDIR: FOLDER, stat.S_IFLNK: LINK}


class Stat(NamedTuple):
    kind: str
    size: int = 0
    """0 for all but files."""


def stat_of(mode: int, size: int) -> Stat:
    kind = _KINDS.get(stat.S_IFMT(mode), SPECIAL)
    return Stat(kind, size if kind == FILE else 0)


class Disk(Protocol):
    """Paths are relative to the workspace, which is "". Callers check a path's parents before they use it."""

    def lstat(self, path: str) -> Stat | None: ...

    def listdir(self, path: str) -> list[tuple[str, Stat]]: ...

    def read(self, path: str, start: int, size: int) -> bytes: ...

    def readlink(self, path: str) -> str: ...

    def write(self, path: str, data: bytes) -> None: ...

    def mkdir(self, path: str) -> None: ...

    def rename(self, source: str, destination: str) -> None: ...

    def unlink(self, path: str) -> None: ...

    def rmdir(self, path: str) -> None: ...


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def walk(disk: Disk, folder: str) -> Iterator[tuple[str, Stat]]:
    """All that lies below `folder`, by its path from there. Parents come first; links are not followed."""
    pending = [""]
    while pending:
        below = pending.pop()
        for name, found in disk.listdir(join(folder, below) if below else folder):
            path = join(below, name)
            yield path, found
            if found.kind == FOLDER:
                pending.append(path)


class RealDisk:
    """A folder of the operating system's."""

    def __init__(self, root: str) -> None:
        self.root = os.path.join(root, "")

    def lstat(self, path: str) -> Stat | None:
        try:
            found = os.lstat(self.root + path)
        except FileNotFoundError:
            return None
        return stat_of(found.st_mode, found.st_size)

    def listdir(self, path: str) -> list[tuple[str, Stat]]:
        children = ((name, self.lstat(join(path, name))) for name in os.listdir(self.root + path))
        return [(name, found) for name, found in children if found]

    def read(self, path: str, start: int, size: int) -> bytes:
        # The flags matter if a link or a FIFO has taken the file's place since it was looked at.
        descriptor = os.open(self.root + path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            return os.pread(descriptor, size, start)
        finally:
            os.close(descriptor)

    def readlink(self, path: str) -> str:
        return os.readlink(self.root + path)

    def write(self, path: str, data: bytes) -> None:
        # A file object would double the system calls, and a long history writes thousands of files.
        descriptor = os.open(self.root + path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o666)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        finally:
            os.close(descriptor)

    def mkdir(self, path: str) -> None:
        os.mkdir(self.root + path)

    def rename(self, source: str, destination: str) -> None:
        os.rename(self.root + source, self.root + destination)

    def unlink(self, path: str) -> None:
        os.unlink(self.root + path)

    def rmdir(self, path: str) -> None:
        os.rmdir(self.root + path)
