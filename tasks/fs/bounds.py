"""What a step may do to a group and still be shown or asked: names stay short, and meanings clear."""

import re

from rulekeep.tasks.fs.family import FileRule
from rulekeep.tasks.fs.files import File, Group

LONGEST_NAME = 80
DEEPEST = 4
LARGEST_GROUP = 4
_PART = r"[A-Za-z0-9_][A-Za-z0-9_.,@=~()\[\]-]*"
_PATH = re.compile(rf"(?:{_PART}/)*{_PART}")
"""Safe on every disk, never hidden, and free of the separators that the text form uses."""


def admits(rule: FileRule, before: Group, after: Group) -> bool:
    family, variant = rule.action
    if not all(family.clear(variant, file, before) for file in before if rule.picks(file, before)):
        return False
    if any(c.attribute == "date" for c in rule.selector.clauses) and not all(file.date for file in before):
        return False
    count = len(after) if len(before) == 1 else sum(_fate(rule, file, before) for file in before)
    if len({file.path.lower() for file in after}) < count:
        return False
    return after == before or (count <= LARGEST_GROUP and all(map(_tidy, after)))


def _fate(rule: FileRule, file: File, group: Group) -> int:
    """How many files this one becomes. If the group ends with fewer in all, some have collided."""
    return len(rule.action.paths(file, group)) if rule.picks(file, group) else 1


def _tidy(file: File) -> bool:
    # Nobody could tell whether a procedure adds a prefix, or a folder, that is there already.
    fields, folders = file.stem.lower().split("_"), file.folders
    return (
        len(set(fields)) == len(fields)
        and len(set(folders)) == len(folders) <= DEEPEST
        and len(file.name) <= LONGEST_NAME
        and bool(_PATH.fullmatch(file.path))
    )
