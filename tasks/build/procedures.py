"""Procedures: named rules, taught by example, and revised."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from random import Random
from typing import Generic, Literal, TypeAlias

from rulekeep.tasks.domain import Lesson, Patch, World, draw_like
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.rules import Catalogue, Example, Notice, R, Showing, U, after_patch
from rulekeep.tasks.spec import RevisionKind

Change: TypeAlias = Literal["first", "announced", "silent", "patch", "revert"]

_NOTICES: dict[Change, Notice] = {"announced": "announced", "patch": "patch", "revert": "revert"}
_MIXED: tuple[Change, ...] = ("announced", "announced", "silent", "silent", "patch", "patch", "revert")
TRIES = 300
MOST_FITTING = 2000
"""Examples that more rules than this fit are too weak to be worth certifying."""


@dataclass(frozen=True)
class Version(Generic[R, U]):
    rule: R
    lesson: Lesson[R, U]
    catalogue: Catalogue[R, U]
    change: Change = "first"
    part: str = ""
    previous: "Version[R, U] | None" = None

    def showing(self, name: str) -> Showing[U]:
        return Showing(
            name, self.lesson.examples, _NOTICES.get(self.change, "none"), self.part, self.past[:-1]
        )

    @property
    def past(self) -> list[Sequence[Example[U]]]:
        """The examples of every showing up to this one."""
        return [version.lesson.examples for version in self.lineage()]

    @cached_property
    def fitting(self) -> list[R]:
        """Every rule that this version could be, over every history that fits what was shown.

        Any showing but a patch could be a silent replacement, so only its own examples bind it.
        """
        if self.change == "patch" and self.previous:
            return after_patch(self.catalogue, self.previous.fitting, self.showing(""))
        return list(islice(self.catalogue.fitting(self.lesson.examples), MOST_FITTING + 1))

    @property
    def provable(self) -> bool:
        return len(self.fitting) <= MOST_FITTING and self.rule in self.fitting

    def fair(self, unit: U) -> bool:
        """A patch rests on the showings before it, so a unit must be fair by those too."""
        if not self.lesson.fair(unit):
            return False
        return self.change != "patch" or self.previous is None or self.previous.fair(unit)

    def settles(self, unit: U, stage: int = 0) -> bool:
        """Whether the examples leave one answer for `unit`, to the catalogue and to a fair reader alike."""
        outcomes = (rule.apply(unit, stage) for rule in self.fitting) if len(self.fitting) > 1 else ()
        return self.fair(unit) and all(one == other for one, other in pairwise(outcomes))

    def lineage(self) -> "list[Version[R, U]]":
        """Every version up to this one, the oldest first."""
        versions = [self]
        while previous := versions[-1].previous:
            versions.append(previous)
        return versions[::-1]


Accept: TypeAlias = Callable[[Version[R, U]], bool]


def teach(world: World[R, U], rule: R, rng: Random) -> Version[R, U] | None:
    lesson = world.teach(rule, rng)
    return None if lesson is None else Version(rule, lesson, world.catalogue)


def revise(
    world: World[R, U], current: Version[R, U], mode: RevisionKind, rng: Random, accept: Accept[R, U]
) -> Version[R, U]:
    """The version after `current`."""
    earlier = [version.rule for version in current.lineage()]
    change = rng.choice(_MIXED) if mode == "mixed" else mode
    for attempt in range(TRIES):
        # In `revert` mode new versions and returns alternate, since a return needs somewhere to go.
        if change == "revert" and (len(earlier) == 1 or current.change == "revert"):
            change = "announced"
        if mode == "mixed" and attempt == TRIES // 10:
            change = "announced"
        # The families asked for may hold too few rules to go on replacing one with another.
        version = _attempt(world, current, change, earlier, rng, anywhere=attempt >= TRIES // 2)
        # A return by chance would go unannounced, and reward a reader who never revised.
        barred = [current.rule] if change == "revert" or attempt >= TRIES // 2 else earlier
        if version and version.rule not in barred and accept(version):
            return version
    cause = f"no {change} version follows {current.rule.describe()!r}"
    if change == "patch":
        cause += ". A patch must leave clauses to memory: for files, the rule needs two conditions"
    raise SearchFailed("every revision counts", cause)


def _attempt(
    world: World[R, U],
    current: Version[R, U],
    change: Change,
    earlier: Sequence[R],
    rng: Random,
    anywhere: bool,
) -> Version[R, U] | None:
    if change == "patch":
        drawn = world.draw_patch(current.rule, rng)
        if drawn is None:
            return None
        rule, part = drawn
        lesson = world.teach(rule, rng, Patch(current.rule, part))
        return None if lesson is None else Version(rule, lesson, world.catalogue, change, part, current)
    rule = rng.choice(earlier[:-1]) if change == "revert" else draw_like(world, current.rule, rng, anywhere)
    version = teach(world, rule, rng) if rule != current.rule else None
    return version and replace(version, change=change, previous=current)


def draw_procedure(world: World[R, U], edits: int, mode: RevisionKind, rng: Random) -> Version[R, U]:
    """The last version of a procedure that has been revised `edits` times."""
    drawn = (teach(world, world.draw_rule(rng), rng) for _ in range(TRIES))
    version = next((version for version in drawn if version and version.provable), None)
    if version is None:
        raise SearchFailed("determined", f"none of {TRIES} rules could be shown fairly by examples")
    for _ in range(edits):
        version = revise(world, version, mode, rng, lambda version: version.provable)
    return version
