"""Chooses the example files that teach a rule.

A pool holds files for every way in which the rule's clauses can come out. From it come first the
examples that any reader needs, and then, one at a time, whichever refutes the most rival rules.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, product
from operator import ne
from random import Random
from typing import Any, NamedTuple

from rulekeep.tasks.domain import Lesson
from rulekeep.tasks.fs.bounds import admits
from rulekeep.tasks.fs.catalogue import LOOKS, FileCatalogue
from rulekeep.tasks.fs.effects import fate_in, lines_of, with_lines
from rulekeep.tasks.fs.fairness import case_shape, fairness, measure, shapes
from rulekeep.tasks.fs.family import Action, FileRule, as_seen
from rulekeep.tasks.fs.file_pool import FilePool
from rulekeep.tasks.fs.files import Group
from rulekeep.tasks.fs.likeness import main_file
from rulekeep.tasks.fs.selectors import Clause
from rulekeep.tasks.rules import Example

MOST_FILES = 28
_POOL = {0: 16, 1: 12, 2: 9, 3: 6}
"""Clauses -> how many groups to draw for each way in which they can come out."""
_SKETCH = {1: (3, 3, 3, 3, 3, 3, 4), 2: (2, 2, 3, 3), 3: (2,)}


class _Case(NamedTuple):
    """One way in which a selector's clauses can come out."""

    pool: FilePool
    picked: bool
    decides: Sequence[tuple[Clause, bool]]
    """The clauses on which the outcome turns, each with whether it holds."""
    own: Sequence[Clause]
    """The conditions of the user's own that its files meet. The pool cannot see to those."""


@dataclass(frozen=True, slots=True)
class _Candidate:
    before: Group
    after: Group
    decides: Sequence[tuple[Clause, bool]]
    traits: frozenset[str]


