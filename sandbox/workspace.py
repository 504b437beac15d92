"""A disk that stays within the limits. Standard library only: also runs in containers.

Every change is checked in full before the disk is touched, so a refusal changes nothing, and no
backend's own way of failing ever shows.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from rulekeep.sandbox.disk import FILE, FOLDER, LINK, Disk, Stat, walk
from rulekeep.sandbox.limits import MAX_ENTRIES, MAX_FILE_BYTES, MAX_TOTAL_BYTES
from rulekeep.sandbox.paths import ToolError, check_length, quoted, resolve


class Place(NamedTuple):
    """A path whose existing parents are all real folders."""

    path: str
    stat: Stat | None
    missing: tuple[str, ...] = ()
    """The parents that do not exist, outermost first."""


def not_a_folder(path: str, found: Stat) -> ToolError:
    if found.kind == LINK:
        return ToolError(f"{quoted(path)} is a link, and links are not followed.")
    return ToolError(f"{quoted(path)} is not a folder.")


class Workspace:
    def __init__(self, disk: Disk) -> None:
        self.disk = disk
        self._used: tuple[int, int] | None = None
        self._folders: set[str] = set()
        """Paths known to be real folders all the way down, so that each is looked at once."""

    def forget(self) -> None:
        """Something else is about to change the disk, so all that is known of it must be learnt again."""
        self._used = None
        self._folders.clear()

    def locate(self, raw: str) -> Place:
        path = resolve(raw)
        missing: list[str] = []
        end = -1 if path.rpartition("/")[0] in self._folders else path.find("/")
        while end != -1:
            parent = path[:end]
            found = None if missing else self.disk.lstat(parent)
            if found is None:
                missing.append(parent)
            elif found.kind != FOLDER:
                raise not_a_folder(parent, found)
            else:
                self._folders.add(parent)
            end = path.find("/", end + 1)
        return Place(path, None if missing else self.disk.lstat(path), tuple(missing))

    def make_folder(self, place: Place) -> None:
        if place.stat is None:
            self._make_room(place, 1, 0)
            self.disk.mkdir(place.path)
        elif place.stat.kind != FOLDER:
            raise ToolError(f"{quoted(place.path)} already exists, and is not a folder.")

    def write(self, place: Place, data: bytes) -> None:
        if place.stat and place.stat.kind != FILE:
            raise ToolError(f"{quoted(place.path)} already exists, and is not a regular file.")
        if len(data) > MAX_FILE_BYTES:
            raise ToolError(f"A file can hold at most {MAX_FILE_BYTES} bytes.")
        self._make_room(place, 0 if place.stat else 1, len(data) - (place.stat.size if place.stat else 0))
        self.disk.write(place.path, data)

    def move(self, source: Place, destination: Place) -> None:
        contents = self._contents(source)
        for below, _ in contents:
            check_length(destination.path + below)
        self._make_room(destination, 0, 0)
        self._folders.difference_update(source.path + below for below, _ in contents)
        self.disk.rename(source.path, destination.path)

    def copy(self, source: Place, destination: Place) -> None:
        contents = self._contents(source)
        for below, found in contents:
            if found.kind not in (FILE, FOLDER):
                raise ToolError(f"{quoted(source.path + below)} is neither a regular file nor a folder.")
            check_length(destination.path + below)
        self._make_room(destination, len(contents), sum(found.size for _, found in contents))
        for below, found in contents:
            if found.kind == FOLDER:
                self.disk.mkdir(destination.path + below)
            else:
                self.disk.write(destination.path + below, self.disk.read(source.path + below, 0, found.size))

    def remove(self, place: Place) -> None:
        contents = self._contents(place)
        for below, found in reversed(contents):
            self._folders.discard(place.path + below)
            (self.disk.rmdir if found.kind == FOLDER else self.disk.unlink)(place.path + below)
        if self._used:
            self._used = self._used[0] - len(contents), self._used[1] - sum(f.size for _, f in contents)

    def add(self, entries: Iterable[tuple[str, bytes | None]]) -> None:
        """Put files in place, and folders where the content is None."""
        for path, data in entries:
            if data is None:
                self.make_folder(self.locate(path))
            else:
                self.write(self.locate(path), data)

    def collect(self, folder: str) -> None:
        place = self.locate(folder)
        if not place.path or place.stat is None:
            raise ToolError(f"There is no folder {quoted(folder)} to collect.")
        self.remove(place)

    def clear(self) -> None:
        for name, found in self.disk.listdir(""):
            self.remove(Place(name, found))

    def _contents(self, place: Place) -> list[tuple[str, Stat]]:
        """The place itself and all below it, parents first, each by what follows the place's own path."""
        assert place.stat
        if place.stat.kind != FOLDER:
            return [("", place.stat)]
        return [("", place.stat), *sorted(("/" + path, found) for path, found in walk(self.disk, place.path))]

    def _make_room(self, place: Place, entries: int, size: int) -> None:
        """Account for what is about to be added at `place`, and make its missing parents."""
        if self._used is None:
            sizes = [found.size for _, found in walk(self.disk, "")]
            self._used = len(sizes), sum(sizes)
        entries += len(place.missing)
        if entries > 0 and self._used[0] + entries > MAX_ENTRIES:
            raise ToolError(f"The workspace can hold at most {MAX_ENTRIES} files and folders.")
        if size > 0 and self._used[1] + size > MAX_TOTAL_BYTES:
            raise ToolError(f"The workspace can hold at most {MAX_TOTAL_BYTES} bytes.")
        self._used = self._used[0] + entries, self._used[1] + size
        for parent in place.missing:
            self.disk.mkdir(parent)
