"""The checker's own search over file-system rules: plain sets of files, one condition at a time."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import cache
from itertools import product
from typing import TypeAlias

from rulekeep.tasks.fs.catalogue import ACTION_PATCH, LOOKS, MONTHS, SIZES, FileCatalogue, clause_patch
from rulekeep.tasks.fs.effects import Fate, lines_of
from rulekeep.tasks.fs.family import Action, FileRule
from rulekeep.tasks.fs.files import SIDECAR, File, Group
from rulekeep.tasks.fs.meanings import MEANINGS
from rulekeep.tasks.fs.selectors import EVERYTHING, Clause, Selector, selector
from rulekeep.tasks.rules import Example, Showing
from rulekeep.validity.search import ReferenceSearch, Taught, fits, in_gap

Files: TypeAlias = frozenset[File]
Formula: TypeAlias = tuple[tuple[Files, ...], tuple[bool, ...]]
"""Conditions, each as the files that meet it, and what joins each to the rest: True is "and"."""

LONGEST_NAME = 100
_LEFT_BEHIND = f"a .{SIDECAR} file that stays behind"


class FileSearch(ReferenceSearch[FileRule, Group]):
    catalogue: FileCatalogue

    def __init__(self, catalogue: FileCatalogue, complexity: int, asked: Sequence[File] = ()) -> None:
        super().__init__(catalogue)
        self._complexity, self._asked = complexity, asked
        self._conditions = list(dict.fromkeys(_conditions(catalogue)))

    def fitting(self, examples: Sequence[Example[Group]]) -> Iterator[FileRule]:
        return self._rules(examples, self._actions(examples), self._complexity)

    def widened(self, units: Sequence[Group]) -> "FileSearch":
        return FileSearch(self.catalogue, self._complexity, [file for unit in units for file in unit])

    def _actions(self, examples: Sequence[Example[Group]]) -> list[Action]:
        """A family that sends files to one of the theme's folders may send them to any."""
        theme, after = self.catalogue.theme, (file for example in examples for file in example.after)
        seen = {folder for file in after if file.folder for folder in (file.folder, *file.folders)}
        movers = [family for family in self.catalogue.families if family.variants(theme) == theme.folders]
        return [*self.catalogue.actions, *map(Action._make, product(movers, sorted(seen - {*theme.folders})))]

    def patched(self, rule: FileRule, patch: Showing[Group]) -> Iterator[FileRule]:
        if patch.part == ACTION_PATCH:
            for action in _possible(self._actions(patch.examples), patch.examples):
                if fits(FileRule(EVERYTHING, action), patch.examples):
                    yield FileRule(rule.selector, action)
        for old in rule.selector.clauses:
            if patch.part == clause_patch(old):
                for alone in self._rules(patch.examples, [rule.action], 1):
                    yield FileRule(rule.selector.replacing(old, *alone.selector.clauses), rule.action)

    def _rules(
        self, examples: Sequence[Example[Group]], actions: Iterable[Action], most: int
    ) -> Iterator[FileRule]:
        unseen = _unseen(examples)
        shown = [file for example in examples for file in example.before]
        # Any condition at all treats these files as does one that is made from their own values.
        more = _facts([*shown, *self._asked]) if self._asked else _gap_ends(shown)
        conditions = [c for c in dict.fromkeys([*self._conditions, *more]) if unseen.isdisjoint(_needs(c))]
        for action in _possible(actions, examples):
            acted, spared = _sides(action, examples)
            for found in _selectors(conditions, acted, spared, most):
                if fits(rule := FileRule(found, action), examples):
                    yield rule

    def unfair(
        self, lessons: Sequence[Taught[FileRule, Group]], units: Sequence[Group], stage: int
    ) -> Iterator[str]:
        # A patch shows its own clause alone, so each clause is held against the showing that brought it in.
        sources: dict[Clause, Taught[FileRule, Group]] = {}
        for number, (showing, rule) in enumerate(lessons):
            sources = {
                clause: source for clause, source in sources.items() if clause in rule.selector.clauses
            }
            for clause in (clause for clause in rule.selector.clauses if clause not in sources):
                shown = FileRule(selector(True, [clause]), rule.action) if number else rule
                sources[clause] = Taught(showing, shown)
            if sum(example.before != example.after for example in showing.examples) < 2:
                yield f"to {rule.action.family.describe(rule.action.variant)} is shown fewer than twice"
        last = lessons[-1].rule
        yield from _unshown_cases(lessons, units)
        seen = {
            shape
            for showing, rule in lessons
            for example in showing.examples
            for shape, _ in _shapes([(f, _paths(f, example)) for f in example.before])
            # Whether a sidecar stays behind is up to the selector, which any showing may have taught.
            if rule.action == last.action or shape == _LEFT_BEHIND
        }
        fates = ([(f, last.action.paths(f, u) if last.picks(f, u) else (f.path,)) for f in u] for u in units)
        for shape, file in (found for group in fates for found in _shapes(group)):
            if shape not in seen:
                yield f"there is no example of {shape}, which the query needs for {file.path}"
        for clause, (showing, rule) in sources.items():
            deciding = list(_decided_by(clause, rule, showing.examples))
            met = [file for file in deciding if clause.holds(file)]
            unmet = [file for file in deciding if not clause.holds(file)]
            if min(len(met), len(unmet)) < 2:
                yield f"the clause {clause.describe()!r} decides {len(met)} for and {len(unmet)} against"
            elif clause.attribute in ("date", "size"):
                below, above = (met, unmet) if clause.negated else (unmet, met)
                sides = (below, above, [file for unit in units for file in unit])
                if gap := in_gap(*([_measure(clause, file) for file in side] for side in sides)):
                    yield f"for the clause {clause.describe()!r}, {gap}"

    def shares_action(self, rule: FileRule, others: Iterable[Example[Group]]) -> bool:
        act = FileRule(EVERYTHING, rule.action).apply
        # A declared rule has its own conditions, so no other can have its action.
        return bool(rule.action.family.selector) or any(e.before != e.after == act(e.before) for e in others)

    def oversized(self, units: Sequence[Group]) -> Iterator[str]:
        files = [file for unit in units for file in unit]
        yield from (f"the name {f.name!r} is over-long" for f in files if len(f.name) > LONGEST_NAME)
        places = Counter(file.path.lower() for file in files)
        yield from (f"{count} files lie at {path!r}" for path, count in places.items() if count > 1)

    def marks(self, unit: Group) -> list[str]:
        return [file.name.lower() for file in unit]

    def spell(self, unit: Group) -> str:
        lines = "".join(f", with {line.text!r} in {line.log}" for line in sorted(lines_of(unit)))
        return (" + ".join(file.path for file in unit) or "nothing") + lines


