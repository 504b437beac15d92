"""Names a failure after the mistake that leads to the same outcome."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

from rulekeep.tasks.key import Foil, FoilKind


class Diagnosis(NamedTuple):
    failure: str
    failure_detail: str | None = None


def match_foils(foils: Iterable[Foil]) -> Diagnosis | None:
    """The diagnosis, given the foils that equal the outcome.

    An outcome cannot tell apart two mistakes that both lead to it. The kind listed first in `FoilKind`
    is taken, with every version, stage or procedure of that kind.
    """
    matching = list(foils)
    for kind in get_args(FoilKind):
        if which := [foil.which for foil in matching if foil.kind == kind]:
            return Diagnosis(kind, ", ".join(dict.fromkeys(filter(None, which))) or None)
    return None
