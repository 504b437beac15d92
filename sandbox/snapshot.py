"""Lists and hashes a disk, whatever was done to it. Standard library only: also runs in containers."""

from __future__ import annotations

from hashlib import sha256

from rulekeep.sandbox.disk import FILE, FOLDER, LINK, Disk, join
from rulekeep.sandbox.limits import MAX_PATH_BYTES, MAX_TOTAL_BYTES, to_bytes, to_text

MAX_LISTED = 100_000
MAX_HASHED_BYTES = 4 * MAX_TOTAL_BYTES
"""Sparse files and hard links can make a small disk look endless."""
_CHUNK = 1 << 20


class TooManyEntries(Exception):
    """The disk holds more than `MAX_LISTED` entries."""


def snapshot(disk: Disk) -> dict[str, str | None]:
    """A `Listing`. What cannot be hashed gets a word in place of a hash, so it never equals a goal."""
    listing: dict[str, str | None] = {}
    files: list[tuple[int, str]] = []
    pending = [""]
    while pending:
        folder = pending.pop()
        for name, found in disk.listdir(folder):
            path = join(folder, name)
            if len(to_bytes(path)) > MAX_PATH_BYTES:
                listing[path] = "too-deep"
            elif found.kind == FOLDER:
                listing[path] = None
                pending.append(path)
            elif found.kind == FILE:
                files.append((found.size, path))
            else:
                listing[path] = f"link:{_escaped(disk.readlink(path))}" if found.kind == LINK else "special"
        if len(listing) + len(files) > MAX_LISTED:
            raise TooManyEntries
    budget = MAX_HASHED_BYTES
    for size, path in sorted(files):  # Smallest first: one huge file must not hide the state of the rest.
        budget -= size
        listing[path] = _hash(disk, path, size) if budget >= 0 else "too-large"
    return {_escaped(path): listing[path] for path in sorted(listing)}


def _hash(disk: Disk, path: str, size: int) -> str:
    hasher = sha256()
    for start in range(0, size, _CHUNK):
        hasher.update(disk.read(path, start, min(_CHUNK, size - start)))
    return hasher.hexdigest()


def _escaped(name: str) -> str:
    return to_text(to_bytes(name))
