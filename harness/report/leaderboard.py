"""The arms of several runs, ranked. Two arms are only ever compared on the cells that both ran."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from rulekeep.report.accuracy import Tally, accuracy, by_episode, strict
from rulekeep.report.labels import main_part
from rulekeep.report.latent_section import latent_groups
from rulekeep.report.length_section import Reach, reaches
from rulekeep.report.paired import Difference, corrected, difference, unpaired
from rulekeep.report.scores import Arm, Row, Scores
from rulekeep.report.study import Member, side_by_side
from rulekeep.report.words import effective_in_words
from rulekeep.store.reader import Run


@dataclass(frozen=True, eq=False)
class Entry:
    """One arm of one run, in the condition that the run's own headline is about."""

    arm: Arm
    member: Member
    tally: Tally
    reach: Reach | None
    """The shortest of its effective lengths, if it has one for several tasks."""

    @property
    def generator(self) -> int:
        return self.member.run.manifest.generator

    @property
    def delivery(self) -> str:
        return " and ".join(sorted({row.delivery for row in self.tally.scores.rows}))

    @cached_property
    def cells(self) -> dict[Hashable, list[Row]]:
        """Those in which it was scored. Another generator's cell is another cell."""
        cells: dict[Hashable, list[Row]] = defaultdict(list)
        for row in self.tally.scores.rows:
            if strict(row) is not None:
                cells[self.generator, row.cell].append(row)
        return dict(cells)

    def per_pass(self, total: float | None) -> float | None:
        passed = self.tally.statuses["passed"]
        return total / passed if passed and total is not None else None


@dataclass(frozen=True)
class Leaderboard:
    members: list[Member]
    entries: list[Entry]
    differences: list[Difference]

    def rank(self, entry: Entry) -> int | None:
        """One more than the arms that clearly beat it. None if it shares no cell with any other."""
        own = [d for d in self.differences if entry.arm.name in (d.first, d.second)]
        return 1 + sum(d.clear and d.loser == entry.arm.name for d in own) if own else None

    def peers(self, entry: Entry) -> list[Entry]:
        return [one for one in self.entries if one.generator == entry.generator and one.cells]

    def common(self, entry: Entry) -> Scores:
        """Its results in the cells that every arm of its generator was scored in."""
        cells = [
            rows for cell, rows in entry.cells.items() if all(cell in one.cells for one in self.peers(entry))
        ]
        return Scores([row for rows in cells for row in rows], [])

    @property
    def uneven(self) -> bool:
        return any(
            one.cells.keys() != peer.cells.keys()
            for one in self.entries
            if one.cells
            for peer in self.peers(one)
        )

    @cached_property
    def ranked(self) -> list[Entry]:
        def merit(entry: Entry) -> tuple[int, float, float]:
            found = accuracy(self.common(entry).rows, strict) or entry.tally.accuracy
            return -entry.generator, self.rank(entry) or float("inf"), -found.value if found else 1

        return sorted(self.entries, key=merit)

    def records(self) -> list[dict[str, Any]]:
        return [self._record(entry) for entry in self.ranked]

    def _record(self, entry: Entry) -> dict[str, Any]:
        tally, common = entry.tally, accuracy(self.common(entry).rows)
        return {
            "rank": self.rank(entry),
            "run": entry.member.folder,
            "model": entry.arm.model,
            "scaffold": entry.arm.scaffold,
            **dict(zip(("accuracy", "low", "high"), tally.accuracy or (None,) * 3, strict=True)),
            "scored": tally.scored,
            "planned": tally.planned,
            "cells": len(entry.cells),
            "common_accuracy": common and common.value,
            "effective_length": entry.reach and entry.reach.length,
            "cost": tally.cost,
            "cost_per_pass": entry.per_pass(tally.cost),
            "tokens_per_pass": entry.per_pass(sum(row.used for row in tally.scores.rows) or None),
            "seed": entry.member.run.manifest.seed,
            "generator": entry.generator,
            "delivery": entry.delivery,
        }


def leaderboard(runs: Sequence[Run]) -> Leaderboard:
    members = side_by_side(runs)
    entries = [entry for member in members for entry in _entries(member)]
    compared = (_contrast(ours, theirs) for ours, theirs in combinations(entries, 2))
    return Leaderboard(members, entries, corrected([*filter(None, compared)]))


def _entries(member: Member) -> Iterator[Entry]:
    found = [*reaches(member.scores.where(**member.scores.main_protocol)).values()]
    for group in list(latent_groups(member.run, member.scores).values())[:1]:
        wholes = {arm: series.subsets["all"] for arm, series in group.items()}
        found.append(
            {
                arm: Reach(whole.effective, effective_in_words(whole.effective, whole.normalised), whole.base)
                for arm, whole in wholes.items()
                if whole.base
            }
        )
    for arm, part in main_part(member.scores)[0].by("arm").items():
        own = [task[arm] for task in found if arm in task]
        yield Entry(arm, member, Tally(part), min(own, key=lambda reach: reach.length or 0, default=None))


def _contrast(ours: Entry, theirs: Entry) -> Difference | None:
    """Paired only if each id that the two share stands for the same content."""
    names = ours.arm.name, theirs.arm.name
    first, second = (by_episode(entry.tally.scores.rows, strict) for entry in (ours, theirs))
    rows = [(first[episode].row, second[episode].row) for episode in first.keys() & second.keys()]
    same = all(a.tokens == b.tokens and (a.digest or b.digest) == (b.digest or a.digest) for a, b in rows)
    if rows and same and ours.generator == theirs.generator:
        return difference(names, first, second)
    return unpaired(names, ours.cells, theirs.cells)
