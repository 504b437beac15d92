"""What the history calls each procedure, and what the final request calls it."""

from random import Random
from typing import Literal, NamedTuple

from rulekeep.tasks.names import fresh_name


class Cues(NamedTuple):
    shown: list[str]
    """The hidden procedures' names in the history, then the rivals'."""
    asked: list[str]
    decoys: list[str]
    """Names for look-alike procedures that use the request's own words."""


def draw_cues(cue: Literal["name", "latent"], hidden: int, rivals: int, rng: Random) -> Cues:
    taken: set[str] = set()
    names = [fresh_name(rng, taken) for _ in range(hidden + rivals)]
    return Cues(names, names[:hidden], [])
