"""What an agent program keeps from one launch to the next. Standard library only."""

from __future__ import annotations

from rulekeep.sandbox.disk import FILE, FOLDER, LINK, Disk, Stat, walk
from rulekeep.sandbox.limits import to_bytes, to_text

MAX_FILES = 200
MAX_FILE_BYTES = 100_000
MAX_BYTES = 1_000_000


def read(disk: Disk) -> dict[str, str]:
    """Path -> text, smallest first and within the limits above."""
    files = sorted((found.size, path) for path, found in walk(disk, "") if found.kind == FILE)
    texts, room = {}, MAX_BYTES
    for size, path in files[:MAX_FILES]:
        data = disk.read(path, 0, min(room, MAX_FILE_BYTES))
        data = b"" if b"\0" in data else data
        room -= len(data)
        cut = f"[{size - len(data):,} bytes not saved]" * (len(data) < size)
        texts[_shown(path)] = to_text(data) + cut
    return texts


def trim(disk: Disk, limit: int) -> list[str]:
    """Remove the largest files until the rest fit. Names count too, since they can hold text."""
    entries = list(walk(disk, ""))
    files = sorted((_size(disk, path, found), path) for path, found in entries if found.kind != FOLDER)
    total, removed = sum(size for size, _ in files), []
    while total > limit:
        size, path = files.pop()
        disk.unlink(path)
        total -= size
        removed.append(_shown(path))
    for path, found in reversed(entries):
        if found.kind == FOLDER and not disk.listdir(path):
            disk.rmdir(path)
    return removed[:MAX_FILES]


def _size(disk: Disk, path: str, found: Stat) -> int:
    return found.size + len(to_bytes(path + (disk.readlink(path) if found.kind == LINK else "")))


def _shown(path: str) -> str:
    return to_text(to_bytes(path))
