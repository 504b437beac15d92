"""Which files a reader can be asked about, given the examples of a rule."""

from collections.abc import Callable, Iterator, Sequence
from math import inf

from rulekeep.tasks.domain import Lesson
from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.fs.family import FileRule, as_seen
from rulekeep.tasks.fs.files import SIDECAR, VERSION, File, Group
from rulekeep.tasks.fs.selectors import Clause
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.rules import Example

_LEFT_BEHIND = "sidecar stays"


def fairness(
    rule: FileRule, examples: Sequence[Example[Group]], catalogue: FileCatalogue, most: int
) -> Callable[[Group], bool]:
    """A fair group has no shape that was not shown, and no value in the gap round a threshold.

    `most` is how many clauses a rival may have.
    """
    theme, clauses = catalogue.theme, rule.selector.clauses
    shown = {shape for example in examples for shape in shapes(rule, example.before, theme)}
    gaps = [(c, *_gap(c, rule, examples)) for c in clauses if c.attribute in ("date", "size")]
    # If every example went to 2023/, that could be the one folder that all files go to.
    added = [parts for example in examples for parts in _added(rule, example.before)]
    constant = set.intersection(*added) if added else set()

    def fair(group: Group) -> bool:
        if any(low < measure(clause, file) < high for clause, low, high in gaps for file in group):
            return False
        # A rival with a condition to spare could spend it on any word or folder at all.
        if len(clauses) < most and not all(map(catalogue.covers, group)):
            return False
        return shapes(rule, group, theme) <= shown and all(constant <= new for new in _added(rule, group))

    return fair


def for_patch(
    lesson: Lesson[FileRule, Group], alone: FileRule, rule: FileRule, theme: Theme
) -> Lesson[FileRule, Group]:
    """A patch shows one part `alone`. With the rest, it may leave a sidecar behind as no example does."""

    def fair(group: Group) -> bool:
        return lesson.fair(group) and _LEFT_BEHIND not in shapes(rule, group, theme) - shapes(
            alone, group, theme
        )

    return Lesson(lesson.examples, fair)


def shapes(rule: FileRule, group: Group, theme: Theme) -> frozenset[str]:
    """The shapes, among the files that change, on which a reader would want to have seen the action."""
    fates, found = _fates(rule, group), {*map(case_shape, rule.cases(group))}
    if all(paths == (file.path,) for file, paths in fates):
        return frozenset(found)
    if rule.action.family.relatives == "versions":
        found.add(f"{len(group)} versions")
    for file, paths in fates:
        if file.extension == SIDECAR:
            found.add(_LEFT_BEHIND if paths == (file.path,) else "sidecar changes")
        for path in paths:
            folder, _, name = path.rpartition("/")
            if folder != file.folder:
                found.add(f"depth {min(len(file.folders), 2)}")
            if name != file.name:
                fields, stem = file.fields, file.stem
                found.add("plain start" if fields[0].lower() in theme.subjects else "prefix")
                found.add("plain end" if VERSION.fullmatch(fields[-1]) else "suffix")
                found.add("lower case" if stem.islower() else "upper case" if stem.isupper() else "mixed")
    return frozenset(found)


def case_shape(case: str) -> str:
    return f"case {case}"


def measure(clause: Clause, file: File) -> int:
    return int(file.date.replace("-", "") or 0) if clause.attribute == "date" else file.size or 0


def _fates(rule: FileRule, group: Group) -> list[tuple[File, tuple[str, ...]]]:
    return [(f, rule.action.paths(f, group) if rule.picks(f, group) else (f.path,)) for f in group]


def _added(rule: FileRule, group: Group) -> Iterator[set[str]]:
    """For each file that gets any, its new folders and the new fields of its name, whatever their case."""

    def parts(file: File) -> set[str]:
        return {*(f"{folder}/" for folder in file.folders), *file.stem.lower().split("_")}

    for file, paths in _fates(rule, group):
        for path in paths:
            if path != file.path and (new := parts(File(path, path)) - parts(file)):
                yield new


def _gap(clause: Clause, rule: FileRule, examples: Sequence[Example[Group]]) -> tuple[float, float]:
    """The nearest values either side of a threshold, among the files whose fate turns on it."""
    flipped = rule.selector.replacing(clause, clause.opposite())
    below, above = [-inf], [inf]
    for group in (example.before for example in examples):
        for file in group:
            leader = as_seen(rule.action.family, file, group)
            acted_on = rule.action.fate(file, group) != (file.path,)
            if acted_on and flipped.picks(leader) != rule.selector.picks(leader):
                (below if clause.holds(leader) == clause.negated else above).append(measure(clause, leader))
    return max(below), min(above)
