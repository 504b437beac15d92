"""What the audit checks, and what it says when a check fails."""

from typing import Literal, NamedTuple, TypeAlias

Check: TypeAlias = Literal[
    "determined",
    "fair",
    "novel",
    "every stage counts",
    "every revision counts",
    "memory is needed",
    "feedback",
    "paired",
    "reproducible",
    "search is not enough",
    "a small memory is enough",
    "replays",
    "length",
    "certificate",
    "builds",
    "solver",
    "shortcuts",
]
"""A capability may add its own."""


class Breach(NamedTuple):
    check: str
    example: str
    """A small counter-example."""
    where: str = ""
    """The cell, and the index of the episode in it."""

    def __str__(self) -> str:
        return f"{self.check}: {self.example}" + (f" [{self.where}]" if self.where else "")


class Findings:
    """The checks that were made of one episode. A check that does not apply to it is not among them."""

    def __init__(self) -> None:
        self.made: set[str] = set()
        self.breaches: dict[str, str] = {}

    def note(self, check: str, fault: str | None) -> None:
        """The first fault of each check is kept."""
        self.made.add(check)
        if fault:
            self.breaches.setdefault(check, fault)
