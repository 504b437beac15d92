"""What every backend offers, and the steps of a history that it can replay."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

from rulekeep.sandbox.tree import Listing, Tree


class ToolSpec(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema for the arguments."""


class ToolResult(NamedTuple):
    output: str
    is_error: bool = False


class Call(NamedTuple):
    name: str
    arguments: str
    """JSON text, as a model wrote it. It may be malformed."""


class Arrival(NamedTuple):
    """Files that appear in the workspace between two messages, with any folders above them."""

    files: Mapping[str, bytes]


class Collection(NamedTuple):
    """A file that leaves the workspace, or a folder with all that is in it."""

    folder: str


Step: TypeAlias = Call | Arrival | Collection


class Sandbox(Protocol):
    """One episode's workspace. It serves one caller at a time."""

    def load(self, tree: Tree) -> None:
        """Make the workspace hold exactly `tree`."""

    def call(self, name: str, arguments: str) -> ToolResult:
        """Run one tool call. A bad call returns an error result and changes nothing."""

    def execute(self, steps: Iterable[Step]) -> list[ToolResult]:
        """Run many steps as one batch, and return the result of each `Call` among them."""

    def snapshot(self) -> Listing:
        """Every path in the workspace. Links are never followed."""

    def close(self) -> None: ...
