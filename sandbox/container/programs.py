"""What a sandbox offers to an agent program that runs inside it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

from rulekeep.sandbox.protocol import Sandbox


class Response(NamedTuple):
    status: int
    content_type: str
    body: str


Responder: TypeAlias = Callable[[str, str, str], Response | None]
"""Answers an HTTP method, path and body from inside the container. None ends the program."""


class Exit(NamedTuple):
    status: int | None
    """None if the program was ended, by its time limit or by the responder."""
    output: str
    """The last few thousand characters."""


@runtime_checkable
class ProgramHost(Sandbox, Protocol):
    def leave(self, name: str, text: str) -> None:
        """Put a file in the agent's private folder."""

    def read_home(self, ours: Sequence[str]) -> dict[str, str]:
        """Remove the files named `ours` from that folder, and return the rest as path -> text."""

    def trim_home(self, ours: Sequence[str], limit: int) -> list[str]:
        """Leave only `limit` bytes there, and nothing in /tmp. Returns the files that had to go."""

    def listen(self) -> str:
        """Open a port on the sandbox's loopback for `run_program`, and return its URL."""

    def run_program(
        self, command: str, environment: Mapping[str, str], seconds: float, respond: Responder
    ) -> Exit:
        """Run a command to its end. Time spent in `respond` is not counted, and `respond` must not raise."""
