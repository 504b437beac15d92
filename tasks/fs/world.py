"""One file-system episode's rules and inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random

from rulekeep.tasks.domain import Lesson, Patch, Writer
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.fs import meanings
from rulekeep.tasks.fs.bounds import admits
from rulekeep.tasks.fs.catalogue import ACTION_PATCH, FileCatalogue, clause_patch, shown_alone
from rulekeep.tasks.fs.design import FileDesign
from rulekeep.tasks.fs.effects import lines_of, with_lines
from rulekeep.tasks.fs.fairness import for_patch
from rulekeep.tasks.fs.family import Action, FileFamily, FileRule
from rulekeep.tasks.fs.file_pool import draw_pool
from rulekeep.tasks.fs.files import Group, all_files
from rulekeep.tasks.fs.part import Part
from rulekeep.tasks.fs.selectors import EVERYTHING, Clause, Selector, selector
from rulekeep.tasks.fs.teaching import sketch, teach
from rulekeep.tasks.fs.text_form import TextWriter
from rulekeep.tasks.fs.themes import THEMES, Theme
from rulekeep.tasks.fs.tool_form import ToolWriter
from rulekeep.tasks.problem import Form
from rulekeep.tasks.spec import Spec

_SLOT_WEIGHTS = {
    "subject": 4,
    "kind": 4,
    "extension": 4,
    "folder": 4,
    "month": 4,
    "band": 3,
    "status": 3,
    "prefix": 2,
    "suffix": 2,
}
"""Nearly even, since a favourite would be worth a bet."""
_SHAPES: dict[int, list[tuple[bool, str, str]]] = {
    1: [(True, "+", "")] * 5 + [(True, "-", "")],
    2: [(True, "++", ""), (True, "+-", ""), (False, "++", "")],
    3: [
        (True, "+--", ""),
        (True, "++-", ""),
        (False, "+++", ""),
        # The three above pick or spare few files, and there are few ways to choose a few.
        *[(True, "-", "++"), (True, "+", "++"), (False, "+", "+-"), (False, "+", "++")] * 3,
    ],
}
"""Clauses -> the selectors that are drawn: `every`, then the outer and inner clauses; `-` is an exception."""
_FEWEST_EACH_WAY = 5
"""Groups in the sample that a condition of the user's own must hold for, and fail for."""
UNSHOWN = 2
"""The conditions that a patch must leave to memory. One alone can be guessed from the batch 1 time in 14."""


@dataclass(frozen=True, slots=True)
class _Unaware(FileRule):
    """A rule applied to each file by itself, by someone who missed that relatives matter."""

    def apply(self, unit: Group, stage: int = 0) -> Group:
        each = [FileRule.apply(self, (file,)) for file in unit]
        lines = (line for group in each for line in lines_of(group))
        return with_lines(tuple(all_files(each)), lines)


@dataclass(frozen=True, slots=True)
class _Without(FileRule):
    """A rule applied by someone who gets one branch of its action wrong."""

    case: str

    def apply(self, unit: Group, stage: int = 0) -> Group:
        right = FileRule.apply(self, unit)
        if self.case not in self.cases(unit):
            return right
        return () if right == unit else unit


