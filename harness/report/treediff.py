"""The goal and the actual workspace as one annotated tree."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from rulekeep.judges.progress import sides
from rulekeep.sandbox.tree import Listing, diff, under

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
    start, goal, actual = _in_play(batch, start, goal, actual)
    wanted = _judged(goal, batch)
    found = wanted if actual == goal else _judged(actual, batch)
    faults = _faults(start, wanted, found, batch) if wanted != found else {}
    return _lines(found, wanted, _origins(start, wanted, batch) | faults, batch)


def goal_changes(start: Listing, goal: Listing, batch: str) -> list[Line]:
    """What is to be done: the start stands on the side of `-`, and the goal on the side of `+`."""
    wanted = _judged(goal, batch)
    return _lines(_judged(start, batch), wanted, _origins(start, wanted, batch), batch)


def _in_play(batch: str, start: Listing, *others: Listing) -> Sequence[Listing]:
    """The batch alone, if the rest of the workspace is untouched and gave it nothing, as it mostly is."""
    prefix, trees = batch + "/", (start, *others)
    parts = [{path: held for path, held in tree.items() if path.startswith(prefix)} for tree in trees]
    own = {None, *parts[0].values()}
    changed = (path for tree in others for path, _ in start.items() ^ tree.items())
    apart = all(path.startswith(prefix) for path in changed) and all(
        own.issuperset(p.values()) for p in parts
    )
    return parts if apart else trees


def _judged(listing: Listing, batch: str) -> Listing:
    inside, outside = sides(listing, batch)
    return {**inside, **outside}


def _lines(left: Listing, right: Listing, notes: Mapping[str, str], batch: str) -> list[Line]:
    on_left = _with_folders(left)
    on_right = on_left if left == right else _with_folders(right)
    prefix = batch + "/"
    shown = _with_folders([*notes, *(path for path in {**left, **right} if path.startswith(prefix))])
    lines = []
    for parts, path in sorted([(path.split("/"), path) for path in shown]):
        ours, theirs = left.get(path), right.get(path)
        mark: Mark = "+" if path not in on_left else "-" if path not in on_right else " "
        if mark == " " and ours != theirs:
            mark = "~"
        name = parts[-1] if ours or theirs else parts[-1] + "/"
        lines.append(Line(mark, len(parts) - 1, name, notes.get(path, "")))
    return lines


def _with_folders(paths: Iterable[str]) -> set[str]:
    found = set(paths)
    level = found
    while level := {path.rpartition("/")[0] for path in level} - found - {""}:
        found |= level
    return found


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