def _conditions(catalogue: FileCatalogue) -> Iterator[Clause]:
    theme = catalogue.theme
    for words in (theme.subjects, theme.kinds, theme.prefixes, theme.suffixes):
        yield from (Clause("word", word) for word in words)
    yield from (Clause("extension", extension) for extension in (*theme.extensions, SIDECAR))
    yield from (Clause("folder", folder) for folder in theme.folders)
    yield from (Clause("status", status) for status in theme.statuses)
    yield from (Clause("date", f"{month}-01") for month in MONTHS[1:])
    yield from (Clause("size", size) for size in SIZES[1:])
    for condition in catalogue.conditions:
        yield from (Clause(condition.name, variant, own=condition) for variant in condition.variants(theme))
    for family in catalogue.families:
        if family.picks_by == "meaning":
            yield from (Clause("meaning", kind, among=words) for kind, words in MEANINGS.items())
        if family.selector:
            yield from (clause._replace(negated=False) for clause in family.selector.clauses)


def _needs(clause: Clause) -> Sequence[str]:
    """What a job must have looked up, for a reader to see this condition."""
    return clause.own.looks if clause.own else [clause.attribute]


def _unshown_cases(lessons: Sequence[Taught[FileRule, Group]], units: Sequence[Group]) -> Iterator[str]:
    """The branches of the action that the query takes, and that are seen fewer than twice."""
    last, seen = lessons[-1].rule, Counter[str]()
    for number, (showing, rule) in enumerate(lessons):
        new = {*rule.selector.clauses} - {*lessons[number - 1].rule.selector.clauses}
        shown = FileRule(selector(True, new), rule.action) if number else rule
        if rule.action == last.action:
            seen.update(case for example in showing.examples for case in shown.cases(example.before))
    for unit in units:
        for case in sorted(case for case in last.cases(unit) if seen[case] < 2):
            yield f"the case {case!r}, which the query needs for {unit[0].path}, is shown {seen[case]} times"


def _facts(files: Sequence[File]) -> Iterator[Clause]:
    for file in files:
        yield from (Clause("word", word) for word in sorted(file.words))
        yield from (Clause("folder", folder.lower()) for folder in file.folders)
        yield from (Clause("extension", file.extension.lower()), Clause("status", file.status or ""))
        yield from (Clause("date", file.date), Clause("size", file.size or 0))


def _gap_ends(files: Sequence[File]) -> Iterator[Clause]:
    """The thresholds that a certificate counts, beside the round ones."""
    for file, step in product(files, (0, 1)):
        yield Clause("size", (file.size or 0) + step)
        if file.date:
            yield Clause("date", str(date.fromisoformat(file.date) + timedelta(step)))


