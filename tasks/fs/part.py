"""What the parts of a file-system rule share: a family of actions, and a condition of the user's own."""

from random import Random
from typing import Literal, TypeAlias

from rulekeep.tasks.fs.files import Group
from rulekeep.tasks.fs.themes import Theme

Look: TypeAlias = Literal["size", "status", "text"]


class Part:
    name: str
    summary: str
    """Stands in every prompt, so it says what the variants may be, and gives none away."""
    version: int = 1
    domain = "fs"
    looks: tuple[Look, ...] = ()
    """What it reads of a file besides the path. Jobs then look it up."""
    relatives: Literal["versions", "sidecars"] | None = None
    """What it needs to find in a file's group. Batches then hold some."""

    def on_arrival(self, group: Group, theme: Theme, rng: Random) -> Group:
        """A group as it comes in a batch: with text in its files, or with more files of the same date.

        It is not told the rule, so a batch cannot give that away.
        """
        return group

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)
