"""What the file tools print. Recorded histories and both backends share these words.

Standard library only: this file also runs inside containers.
"""

from __future__ import annotations

from collections.abc import Iterable

MOVED = "Moved."
COPIED = "Copied."
DELETED = "Deleted."
CREATED = "Created."
EMPTY = "(empty)"
NO_MATCH = "(no match)"
FOLDER_INFO = "type: directory"


def entries(children: Iterable[tuple[str, bool]]) -> str:
    """`list_directory`: each child's name, and whether it is a folder."""
    lines = [f"[{'DIR' if is_folder else 'FILE'}] {name}" for name, is_folder in sorted(children)]
    return "\n".join(lines) or EMPTY


def tree(paths: Iterable[str]) -> str:
    """`directory_tree`: each file, and each empty folder with a final `/`, from the folder asked for."""
    return "\n".join(sorted(paths)) or EMPTY


def matches(paths: Iterable[str]) -> str:
    """`search_files`: each match, from the top of the workspace."""
    return "\n".join(sorted(paths)) or NO_MATCH


def text(content: str) -> str:
    """`read_text_file`: the text or the lines asked for, line ends kept."""
    return content or EMPTY


def file_info(size: int) -> str:
    return f"type: file\nsize: {size} bytes"


def absent(quoted_path: str) -> str:
    return f"{quoted_path} does not exist."


def written(size: int) -> str:
    return f"Wrote {size} bytes."
