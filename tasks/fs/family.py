"""A file-system rule is a selector and an action. A family lists actions; the selectors come with it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rulekeep.tasks.fs.effects import NUMBER, Fate, Line, Logged, blank, lines_of, with_lines
from rulekeep.tasks.fs.files import File, Group
from rulekeep.tasks.fs.part import Part
from rulekeep.tasks.fs.selectors import Attribute, Selector
from rulekeep.tasks.fs.themes import Theme


class FileFamily(Part, ABC):
    """One kind of thing that a procedure can do to the files it picks.

    A subclass sets `name` and `summary`, and defines `apply` and `describe`. The rest is optional.
    Its `summary` completes "A procedure may ...".
    """

    picks_by: Attribute | None = None
    """An attribute that its rules' selectors must test."""
    selector: Selector | None = None
    """The only selector that its rules are drawn with."""
    gives_numbers: bool = False
    """Whether it puts `NUMBER` in paths or lines. The prompt then says how numbers are given out."""
    log_files: Mapping[str, str] = {}
    """The files that `log_lines` may add to, each with the heading that it arrives with, or else ""."""

    def variants(self, theme: Theme) -> Iterable[Hashable]:
        """The values of its parameter, such as the folders that files may be sent to."""
        return [None]

    @abstractmethod
    def apply(self, variant: Any, file: File, group: Group) -> str | Sequence[str]:
        """Where a picked file ends up: one path, none to delete it, or several to copy it.

        It must be pure, and answer for any name; where there is nothing to do, with `file.path`.
        """

    @abstractmethod
    def describe(self, variant: Any) -> str:
        """Completes "For files that ..., ", as in `move them to review/`."""

    def clear(self, variant: Any, file: File, group: Group) -> bool:
        """False where a reader could fairly expect another outcome. Such a file is never shown or asked."""
        return True

    def log_lines(self, variant: Any, file: File, group: Group) -> Mapping[str, str]:
        """Log -> the line that it gains for a picked file. The line holds the file's stem."""
        return {}

    def branch_taken(self, variant: Any, file: File, group: Group) -> str:
        """For an action with branches, the one that a picked file takes. Each is shown twice, and asked."""
        return ""

    def leader(self, file: File, group: Group) -> File:
        """The file that the selector looks at, to decide about this one."""
        return file


def as_seen(family: FileFamily, file: File, group: Group) -> File:
    """What a selector is given, to decide about a file."""
    if len(group) == 1:
        return file
    leader = family.leader(file, group)
    return File(*leader[:-1], tuple(other for other in group if other != leader))


class Action(NamedTuple):
    family: FileFamily
    variant: Hashable

    def paths(self, file: File, group: Group, stage: int = 0) -> tuple[str, ...]:
        paths = self.family.apply(self.variant, file, group)
        paths = (paths,) if isinstance(paths, str) else tuple(sorted(paths))
        return (
            tuple(path.replace(NUMBER, blank(stage)) for path in paths)
            if self.family.gives_numbers
            else paths
        )

    def lines(self, file: File, group: Group, stage: int = 0) -> list[Line]:
        written = sorted(self.family.log_lines(self.variant, file, group).items())
        return [Line(stage, file.origin, log, text.replace(NUMBER, blank(stage))) for log, text in written]

    def fate(self, file: File, group: Group) -> Fate:
        if not self.family.log_files:
            return self.paths(file, group)
        return (*self.paths(file, group), *((line.log, line.text) for line in self.lines(file, group)))

    def changes(self, group: Group) -> bool:
        """Whether it would do anything, if every file were picked."""
        return any(self.fate(file, group) != (file.path,) for file in group)

    def cases(self, group: Group) -> set[str]:
        return {self.family.branch_taken(self.variant, file, group) for file in group} - {""}


@dataclass(frozen=True, slots=True)
class FileRule:
    selector: Selector
    action: Action

    @property
    def family(self) -> str:
        return self.action.family.name

    @property
    def looks(self) -> set[str]:
        """What a job must look up to follow this rule."""
        clauses = self.selector.clauses
        tested = {clause.attribute for clause in clauses}
        own = (look for clause in clauses if clause.own for look in clause.own.looks)
        return {*self.action.family.looks, *own, *tested & {"size", "status"}}

    def picks(self, file: File, group: Group) -> bool:
        return self.selector.picks(as_seen(self.action.family, file, group))

    def cases(self, group: Group) -> set[str]:
        """The branches of the action that the picked files take."""
        family, variant = self.action
        taken = ((family.branch_taken(variant, file, group), file) for file in group)
        return {case for case, file in taken if case and self.picks(file, group)}

    def apply(self, unit: Group, stage: int = 0) -> Group:
        if len(unit) == 1 and not self.selector.picks(unit[0]):
            return unit
        files, lines = list[File](), list[Line]()
        for file in unit:
            if self.picks(file, unit):
                files += [File(path, *file[1:]) for path in self.action.paths(file, unit, stage)]
                lines += self.action.lines(file, unit, stage) if self.action.family.log_files else ()
            else:
                files.append(file)
        # Two copies of one content at one path are one file, whatever mistake led there.
        after = tuple(sorted(set(files)))
        return with_lines(after, [*lines_of(unit), *lines]) if lines or isinstance(unit, Logged) else after

    def describe(self) -> str:
        return f"For {self.selector.describe()}, {self.action.family.describe(self.action.variant)}."
