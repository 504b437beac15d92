"""A trajectory: jobs of file operations, wherever they come from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from rulekeep.tasks.fs.journal import Entry, Operation

ROOT = "depot"
"""The folder that holds every file of a trajectory, and that no distractor mentions."""

Moves: TypeAlias = Literal["named", "bulk", "coupled"]
Kind: TypeAlias = Literal["return", "undo", "gather"]
DESTINATIONS: dict[Kind, str] = {
    "return": f"{ROOT}/returned",
    "undo": f"{ROOT}/restored",
    "gather": f"{ROOT}/gathered",
}


class Ask(NamedTuple):
    """A final request."""

    kind: Kind
    subject: str
    """A delivery's number, a job's change number, or a folder's present path."""

    def destination(self, then: str, now: str) -> str:
        """Where a file must go. `then` is its path on arrival, or before the job."""
        inner = {"return": then.rpartition("/")[2], "undo": then, "gather": now}[self.kind]
        return f"{DESTINATIONS[self.kind]}/{inner.removeprefix(ROOT + '/')}"


class Look(NamedTuple):
    """A folder is listed."""

    folder: str
    names: Sequence[str]


class Miss(NamedTuple):
    """An operation is tried, and finds no file."""

    operation: Operation


class Job(NamedTuple):
    steps: Sequence[Entry | Look | Miss]
    """Its operations all name their files, or none does. Any writes come first, and are a delivery."""
    delivery: str = ""
    change: str = ""
    """Its change number. Only a job that has one can be undone, which keeps a reader's state small."""
    corrects: bool = False
    """Whether it puts right the job before."""
    note: str = ""
    """A line that opens it and says nothing that counts, such as a commit's message."""
    made: Collection[str] = ()
    """The folders that it puts a file in, and that were not there."""
    emptied: Sequence[str] = ()
    """The folders that go when it ends, since it left no file in them."""

    @property
    def entries(self) -> list[Entry]:
        return [step for step in self.steps if isinstance(step, Entry)]


@dataclass(frozen=True)
class Trajectory:
    folders: Sequence[str]
    """At the start, when all are empty."""
    jobs: Sequence[Job]
    tree: Mapping[str, bytes | None]
    """At the end."""
