"""A file-system rule is a selector and an action. A family lists actions; the selectors come with it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from rulekeep.tasks.fs.files import File, Group
from rulekeep.tasks.fs.selectors import Attribute, Selector
from rulekeep.tasks.fs.themes import Theme


class FileFamily(ABC):
    """One kind of thing that a procedure can do to the files it picks.

    A subclass sets `name` and `summary`, and defines `apply` and `describe`. The rest is optional.
    """

    name: str
    summary: str
    """Completes "A procedure may ..." in every prompt, so it must not give a variant away."""
    version: int = 1
    domain = "fs"
    looks: tuple[Literal["size", "status"], ...] = ()
    """What `apply` reads besides the path. Jobs then look it up."""
    relatives: Literal["versions", "sidecars"] | None = None
    """What `apply` needs to find in a file's group. Batches then hold some."""
    picks_by: Attribute | None = None
    """An attribute that its rules' selectors must test."""
    selector: Selector | None = None
    """The only selector that its rules are drawn with."""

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

    def leader(self, file: File, group: Group) -> File:
        """The file that the selector looks at, to decide about this one."""
        return file

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)


class Action(NamedTuple):
    family: FileFamily
    variant: Hashable

    def paths(self, file: File, group: Group) -> tuple[str, ...]:
        paths = self.family.apply(self.variant, file, group)
        return (paths,) if isinstance(paths, str) else tuple(sorted(paths))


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
        tested = {clause.attribute for clause in self.selector.clauses}
        return {*self.action.family.looks, *tested & {"size", "status"}}

    def picks(self, file: File, group: Group) -> bool:
        return self.selector.picks(file if len(group) == 1 else self.action.family.leader(file, group))

    def apply(self, unit: Group, stage: int = 0) -> Group:
        if len(unit) == 1 and not self.selector.picks(unit[0]):
            return unit
        files = []
        for file in unit:
            if self.picks(file, unit):
                files += [File(path, *file[1:]) for path in self.action.paths(file, unit)]
            else:
                files.append(file)
        # Two copies of one content at one path are one file, whatever mistake led there.
        return tuple(sorted(set(files)))

    def describe(self) -> str:
        return f"For {self.selector.describe()}, {self.action.family.describe(self.action.variant)}."
