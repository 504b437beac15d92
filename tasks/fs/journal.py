"""The workspace over time: files with stable ids, and each operation by job."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias

Verb: TypeAlias = Literal["write", "move", "copy", "delete", "make_folder", "move_folder"]
Pick: TypeAlias = Literal["all", "free", "first", "last"]


class Operation(NamedTuple):
    """One thing that is done. A file's name may be a pattern, in which one `*` stands for any text."""

    verb: Verb
    source: str
    target: str = ""
    """A whole path. A `*` in it is the text that the source's stood for."""
    pick: Pick = "all"
    """Which of the files that match: all, those whose target is `free`, or the first or last by name."""

    @property
    def named(self) -> bool:
        return "*" not in self.source


class Change(NamedTuple):
    """What became of one file. A new file, such as a copy, has no `before`, and a deleted one no `after`."""

    file: int
    before: str | None
    after: str | None


class Entry(NamedTuple):
    job: int
    operation: Operation
    changes: list[Change]


class Filed(NamedTuple):
    id: int
    content: bytes


def effects(operation: Operation, folders: Mapping[str, Collection[str]]) -> list[tuple[str, str]] | None:
    """Each file that a move, copy or deletion takes, with its target. `folders` hold the files' names.

    None if it cannot be done: nothing matches, or it would overwrite a file.
    """
    here, _, pattern = operation.source.rpartition("/")
    there, _, model = operation.target.rpartition("/")
    head, star, tail = pattern.partition("*")
    held, taken = folders.get(here, ()), folders.get(there, ())
    if star:
        names = sorted([name for name in held if name.startswith(head) and name[len(head) :].endswith(tail)])
    else:
        names = [pattern] if pattern in held else []
    if operation.pick in ("first", "last"):
        names = names[:1] if operation.pick == "first" else names[-1:]
    pairs = []
    for name in names:
        new = model.replace("*", name[len(head) : len(name) - len(tail)]) if star else model
        if new not in taken:
            pairs.append((f"{here}/{name}", new and f"{there}/{new}"))
        elif operation.pick != "free":
            return None
    return pairs if names else None


class Journal:
    """Every file lies in a folder. The folders above one are implied."""

    def __init__(self, folders: Iterable[str] = ()) -> None:
        self.folders: dict[str, dict[str, Filed]] = {path: {} for path in folders}
        """As they are now: path -> name -> file."""
        self.entries: list[Entry] = []
        self.job = 0
        """The job to which the next operation belongs. Whoever starts another raises it."""
        self.made: dict[int, bytes] = {}
        """The first content of each file that it has made, deleted or not."""
        self.counters: dict[str, int] = {}
        """The last number that each has given out."""
        self._files = 0

    def branch(self) -> "Journal":
        """A journal that goes on from this state, and holds only the entries from here."""
        other = Journal()
        other.folders = {path: dict(files) for path, files in self.folders.items()}
        other.job, other._files = self.job, self._files
        other.counters = dict(self.counters)
        return other

    def __len__(self) -> int:
        return sum(map(len, self.folders.values()))

    def __getitem__(self, path: str) -> Filed:
        folder, _, name = path.rpartition("/")
        return self.folders[folder][name]

    def tree(self) -> dict[str, bytes | None]:
        files = {f"{at}/{name}": f.content for at, held in self.folders.items() for name, f in held.items()}
        return {**dict.fromkeys(self.folders), **files}

    def write(self, path: str, content: bytes) -> Entry:
        """A file that is written over keeps its id."""
        folder, _, name = path.rpartition("/")
        old = self.folders.get(folder, {}).get(name)
        file = Filed(old.id, content) if old else self._new(content)
        self._put(path, file)
        return self._record(Operation("write", path), [Change(file.id, old and path, path)])

    def count(self, counter: str) -> int:
        """Gives out a counter's next number."""
        self.counters[counter] = self.counters.get(counter, 0) + 1
        return self.counters[counter]

    def do(self, operation: Operation) -> Entry:
        """Anything but a write. One that cannot be done raises `ValueError`, and changes nothing."""
        verb, source, target, _ = operation
        if verb == "make_folder":
            self.folders.setdefault(source, {})
            return self._record(operation, [])
        if verb == "move_folder":
            return self._record(operation, self._move_folder(source, target))
        if verb == "write" or (pairs := effects(operation, self.folders)) is None:
            raise ValueError(f"cannot {verb} {source}")
        changes = []
        for before, after in pairs:
            folder, _, name = before.rpartition("/")
            file = self._new(self[before].content) if verb == "copy" else self.folders[folder].pop(name)
            if after:
                self._put(after, file)
            changes.append(Change(file.id, None if verb == "copy" else before, after or None))
        return self._record(operation, changes)

    def _move_folder(self, source: str, target: str) -> list[Change]:
        moving = {at: target + at[len(source) :] for at in self.folders if f"{at}/".startswith(f"{source}/")}
        if not moving or not self.folders.keys().isdisjoint(moving.values()):
            raise ValueError(f"cannot move {source} to {target}")
        changes = []
        for old, new in moving.items():
            files = self.folders[new] = self.folders.pop(old)
            changes += [Change(file.id, f"{old}/{name}", f"{new}/{name}") for name, file in files.items()]
        return changes

    def _new(self, content: bytes) -> Filed:
        self._files += 1
        self.made[self._files] = content
        return Filed(self._files, content)

    def _put(self, path: str, file: Filed) -> None:
        folder, _, name = path.rpartition("/")
        self.folders.setdefault(folder, {})[name] = file

    def _record(self, operation: Operation, changes: list[Change]) -> Entry:
        self.entries.append(entry := Entry(self.job, operation, changes))
        return entry
