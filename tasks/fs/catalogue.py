"""Every file-system rule that a procedure could be, searched with selectors apart from actions."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache
from itertools import accumulate
from typing import Any

from rulekeep.tasks.fs.effects import Fate, fate_in
from rulekeep.tasks.fs.family import Action, FileFamily, FileRule, as_seen
from rulekeep.tasks.fs.files import SIDECAR, File, Group
from rulekeep.tasks.fs.likeness import likeness, main_file
from rulekeep.tasks.fs.part import Part
from rulekeep.tasks.fs.script import words_in
from rulekeep.tasks.fs.selectors import EVERYTHING, Clause, FileCondition, fitting_selectors, selector
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.rules import Example, Showing

MONTHS = tuple(f"{year}-{month:02}" for year in (2023, 2024) for month in range(1, 13))
LOOKS = ("size", "status", "text")
SIZES = tuple(range(100, 1000, 100))

# A patch shows the changed clause alone, so that its examples say nothing about the rest of the rule.
ACTION_PATCH = (
    "it picks the same files but handles them in a new way, shown here on every file, picked or not"
)
_TOPICS = {
    "word": "a word in the name",
    "extension": "the extension",
    "folder": "the folder",
    "date": "the date",
    "size": "the size",
    "status": "the status",
    "meaning": "the kind of thing named",
}
_CLAUSE_PATCH = (
    "its condition on {} gives way to a new one, shown here by picking files with the new one alone"
)


def clause_patch(old: Clause) -> str:
    """The words that announce a change to this clause."""
    return _CLAUSE_PATCH.format(old.own.summary if old.own else _TOPICS[old.attribute])


class Table:
    """The files of some groups, one to a bit, with what each clause and action makes of them."""

    def __init__(
        self, groups: Iterable[Group], clauses: Sequence[tuple[Clause, Clause]], sized: bool
    ) -> None:
        self.rows = [(file, group) for group in groups for file in group]
        self.full = (1 << len(self.rows)) - 1
        self._clauses = [*clauses, *_thresholds([file for file, _ in self.rows], sized)]
        self._masks: dict[object, dict[Clause, int]] = {}
        self._effects: dict[Action, list[Fate]] = {}

    def bits(self, truths: Iterable[object]) -> int:
        return sum(1 << row for row, truth in enumerate(truths) if truth)

    def effects(self, action: Action) -> list[Fate]:
        if action not in self._effects:
            self._effects[action] = [action.fate(file, group) for file, group in self.rows]
        return self._effects[action]

    def changes(self, outcomes: Sequence[Fate]) -> int:
        return self.bits(paths != (file.path,) for paths, (file, _) in zip(outcomes, self.rows, strict=True))

    def masks(self, family: FileFamily) -> dict[Clause, int]:
        key = type(family).leader
        if key not in self._masks:
            self._masks[key] = self._tabulate([as_seen(family, file, group) for file, group in self.rows])
        return self._masks[key]

    def explaining(self, outcomes: list[Fate], rows: int, actions: list[Action]) -> list[Action]:
        """The actions that give the outcome of each of `rows`."""
        for row, (file, group) in enumerate(self.rows):
            if rows >> row & 1:
                actions = [action for action in actions if action.fate(file, group) == outcomes[row]]
        return actions

    def search(self, actions: Iterable[Action], changed: int, shown: int, most: int) -> Iterator[FileRule]:
        """Each of `actions` with each selector under which, among `shown`, it changes just `changed`."""
        for action in actions:
            spared = shown & ~changed & self.changes(self.effects(action))
            for found in fitting_selectors(self.masks(action.family), changed, spared, most):
                yield FileRule(found, action)

    def _tabulate(self, files: Sequence[File]) -> dict[Clause, int]:
        having: dict[tuple[str, object], int] = defaultdict(int)
        for row, file in enumerate(files):
            folders = file.folder.lower().split("/")
            facts = [("extension", file.extension.lower()), ("status", file.status)]
            for fact in (*facts, *(("word", w) for w in file.words), *(("folder", f) for f in folders)):
                having[fact] |= 1 << row
        at_least = {
            "date": _at_least([file.date for file in files]),
            "size": _at_least([file.size or 0 for file in files]),
        }
        masks = {}
        for clause, opposite in self._clauses:
            if clause.attribute in at_least:
                mask = at_least[clause.attribute](clause.value)
            elif clause.own or clause.attribute == "meaning":
                mask = self.bits(map(clause.holds, files))
            else:
                mask = having.get(clause[:2], 0)
            masks[clause], masks[opposite] = mask, mask ^ self.full
        return masks


def _at_least(values: Sequence[Any]) -> Callable[[Any], int]:
    """A threshold -> the rows whose value reaches it."""
    rows = sorted(range(len(values)), key=values.__getitem__)
    rising, below = sorted(values), [0, *accumulate(1 << row for row in rows)]
    return lambda threshold: below[-1] ^ below[bisect_left(rising, threshold)]


def _thresholds(files: Sequence[File], sized: bool) -> Iterator[tuple[Clause, Clause]]:
    """Both ends of each gap between the files' values.

    They stand for every threshold: if two in one gap treat some new file differently, so do its ends.
    """
    days = sorted({date.fromisoformat(file.date) for file in files if file.date})
    sizes = sorted({file.size or 0 for file in files if sized})
    ends = [
        *(Clause("date", str(end)) for day in days for end in (day, day + timedelta(1))),
        *(Clause("size", end) for size in sizes for end in (size, size + 1)),
    ]
    return ((clause, clause.opposite()) for clause in ends)


class FileCatalogue:
    def __init__(
        self,
        theme: Theme,
        parts: Sequence[Part],
        complexity: int,
        meanings: Mapping[str, tuple[str, ...]] = {},
    ) -> None:
        families = [part for part in parts if isinstance(part, FileFamily)]
        self.theme, self.families, self.complexity = theme, families, complexity
        self.conditions = [part for part in parts if isinstance(part, FileCondition)]
        self.counts = any(family.gives_numbers for family in families)
        self.logs = {log: heading for family in families for log, heading in family.log_files.items()}
        self.has_text = any("text" in part.looks for part in parts)
        self.actions = [Action(family, variant) for family in families for variant in family.variants(theme)]
        self._movers = [family for family in families if family.variants(theme) == theme.folders]
        declared = [c for family in families if family.selector for c in family.selector.clauses]
        words = theme.subjects + theme.kinds + theme.prefixes + theme.suffixes
        clauses = [
            *(Clause("word", word) for word in words),
            *(Clause("extension", extension) for extension in (*theme.extensions, SIDECAR)),
            *(Clause("folder", folder) for folder in theme.folders),
            *(Clause("status", status) for status in theme.statuses),
            *(Clause("date", f"{month}-01") for month in MONTHS[1:]),
            *(Clause("size", size) for size in SIZES[1:]),
            *(Clause("meaning", category, among=members) for category, members in meanings.items()),
            *(clause._replace(negated=False) for clause in declared),
            *(clause for condition in self.conditions for clause in condition.clauses(theme)),
        ]
        self._clauses = [(clause, clause.opposite()) for clause in dict.fromkeys(clauses)]
        # No two entries of a theme share a word, so each word of a phrase picks just what the phrase does.
        self._listed = {clause[:2] for clause in clauses} | {("word", w) for w in words_in(" ".join(words))}
        self._copied = lru_cache(maxsize=256)(self._to_copy)

    def table(self, groups: Iterable[Group], looks: set[str]) -> Table:
        """A procedure rests on sizes or contents only if its job looked them up."""
        unseen = {*LOOKS} - looks
        clauses = [
            (clause, opposite)
            for clause, opposite in self._clauses
            if clause.attribute not in unseen and (not clause.own or unseen.isdisjoint(clause.own.looks))
        ]
        return Table(groups, clauses, sized="size" in looks)

    def covers(self, file: File) -> bool:
        """Whether it has a clause for each part of the path. A chain makes others, such as `archive/`."""
        parts = [("extension", file.extension.lower()), *(("folder", f.lower()) for f in file.folders)]
        return self._listed.issuperset([*parts, *(("word", word) for word in file.words - {"v"})])

    def fitting(self, examples: Sequence[Example[Group]]) -> Iterator[FileRule]:
        table, outcomes, actions = self._read(examples)
        changed = table.changes(outcomes)
        actions = table.explaining(outcomes, changed, actions)
        return table.search(actions, changed, table.full, self.complexity)

    def patched(self, rule: FileRule, patch: Showing[Group]) -> Iterator[FileRule]:
        table, outcomes, actions = self._read(patch.examples)
        if patch.part == ACTION_PATCH:
            for action in table.explaining(outcomes, table.full, actions):
                yield FileRule(rule.selector, action)
            return
        changed = table.changes(outcomes)
        same = table.explaining(outcomes, changed, [rule.action] if rule.action in actions else [])
        for old in rule.selector.clauses:
            if clause_patch(old) == patch.part:
                for alone in table.search(same, changed, table.full, 1):
                    yield FileRule(rule.selector.replacing(old, *alone.selector.clauses), rule.action)

    def _read(self, examples: Sequence[Example[Group]]) -> tuple[Table, list[Fate], list[Action]]:
        files = [file for example in examples for file in example.before]
        looks = {look for look in LOOKS if all(getattr(f, look) is not None for f in files)}
        outcomes = [fate_in(file, example.after) for example in examples for file in example.before]
        table = self.table((example.before for example in examples), looks)
        return table, outcomes, self.visible(looks, outcomes)

    def visible(self, looks: set[str], outcomes: Sequence[Fate]) -> list[Action]:
        """The actions that a reader could see in `outcomes`. To that reader, any folder is a destination."""
        places = {path.rpartition("/")[0] for fate in outcomes for path in fate if isinstance(path, str)}
        folders = places.union(*(place.split("/") for place in places)) - {"", *self.theme.folders}
        actions = [*self.actions, *(Action(mover, to) for mover in self._movers for to in sorted(folders))]
        return [action for action in actions if looks.issuperset(action.family.looks)]

    def imitate(self, examples: Sequence[Example[Group]], unit: Group, stage: int = 0) -> Group:
        """The action is plain to see, so what is copied is whether the likest example was picked."""
        action, telling = self._copied(tuple(examples))
        if action is None or not (unit and telling):
            return unit
        file = main_file(unit)
        _, picked = max(telling, key=lambda entry: likeness(entry[0], file))
        return FileRule(EVERYTHING, action).apply(unit, stage) if picked else unit

    def _to_copy(self, examples: Sequence[Example[Group]]) -> tuple[Action | None, list[tuple[File, bool]]]:
        """The simplest rule's action, and the examples that it would change, with whether it did."""
        for rule in self.fitting(examples):
            telling = [e for e in examples if FileRule(EVERYTHING, rule.action).apply(e.before) != e.before]
            return rule.action, [(main_file(e.before), e.after != e.before) for e in telling]
        return None, []


def shown_alone(old: FileRule, new: FileRule) -> FileRule:
    """The rule that the examples of a patch follow: the changed clause, without the others."""
    if new.action != old.action:
        return FileRule(EVERYTHING, new.action)
    return FileRule(selector(True, set(new.selector.clauses) - set(old.selector.clauses)), new.action)