class FileWorld:
    query_size = 12

    def __init__(self, spec: Spec, parts: Sequence[Part], theme: Theme | None, rng: Random) -> None:
        """Without a `theme`, one is drawn."""
        self.associative = any(getattr(part, "picks_by", None) == "meaning" for part in parts)
        theme = meanings.THEME if self.associative else theme or THEMES[rng.choice(list(THEMES))]
        self.catalogue = FileCatalogue(
            theme, parts, spec.complexity, meanings.MEANINGS if self.associative else {}
        )
        families, conditions = self.catalogue.families, self.catalogue.conditions
        self._latent = spec.cue == "latent"
        asked = [family for family in families if family.name in spec.families]
        # Relatives come by chance too, so that their presence does not give a family away.
        relatives = [
            kind
            for kind in ("versions", "sidecars")
            if rng.random() < 0.5 or any(part.relatives == kind for part in (*asked, *conditions))
        ]
        needed = [clause for family in asked if family.selector for clause in family.selector.clauses]
        # A long chain needs narrow selectors, or each file would be renamed past reading.
        width = 5 if spec.depth < 10 else 6
        self._pool = self._query_pool = draw_pool(theme, width, relatives, needed, parts, rng)
        self._clauses = {slot: self._pool.clauses(slot) for slot in _SLOT_WEIGHTS}
        if self.associative:
            self._split_subjects(rng)
        self._sample = [self._pool.draw(rng) for _ in range(48)]
        self._useful: dict[Action, bool] = {}
        for condition in conditions:
            self._clauses[condition.name] = [*filter(self._divides, condition.clauses(theme))]
            if not self._clauses[condition.name]:
                raise SearchFailed(
                    "determined", f"no condition of {condition.name} divides a sample of files"
                )
        self._actions = {
            family: [action for action in self.catalogue.actions if action.family is family]
            for family in families
            if family.relatives is None or family.relatives in relatives
        }
        self._asked = asked or [family for family in self._actions if not (conditions and family.picks_by)]
        if not any(self._is_useful(action) for family in self._asked for action in self._actions[family]):
            names = " or ".join(family.name for family in self._asked)
            raise SearchFailed("determined", f"no rule of {names} changes any of a sample of files")

    def _divides(self, clause: Clause) -> bool:
        meeting = sum(clause.holds(group[0]._replace(neighbours=group[1:])) for group in self._sample)
        return min(meeting, len(self._sample) - meeting) >= _FEWEST_EACH_WAY

    def _branches(self, action: Action) -> list[str]:
        if type(action.family).branch_taken is FileFamily.branch_taken:
            return []
        return sorted({case for group in self._sample for case in action.cases(group)})

    def _split_subjects(self, rng: Random) -> None:
        """Examples and queries get different words from the same few categories."""
        categories = rng.sample(list(meanings.MEANINGS.items()), 4)
        self._clauses["subject"] = [Clause("meaning", name, among=words) for name, words in categories]
        shuffled = [rng.sample(words, len(words)) for _, words in categories]
        shown = [word for words in shuffled for word in words[:6]]
        asked = [word for words in shuffled for word in words[6:]]
        self._query_pool = replace(self._pool, options={**self._pool.options, "subject": asked})
        self._pool = replace(self._pool, options={**self._pool.options, "subject": shown})

    @property
    def dials(self) -> Mapping[str, str]:
        return {"theme": self.catalogue.theme.name}

    def draw_unit(self, rng: Random) -> Group:
        return self._query_pool.draw(rng)

    def design(self, rule: FileRule, rng: Random) -> FileDesign:
        return FileDesign(rule, self._query_pool, self._clauses, self.query_size, rng)

    def draw_rule(self, rng: Random, anywhere: bool = False) -> FileRule:
        return self._draw_for(self._draw_action(rng, anywhere), rng)

    def with_other_conditions(self, rule: FileRule, rng: Random) -> FileRule:
        return self._draw_for(rule.action, rng)

    def _draw_for(self, action: Action, rng: Random) -> FileRule:
        family, own = action.family, self.catalogue.conditions
        first = family.picks_by or (rng.choice(own).name if own else None)
        return FileRule(family.selector or self._draw_selector(first, rng), action)

    def _draw_action(self, rng: Random, anywhere: bool) -> Action:
        actions = self._actions[rng.choice(list(self._actions) if anywhere else self._asked)]
        shuffled = rng.sample(actions, len(actions))
        return next(filter(self._is_useful, shuffled), shuffled[-1])

    def _is_useful(self, action: Action) -> bool:
        """Stripping a prefix that no file of this pool has would be a rule that nothing can show."""
        if action not in self._useful:
            self._useful[action] = any(map(action.changes, self._sample)) and len(self._branches(action)) != 1
        return self._useful[action]

    def _draw_selector(self, picks_by: str | None, rng: Random) -> Selector:
        every, outer, inner = rng.choice(_SHAPES[self.catalogue.complexity])
        clauses: list[Clause] = []
        for sign in outer + inner:
            first = picks_by if not clauses else None
            clause = self._draw_clause(clauses, rng, first)
            negated = (
                rng.random() < 0.5 if clause.attribute in ("date", "size") else sign == "-" and not first
            )
            clauses.append(clause.opposite() if negated else clause)
        return selector(every, clauses[: len(outer)], clauses[len(outer) :])

    def _draw_clause(self, others: Sequence[Clause], rng: Random, attribute: str | None) -> Clause:
        taken = {self._pool.slot(clause) for clause in others}
        slots = [
            slot
            for slot, clauses in self._clauses.items()
            if clauses and slot not in taken and attribute in (None, clauses[0].attribute)
        ]
        weights = [_SLOT_WEIGHTS.get(slot, 3) for slot in slots]
        return rng.choice(self._clauses[rng.choices(slots, weights)[0]])

    def draw_patch(self, rule: FileRule, rng: Random) -> tuple[FileRule, str] | None:
        clauses = rule.selector.clauses
        # With one condition there would be no other left to remember.
        if len(clauses) == 1 or rng.random() < 0.4:
            sole = len(self._asked) == 1 and len(self._actions[self._asked[0]]) == 1
            action = self._draw_action(rng, anywhere=sole)
            if action == rule.action or action.family.picks_by not in (None, *(c.attribute for c in clauses)):
                return None
            return FileRule(rule.selector, action), ACTION_PATCH
        old = rng.choice(clauses)
        if sum(clause.attribute == old.attribute for clause in clauses) > 1:
            return None  # The announcement could not say which is meant.
        fixed = old.attribute if old.own or old.attribute == rule.action.family.picks_by else None
        new = self._draw_clause([clause for clause in clauses if clause != old], rng, fixed)
        if new[:2] == old[:2]:
            return None
        new = new.opposite() if old.negated else new
        return FileRule(rule.selector.replacing(old, new), rule.action), clause_patch(old)

    def near_misses(self, rule: FileRule) -> Iterator[FileRule]:
        yield FileRule(EVERYTHING, rule.action)
        for clause in rule.selector.clauses:
            yield FileRule(rule.selector.replacing(clause), rule.action)
        if rule.action.family.relatives:
            yield _Unaware(rule.selector, rule.action)
        for case in self._branches(rule.action):
            yield _Without(rule.selector, rule.action, case)

    def admits(self, rule: FileRule, before: Group, after: Group) -> bool:
        return admits(rule, before, after)

    def teach(
        self, rule: FileRule, rng: Random, patch: Patch[FileRule] | None = None
    ) -> Lesson[FileRule, Group] | None:
        branches = self._branches(rule.action)
        if patch is None:
            return teach(rule, self._pool, self.catalogue, self.catalogue.complexity, branches, rng)
        alone = shown_alone(patch.old, rule)
        if len(rule.selector.clauses) - len(alone.selector.clauses) < UNSHOWN:
            return None
        lesson = teach(alone, self._pool, self.catalogue, len(alone.selector.clauses), branches, rng)
        return lesson and for_patch(lesson, alone, rule, self.catalogue.theme)

    def sketch(self, rule: FileRule, rng: Random) -> Lesson[FileRule, Group] | None:
        return sketch(rule, self._pool, rng)

    def marks(self, unit: Group) -> list[str]:
        return [file.name.lower() for file in unit]

    def compatible(self, states: Sequence[Group], others: Sequence[Group]) -> bool:
        apart = states[0][0].date != others[0][0].date
        return apart and _places(tuple(states)).isdisjoint(_places(tuple(others)))

    def writer(self, form: Form, rng: Random) -> Writer[Group]:
        if form in ("files", "shell"):
            return ToolWriter(self.catalogue, form == "shell", self._latent, rng)
        return TextWriter(self.catalogue, form == "completion", self._latent)


@lru_cache(maxsize=256)
def _places(states: tuple[Group, ...]) -> frozenset[str]:
    return frozenset(file.path.lower() for group in states for file in group)
