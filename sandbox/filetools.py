"""The ten file tools, written once for both backends. Standard library only: also runs in containers."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from rulekeep.sandbox import outputs
from rulekeep.sandbox.disk import FILE, FOLDER, join, walk
from rulekeep.sandbox.limits import CUT_MARKER, MAX_NAME_BYTES, MAX_OUTPUT_BYTES, capped, to_bytes, to_text
from rulekeep.sandbox.paths import ToolError, glob_matches, names_a_folder, quoted
from rulekeep.sandbox.workspace import Place, Workspace, not_a_folder

_HALF_CHARACTER = re.compile(rb"\A[\x80-\xbf]{1,3}")


def list_directory(workspace: Workspace, path: str) -> str:
    children = workspace.disk.listdir(_folder(workspace, path))
    return _shown(outputs.entries((name, found.kind == FOLDER) for name, found in children))


def directory_tree(workspace: Workspace, path: str) -> str:
    found = dict(walk(workspace.disk, _folder(workspace, path)))
    occupied = {below.rpartition("/")[0] for below in found}
    leaves = (below + "/" * (stat.kind == FOLDER) for below, stat in found.items() if below not in occupied)
    return _shown(outputs.tree(leaves))


def read_text_file(workspace: Workspace, path: str, head: int = 0, tail: int = 0) -> str:
    place = _existing(workspace, path)
    assert place.stat
    if place.stat.kind != FILE:
        raise ToolError(f"{quoted(place.path)} is not a regular file.")
    if head and tail:
        raise ToolError("Give head or tail, not both.")
    size = min(place.stat.size, MAX_OUTPUT_BYTES + 1)
    if tail:
        return outputs.text(_last_lines(workspace.disk.read(place.path, place.stat.size - size, size), tail))
    data = workspace.disk.read(place.path, 0, size)
    return outputs.text(capped(b"".join(_lines(data)[:head]) if head else data))


def search_files(workspace: Workspace, path: str, pattern: str) -> str:
    folder = _folder(workspace, path)
    if len(to_bytes(pattern)) > MAX_NAME_BYTES:
        raise ToolError(f"A pattern can be at most {MAX_NAME_BYTES} bytes long.")
    found = (below for below, _ in walk(workspace.disk, folder) if glob_matches(pattern, below))
    return _shown(outputs.matches(join(folder, below) for below in found))


def get_file_info(workspace: Workspace, path: str) -> str:
    found = _existing(workspace, path).stat
    assert found
    if found.kind == FILE:
        return outputs.file_info(found.size)
    return outputs.FOLDER_INFO if found.kind == FOLDER else f"type: {found.kind}"


def write_file(workspace: Workspace, path: str, content: str) -> str:
    place = workspace.locate(path)
    if names_a_folder(path):
        raise _needs_a_name(path)
    data = content.encode()
    workspace.write(place, data)
    return outputs.written(len(data))


def create_directory(workspace: Workspace, path: str) -> str:
    workspace.make_folder(workspace.locate(path))
    return outputs.CREATED


def move_file(workspace: Workspace, source: str, destination: str) -> str:
    workspace.move(*_ends(workspace, source, destination))
    return outputs.MOVED


def copy_file(workspace: Workspace, source: str, destination: str) -> str:
    workspace.copy(*_ends(workspace, source, destination))
    return outputs.COPIED


def delete_path(workspace: Workspace, path: str) -> str:
    place = _existing(workspace, path)
    if not place.path:
        raise ToolError("The workspace itself cannot be deleted.")
    workspace.remove(place)
    return outputs.DELETED


TOOLS: Mapping[str, Callable[..., str]] = {
    "list_directory": list_directory,
    "directory_tree": directory_tree,
    "read_text_file": read_text_file,
    "search_files": search_files,
    "get_file_info": get_file_info,
    "write_file": write_file,
    "create_directory": create_directory,
    "move_file": move_file,
    "copy_file": copy_file,
    "delete_path": delete_path,
}


def run_tool(workspace: Workspace, name: str, arguments: Mapping[str, Any]) -> tuple[str, bool]:
    """The output of a call whose arguments fit its schema, and whether it is an error."""
    try:
        return TOOLS[name](workspace, **arguments), False
    except ToolError as error:
        return refusal(error)


def refusal(error: ToolError) -> tuple[str, bool]:
    return _shown(f"Error: {error}"), True


def _shown(text: str) -> str:
    return capped(to_bytes(text))


def _lines(data: bytes) -> list[bytes]:
    """As `head` and `tail` count them: only a line feed ends a line."""
    *ended, rest = data.split(b"\n")
    return [line + b"\n" for line in ended] + [rest] * bool(rest)


def _last_lines(end_of_file: bytes, count: int) -> str:
    data = b"".join(_lines(end_of_file)[-count:])
    if len(data) <= MAX_OUTPUT_BYTES:
        return to_text(data)
    return f"{CUT_MARKER}\n{to_text(_HALF_CHARACTER.sub(b'', data[-MAX_OUTPUT_BYTES:]))}"


def _existing(workspace: Workspace, raw: str) -> Place:
    place = workspace.locate(raw)
    if place.stat is None:
        raise ToolError(outputs.absent(quoted(place.path)))
    if place.stat.kind != FOLDER and names_a_folder(raw):
        raise not_a_folder(place.path, place.stat)
    return place


def _folder(workspace: Workspace, raw: str) -> str:
    place = _existing(workspace, raw)
    if place.stat and place.stat.kind != FOLDER:
        raise not_a_folder(place.path, place.stat)
    return place.path


def _ends(workspace: Workspace, source: str, destination: str) -> tuple[Place, Place]:
    """The two ends of a move or a copy."""
    old, new = _existing(workspace, source), workspace.locate(destination)
    if not old.path:
        raise ToolError("The workspace itself cannot be moved or copied.")
    if new.stat:
        hint = " Give the full new path, the name included." if new.stat.kind == FOLDER else ""
        raise ToolError(f"{quoted(new.path)} already exists.{hint}")
    if new.path.startswith(old.path + "/"):
        raise ToolError(f"{quoted(old.path)} cannot be put inside itself.")
    if old.stat and old.stat.kind != FOLDER and names_a_folder(destination):
        raise _needs_a_name(destination)
    return old, new


def _needs_a_name(raw: str) -> ToolError:
    return ToolError(f"{quoted(raw)} names a folder. Give the file's full path, the name included.")
