"""Draws the files of a query round a condition on every part of a file, and not round the rule's alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from rulekeep.tasks.fs.family import FileRule, as_seen
from rulekeep.tasks.fs.file_pool import FilePool, bare_file
from rulekeep.tasks.fs.files import Group
from rulekeep.tasks.fs.likeness import main_file
from rulekeep.tasks.fs.selectors import Clause

_GROUPS = 16
"""For a rule of several clauses. Among fewer groups, too many rules would pick the same ones."""


class FileDesign:
    def __init__(
        self, rule: FileRule, pool: FilePool, offered: Mapping[str, Sequence[Clause]], size: int, rng: Random
    ) -> None:
        """`offered` are the clauses that a rule may have, by the slot that they look at."""
        self.size = _GROUPS if len(rule.selector.clauses) > 1 else size
        self._pool, self._action = pool, rule.action
        self._clauses = list(rule.selector.clauses)
        taken = {pool.slot(clause) for clause in self._clauses}
        self._clauses += [rng.choice(some) for slot, some in offered.items() if some and slot not in taken]
        self._sides = {slot: self._split(slot) for slot in pool.options}

    def _split(self, slot: str) -> list[list[Any]]:
        """The slot's values, grouped by how its clauses come out."""
        clauses = [clause for clause in self._clauses if self._pool.slot(clause) == slot]
        sides = defaultdict(list)
        for value in self._pool.options[slot]:
            sides[tuple(clause.holds(bare_file(slot, value)) for clause in clauses)].append(value)
        return list(sides.values())

    def draw(self, rng: Random) -> Group:
        options = {slot: sides[int(rng.random() * len(sides))] for slot, sides in self._sides.items()}
        return replace(self._pool, options=options).draw(rng)

    def traits(self, unit: Group) -> list[bool] | None:
        if not (self._action.changes(unit) or self._action.cases(unit)):
            return None
        file = as_seen(self._action.family, main_file(unit), unit)
        return [clause.holds(file) != clause.negated for clause in self._clauses]
