"""How a model's paths and globs are read. Standard library only: also runs in containers."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from rulekeep.sandbox.limits import MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_PATH_DEPTH, to_bytes

WORKSPACE = "/workspace"
"""The absolute form of the workspace, on both backends."""
HOME = "/rulekeep"
"""In a container, the agent's private folder. It is never judged."""


class ToolError(Exception):
    """A call that is refused. Nothing has changed, and the model is told why."""


def resolve(raw: str) -> str:
    """The path from the top of the workspace, which is "". Decided from the text alone."""
    if "\0" in raw:
        raise ToolError("A path cannot hold a NUL character.")
    if len(raw) > 4 * MAX_PATH_BYTES:
        raise ToolError(f"A path can be at most {MAX_PATH_BYTES} bytes long.")
    relative = raw
    if raw.startswith("/"):
        if raw != WORKSPACE and not raw.startswith(WORKSPACE + "/"):
            raise _outside(raw)
        relative = raw[len(WORKSPACE) :]
    parts: list[str] = []
    for part in relative.split("/"):
        if part == "..":
            if not parts:
                raise _outside(raw)
            parts.pop()
        elif part and part != ".":
            parts.append(part)
    path = "/".join(parts)
    check_length(path)
    return path


def check_length(path: str) -> None:
    data = to_bytes(path)
    if len(data) > MAX_PATH_BYTES:
        raise ToolError(f"A path can be at most {MAX_PATH_BYTES} bytes long.")
    if len(data) > MAX_NAME_BYTES and max(map(len, data.split(b"/"))) > MAX_NAME_BYTES:
        raise ToolError(f"A name can be at most {MAX_NAME_BYTES} bytes long.")
    if data.count(b"/") >= MAX_PATH_DEPTH:
        raise ToolError(f"A path can have at most {MAX_PATH_DEPTH} parts.")


def names_a_folder(raw: str) -> bool:
    return raw.endswith(("/", "/.", "/.."))


def quoted(path: str) -> str:
    return f"'{path or '.'}'"


def glob_matches(pattern: str, path: str) -> bool:
    """A pattern with no `/` is tried on the last name; any other on the path, where `**` spans folders."""
    names = path.split("/")
    if "/" not in pattern:
        return _name_matches(pattern, names[-1])
    reached = {0}
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        elif part and part != ".":
            reached = {i + 1 for i in reached if i < len(names) and _name_matches(part, names[i])}
        if not reached:
            return False
    return len(names) in reached


def _name_matches(pattern: str, name: str) -> bool:
    try:
        return fnmatchcase(name, pattern)
    except re.error:  # Before 3.10, Python rejects a range such as [z-a]; later it matches nothing.
        return False


def _outside(raw: str) -> ToolError:
    return ToolError(f"{quoted(raw)} is outside the workspace. Give a path from its top, which is '.'.")
