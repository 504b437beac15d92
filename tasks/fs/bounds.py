"""What a step may do to a group and still be shown or asked: names stay short, and meanings clear."""

from itertools import pairwise

from rulekeep.tasks.fs.effects import BLANK, blanks, subject_of
from rulekeep.tasks.fs.family import FileRule
from rulekeep.tasks.fs.files import File, Group
from rulekeep.tasks.fs.script import is_plain

LONGEST_NAME = 80
DEEPEST = 4
LARGEST_GROUP = 4
_MOST_BYTES = 240
"""Of a name. A disk takes 255, and a slip adds a few."""


def admits(rule: FileRule, before: Group, after: Group) -> bool:
    family, variant = rule.action
    if not all(family.clear(variant, file, before) for file in before if rule.picks(file, before)):
        return False
    if any(c.attribute == "date" for c in rule.selector.clauses) and not all(file.date for file in before):
        return False
    count = len(after) if len(before) == 1 else sum(_fate(rule, file, before) for file in before)
    if len({file.path.lower() for file in after}) < count:
        return False
    if after == before:
        return True
    if family.log_files and not _legible(rule, before):
        return False
    # A number that went with a deleted file would leave a gap, which the group could no longer record.
    return count <= LARGEST_GROUP and not any(map(untidy, after)) and blanks(before) <= blanks(after)


def _legible(rule: FileRule, group: Group) -> bool:
    """Whether a reader can tell which file each line is about, and what their alphabetical order is."""
    lines = [(f, line.text) for f in group if rule.picks(f, group) for line in rule.action.lines(f, group)]
    for one, other in pairwise(sorted(text.lower() for _, text in lines)):
        deciding = next((a + b for a, b in zip(one, other, strict=False) if a != b), "0")
        if not (deciding.isascii() and deciding.isalnum()):
            return False
    return all(subject_of(text, group) == file for file, text in lines)


def _fate(rule: FileRule, file: File, group: Group) -> int:
    """How many files this one becomes. If the group ends with fewer in all, some have collided."""
    return len(rule.action.paths(file, group)) if rule.picks(file, group) else 1


def untidy(file: File) -> str | None:
    """What is wrong with a path that a step has made."""
    # Nobody could tell whether a procedure adds a prefix, or a folder, that is there already.
    fields, folders = file.stem.lower().split("_"), file.folders
    if len(set(fields)) < len(fields) or len(set(folders)) < len(folders):
        return "repeats a field or a folder"
    if len(folders) > DEEPEST:
        return f"lies more than {DEEPEST} folders deep"
    if len(file.name) > LONGEST_NAME or len(file.name.encode()) > _MOST_BYTES:
        return f"has a name of over {LONGEST_NAME} characters, or {_MOST_BYTES} bytes"
    if not is_plain(BLANK.sub("0", file.path)):
        return "is not a plain path inside the batch, of letters, digits, single spaces and _.,@=~()[]-"
    return None