def teach(
    rule: FileRule,
    pool: FilePool,
    catalogue: FileCatalogue,
    most: int,
    branches: Collection[str],
    rng: Random,
) -> Lesson[FileRule, Group] | None:
    """`most` is how many clauses a rival may have, and `branches` are the cases of the action."""
    if most - len(rule.selector.clauses) > 1:
        return None  # Two spare conditions could single out the days between any two examples.
    candidates: list[_Candidate] = []
    dates: set[str] = set()
    count = _POOL[len(rule.selector.clauses)] * (2 if branches else 1)
    for case in _cases(rule, pool):
        for before, after, telling in _draw(rule, case, count, count // 3, dates, rng):
            traits = shapes(rule, before, catalogue.theme)
            candidates.append(_Candidate(before, after, case.decides if telling else (), traits))
    chosen = _essentials(rule, candidates, branches)
    if chosen is None:
        return None
    looks = _looks(rule, pool, rng)
    _refute_rivals(rule, candidates, chosen, catalogue, looks, most)
    examples = _examples([(candidates[number].before, candidates[number].after) for number in chosen], looks)
    return Lesson(examples, fairness(rule, examples, catalogue, most)) if examples else None


def sketch(rule: FileRule, pool: FilePool, rng: Random) -> Lesson[FileRule, Group] | None:
    """As many files of each sort as `teach` tends to choose, but simply the first that come."""
    dates: set[str] = set()
    counts = _SKETCH[len(rule.selector.clauses)]
    drawn = [
        (before, after)
        for case in _cases(rule, pool)
        if case.decides
        for before, after, _ in _draw(rule, case, rng.choice(counts), 0, dates, rng)
    ]
    if sum(before != after for before, after in drawn) < 2:
        return None
    examples = _examples(drawn, _looks(rule, pool, rng))
    return Lesson(examples, lambda unit: False) if examples else None


def _looks(rule: FileRule, pool: FilePool, rng: Random) -> set[str]:
    """Now and then a job looks up more than it needs, so that a look-up is no proof of what matters."""
    looks = rule.looks | {look for look in LOOKS[: 2 if pool.text is None else 3] if rng.random() < 0.06}
    return looks | {"status"} if "text" in looks else looks  # The second line is read with the first.


def _examples(steps: Sequence[tuple[Group, Group]], looks: set[str]) -> list[Example[Group]]:
    """None at all if they are too many, or collide."""
    paths = [file.path.lower() for _, after in steps for file in after]
    if sum(len(before) for before, _ in steps) > MOST_FILES or len(set(paths)) < len(paths):
        return []
    return [Example(_masked(before, looks), _masked(after, looks)) for before, after in sorted(steps)]


def _cases(rule: FileRule, pool: FilePool) -> Iterator[_Case]:
    clauses = rule.selector.clauses
    for truths in product([1, 0], repeat=len(clauses)):
        masks = dict(zip(clauses, truths, strict=True))
        met = [clause if truth else clause.opposite() for clause, truth in masks.items()]
        if part := pool.where(met):
            picked = rule.selector.mask(masks, 1)
            turning = [c for c in clauses if rule.selector.mask(masks | {c: 1 - masks[c]}, 1) != picked]
            decides = [(clause, bool(masks[clause])) for clause in turning]
            yield _Case(part, bool(picked), decides, [clause for clause in met if clause.own])


def _draw(
    rule: FileRule, case: _Case, telling: int, idle: int, dates: set[str], rng: Random
) -> Iterator[tuple[Group, Group, bool]]:
    """Groups that the action would change if they were picked, and idle ones, each with a date of its own.

    An idle group says nothing of the selector, but may refute other actions.
    """
    for _ in range(telling * 16):
        if not telling:
            return
        group = case.pool.draw(rng)
        if not all(c.holds(as_seen(rule.action.family, main_file(group), group)) for c in case.own):
            continue
        tells = rule.action.changes(group)
        if (tells or idle) and group[0].date not in dates:
            after = rule.apply(group)
            if (after != group) == (case.picked and tells) and admits(rule, group, after):
                dates.add(group[0].date)
                telling, idle = telling - tells, idle - (not tells)
                yield group, after, tells


def _essentials(
    rule: FileRule, candidates: Sequence[_Candidate], branches: Collection[str]
) -> list[int] | None:
    """Each clause deciding each way and each branch taken, twice or more, and the action on each shape."""
    chosen: list[int] = []
    seen: set[str] = set()

    def novelty(number: int) -> tuple[int, int]:
        return len(candidates[number].traits - seen), len(_looks_like(candidates[number]) - seen)

    def take(numbers: Sequence[int], count: int) -> bool:
        while len(set(numbers).intersection(chosen)) < min(count, len(numbers)):
            chosen.append(max((number for number in numbers if number not in chosen), key=novelty))
            seen.update(candidates[chosen[-1]].traits, _looks_like(candidates[chosen[-1]]))
        return len(numbers) >= count

    clauses = rule.selector.clauses
    for clause, truth in product(clauses, [True, False]):
        deciding = [number for number, each in enumerate(candidates) if (clause, truth) in each.decides]
        if clause.attribute in ("date", "size") and deciding:
            nearest = min if truth != clause.negated else max
            take([nearest(deciding, key=lambda number: measure(clause, candidates[number].before[0]))], 1)
        if not take(deciding, 5 if clause.attribute == "meaning" else 3 if len(clauses) == 1 else 2):
            return None
    rare = {trait for each in candidates for trait in each.traits if trait.startswith(case_shape(""))}
    for trait in sorted({*map(case_shape, branches), *rare}):
        if not take([number for number, each in enumerate(candidates) if trait in each.traits], 2):
            return None
    changed = [number for number, each in enumerate(candidates) if each.after != each.before]
    for trait in sorted({trait for each in candidates for trait in each.traits}):
        take([number for number in changed if trait in candidates[number].traits], 1)
    return chosen if take(changed, 3 if clauses else 4) else None


def _looks_like(candidate: _Candidate) -> set[str]:
    """What varied examples differ in, apart for those that change and those that stay."""
    file, side = candidate.before[0], "+" if candidate.after != candidate.before else "-"
    facts = (*file.words, file.extension, file.folder, str(file.version), file.date[:4])
    return {side + fact for fact in facts}


def _refute_rivals(
    rule: FileRule,
    candidates: Sequence[_Candidate],
    chosen: list[int],
    catalogue: FileCatalogue,
    looks: set[str],
    most: int,
) -> None:
    """Adds to `chosen` until every rule that fits it agrees with `rule` on all the candidates."""
    table = catalogue.table((each.before for each in candidates), looks)
    outcomes = [fate_in(file, each.after) for each in candidates for file in each.before]
    changed, rows, row = table.changes(outcomes), [], 0
    for each in candidates:
        rows.append(((1 << len(each.before)) - 1) << row)
        row += len(each.before)

    @cache
    def astray(action: Action) -> int:
        return table.bits(map(ne, table.effects(action), outcomes))

    def departures(actions: Sequence[Action], shown: int) -> Iterator[int]:
        for action in actions:
            if not most:
                yield astray(action) if not astray(action) & shown else 0
                continue
            for rival in table.search([action], changed & shown, shown, most):
                picks = rival.selector.mask(table.masks(action.family), table.full)
                yield picks & astray(action) | ~picks & changed

    actions = catalogue.visible(looks, outcomes)
    while len(chosen) <= MOST_FILES:
        shown = sum(rows[number] for number in chosen)
        actions = table.explaining(outcomes, changed & shown, actions)
        rivals = list(islice(filter(None, islice(departures(actions, shown), 3000)), 48))
        if not rivals:
            return
        refuted = [sum(bool(rival & bits) for rival in rivals) / bits.bit_count() ** 0.5 for bits in rows]
        chosen.append(refuted.index(max(refuted)))


def _masked(group: Group, looks: set[str]) -> Group:
    unseen: dict[str, Any] = dict.fromkeys({*LOOKS} - looks)
    return with_lines(tuple(file._replace(**unseen) for file in group), lines_of(group))