def _shapes(fates: Sequence[tuple[File, tuple[str, ...]]]) -> Iterator[tuple[str, File]]:
    """What a reader could think bears on the action, for each file of a group that changes."""
    for file, fate in fates if any(fate != (file.path,) for file, fate in fates) else ():
        if file.extension == SIDECAR:
            yield _LEFT_BEHIND if fate == (file.path,) else f"a .{SIDECAR} file that changes", file
        for later in (File(path, path) for path in fate):
            if later.folders != file.folders:
                yield f"a move from {('the top', 'a folder', 'a subfolder')[min(len(file.folders), 2)]}", file
            if later.name != file.name:
                cases = {letter.isupper() for letter in file.stem if letter.isalpha()}
                case = "mixed" if len(cases) > 1 else "upper" if True in cases else "lower"
                yield f"a new name for a file in {case} case", file
                end = "its version" if re.search(r"(^|_)[vV]\d+$", file.stem) else "something else"
                yield f"a new name for a file that ends in {end}", file


def _unseen(examples: Sequence[Example[Group]]) -> set[str]:
    files = [file for example in examples for file in example.before]
    return {look for look in LOOKS if any(getattr(file, look) is None for file in files)}


def _fate(file: File, example: Example[Group]) -> Fate:
    lines = [(line.log, line.text) for line in lines_of(example.after) if line.origin == file.origin]
    return (*_paths(file, example), *sorted(lines))


def _paths(file: File, example: Example[Group]) -> tuple[str, ...]:
    return tuple(sorted(later.path for later in example.after if later.origin == file.origin))


def _possible(actions: Iterable[Action], examples: Sequence[Example[Group]]) -> Iterator[Action]:
    """Those that need nothing that the job did not look up, and do to every changed file what was done."""
    unseen = _unseen(examples)
    fates = [(file, example.before, _fate(file, example)) for example in examples for file in example.before]
    changed = [(file, group, fate) for file, group, fate in fates if fate != (file.path,)]
    for action in actions:
        if unseen.isdisjoint(action.family.looks) and all(action.fate(f, g) == to for f, g, to in changed):
            yield action


def _sides(action: Action, examples: Sequence[Example[Group]]) -> tuple[Files, Files]:
    """The files that a selector must pick, and must not, as it sees them. The rest could go either way."""
    acted, spared = set[File](), set[File]()
    for example in examples:
        for file in example.before:
            if action.fate(file, example.before) != (file.path,):
                stayed = _fate(file, example) == (file.path,)
                leader = action.family.leader(file, example.before)
                others = tuple(other for other in example.before if other != leader)
                (spared if stayed else acted).add(leader._replace(neighbours=others))
    return frozenset(acted), frozenset(spared)


def _selectors(conditions: Sequence[Clause], yes: Files, no: Files, most: int) -> Iterator[Selector]:
    """Any formula of up to three clauses is one clause, joined by "and" or "or" to a shorter formula."""
    everyone = yes | no
    spellings: dict[Files, list[Clause]] = {}
    for clause in conditions:
        meeting = frozenset(filter(clause.holds, everyone))
        spellings.setdefault(meeting, []).append(clause)
        spellings.setdefault(everyone - meeting, []).append(clause.opposite())

    @cache
    def formulas(yes: Files, no: Files, size: int) -> list[Formula]:
        if size == 1:
            return [((met,), ()) for met in spellings if yes <= met and met.isdisjoint(no)]
        steps = [(met, True, yes, no & met) for met in spellings if yes <= met]
        steps += [(met, False, yes - met, no) for met in spellings if met.isdisjoint(no)]
        return [
            ((met, *terms), (joint, *joints))
            for met, joint, *left in steps
            for terms, joints in formulas(*left, size - 1)
        ]

    seen: set[Selector] = set()
    for size in range(1, most + 1):
        for terms, joints in formulas(yes, no, size):
            outer = 1 if len(set(joints)) > 1 else size
            for clauses in product(*(spellings[met] for met in terms)):
                found = selector(all(joints[:1]), clauses[:outer], clauses[outer:])
                if len({(c.attribute, c.value) for c in clauses}) == size and found not in seen:
                    seen.add(found)
                    yield found


def _decided_by(clause: Clause, rule: FileRule, examples: Sequence[Example[Group]]) -> Iterator[File]:
    """The example files that would have fared otherwise, had this clause come out the other way."""
    flipped = rule.selector.replacing(clause, clause.opposite())
    for file in frozenset.union(*_sides(rule.action, examples)):
        if flipped.picks(file) != rule.selector.picks(file):
            yield file


def _measure(clause: Clause, file: File) -> int:
    return int(file.date.replace("-", "") or 0) if clause.attribute == "date" else file.size or 0
