"""The goal and the actual workspace as one annotated tree."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias

from rulekeep.judges.tree import sides
from rulekeep.sandbox.tree import Listing, diff, parents, under

Mark: TypeAlias = Literal[" ", "-", "+", "~"]
"""In both trees, in the actual tree alone, in the goal alone, or in both with another content."""


class Line(NamedTuple):
    mark: Mark
    depth: int
    name: str
    """A folder's ends with a slash."""
    note: str


def tree_diff(start: Listing, goal: Listing, actual: Listing, batch: str) -> list[Line]:
    """The whole batch, and whatever differs outside it. As in the verdict, its empty folders do not count."""
    wanted, found = _judged(goal, batch), _judged(actual, batch)
    return _lines(found, wanted, _origins(start, wanted, batch) | _faults(start, wanted, found, batch), batch)


def goal_changes(start: Listing, goal: Listing, batch: str) -> list[Line]:
    """What is to be done: the start stands on the side of `-`, and the goal on the side of `+`."""
    wanted = _judged(goal, batch)
    return _lines(_judged(start, batch), wanted, _origins(start, wanted, batch), batch)


def _judged(listing: Listing, batch: str) -> Listing:
    inside, outside = sides(listing, batch)
    return {**inside, **outside}


def _lines(left: Listing, right: Listing, notes: Mapping[str, str], batch: str) -> list[Line]:
    on_left, on_right = _with_folders(left), _with_folders(right)
    shown = _with_folders([*notes, *(path for path in (*left, *right) if under(path, batch))])
    lines = []
    for path in sorted(shown, key=lambda path: path.split("/")):
        mark: Mark = "+" if path not in on_left else "-" if path not in on_right else " "
        if mark == " " and left.get(path) != right.get(path):
            mark = "~"
        name = path.rpartition("/")[2] + "/" * (not left.get(path) and not right.get(path))
        lines.append(Line(mark, path.count("/"), name, notes.get(path, "")))
    return lines


def _with_folders(paths: Iterable[str]) -> set[str]:
    found = set(paths)
    folders = {path.rpartition("/")[0] for path in found} - {""}
    return found.union(folders, *map(parents, folders))


def _origins(start: Listing, goal: Listing, batch: str) -> dict[str, str]:
    sources = {content: path for path, content in start.items() if content}
    return {
        path: "copied " * (sources[content] in goal) + f"from {_short(sources[content], batch, path)}"
        for path, content in goal.items()
        if content in sources and start.get(path) != content
    }


def _faults(start: Listing, goal: Listing, actual: Listing, batch: str) -> dict[str, str]:
    found = diff(goal, actual)
    homes: Mapping[str | None, list[str]] = defaultdict(list)
    for path, content in goal.items():
        if content:
            homes[content].append(path)
    notes = dict.fromkeys(found.missing, "missing")
    for wanted, instead in found.misplaced.items():
        notes[wanted] = f"lies at {_short(instead, batch, wanted)}"
        notes[instead] = f"belongs at {_short(wanted, batch, instead)}"
    for path in found.changed:
        others = homes[actual[path]]
        notes[path] = f"holds the content of {_short(others[0], batch)}" if others else "content differs"
    for path in found.extra:
        notes[path] = "should be gone" if path in start else "extra"
    return notes


def _short(path: str, batch: str, beside: str = "") -> str:
    """A path as it reads in a note on `beside`: from the batch, and without a name that both share."""
    folder, _, name = path.rpartition("/")
    if name == beside.rpartition("/")[2] and under(path, batch):
        return "the top" if folder == batch else f"{folder.removeprefix(batch + '/')}/"
    return path.removeprefix(batch + "/")
