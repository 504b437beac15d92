"""From a commit, whose changes happen at once, to operations that can be done one by one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from hashlib import sha1, sha256
from typing import NamedTuple

from rulekeep.sandbox.tree import parents, under
from rulekeep.tasks.fs.journal import Operation
from rulekeep.tasks.imported.recording import Files, Recording

_EMPTY = {hashed(b"blob 0\0").hexdigest() for hashed in (sha1, sha256)}
_NOT_FILES = {"120000": "Symbolic links left out", "160000": "Submodules left out"}


class Difference(NamedTuple):
    """A line of git's raw diff."""

    status: str
    source: str
    target: str
    mode: str
    blob: str


class Commits:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.blobs: dict[str, str] = {}
        """By path, as they are now."""
        self._holders: dict[str, dict[str, None]] = defaultdict(dict)
        self._left_out: set[str] = set()

    def add(self, subject: str, merge: bool, differences: Sequence[Difference]) -> None:
        recording = self._recording
        written, gone, origins = self._read(differences)
        self._pair_equal(written, gone, origins)
        vacated = gone | (origins.keys() & self.blobs.keys())
        moves: dict[str, str] = {}
        for target, source in origins.items():
            if source in vacated:
                moves.setdefault(source, target)

        recording.begin(f"Commit: {subject}")
        for path in sorted(vacated - moves.keys()):
            recording.do(Operation("delete", path))
        for operation in _in_order(moves, recording.files):
            recording.do(operation)
        for target, source in origins.items():
            if moves.get(source) != target:
                recording.do(Operation("copy", moves.get(source, source), target))
        for path in sorted(written.keys() - recording.files.paths, key=lambda path: path.rpartition("/")):
            recording.do(Operation("write", path))

        for path in (gone | written.keys()) & self.blobs.keys():
            del self._holders[self.blobs.pop(path)][path]
        for path, blob in written.items():
            self.blobs[path], self._holders[blob][path] = blob, None
        if not recording.steps[-1].operations:
            recording.remarks["Commits left out, as they add, move and delete no file"] += 1
        elif merge:
            recording.remarks["Merges, each taken as one commit, without the steps of its branch"] += 1

    def _read(self, differences: Sequence[Difference]) -> tuple[dict[str, str], set[str], dict[str, str]]:
        """Path -> new blob; the paths whose files leave; and path -> where git says its file is from."""
        written, gone, origins = {}, set(), {}
        # Of the paths that one file reaches, the one that git calls a rename is the move.
        for status, raw_source, raw_target, mode, blob in sorted(differences, key=lambda d: d.status != "R"):
            source, target = map(self._recording.spell, (raw_source, raw_target))
            if status == "R" and source:
                gone.add(source)
            if target and mode.startswith("100"):
                written[target] = blob
                if source and source != target and source in self.blobs:
                    origins[target] = source
                continue
            if target:
                gone.add(target)
            if status != "D" and raw_target not in self._left_out:
                self._left_out.add(raw_target)
                self._recording.remarks[
                    _NOT_FILES.get(mode, "Files left out, as their paths are too long")
                ] += 1
        return written, gone & self.blobs.keys(), origins

    def _pair_equal(self, written: Mapping[str, str], gone: Set[str], origins: dict[str, str]) -> None:
        """Git sees a swap or a chain of small files as edits, and misses a copy of an unedited file."""
        leaving: dict[str, list[str]] = defaultdict(list)
        for path in sorted((gone | written.keys()) - {*origins.values()}, reverse=True):
            if path in self.blobs and self.blobs[path] != written.get(path):
                leaving[self.blobs[path]].append(path)
        for path, blob in written.items():
            if path in origins or blob in _EMPTY or blob == self.blobs.get(path):
                continue
            if source := leaving[blob].pop() if leaving[blob] else next(iter(self._holders[blob]), None):
                origins[path] = source
        # A file that is given the text of another, which stays, has only been edited.
        while edited := [
            path
            for path, source in origins.items()
            if path in self.blobs and path not in gone
            if source not in gone and source not in origins
        ]:
            for path in edited:
                del origins[path]


def _in_order(moves: Mapping[str, str], files: Files) -> Iterator[Operation]:
    """Each is to be done before the next is asked for. Where files wait for each other, one steps aside."""
    waiting = dict(moves)
    needed = {path for target in moves.values() for path in (target, *parents(target))}
    while before := len(waiting):
        for source, target in list(waiting.items()):
            if files.is_free(target):
                del waiting[source]
                yield Operation("move", source, target)
        if len(waiting) == before:
            blocker, target = _in_a_ring(waiting)
            aside = f"{min(blocker, target, key=len)}.tmp"
            while aside in needed or not files.is_free(aside):
                aside += "~"
            waiting[aside] = waiting.pop(blocker)
            yield Operation("move", blocker, aside)


def _in_a_ring(waiting: Mapping[str, str]) -> tuple[str, str]:
    """A file that waits, through others, for itself; and a path that it is in the way of."""
    source, seen = next(iter(waiting)), set()
    while True:
        seen.add(source)
        target = waiting[source]
        above = (path for path in (target, *parents(target)) if path in waiting)
        source = next(above, None) or next(path for path in waiting if under(path, target))
        if source in seen:
            return source, target
