"""Best guesses about a batch of files. The batch itself says which conditions are worth a bet.

A choice of groups is a number, with one bit for each group of the query.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, product
from operator import and_, or_
from typing import TypeAlias, TypeVar

from rulekeep.agents.builtin.guesses import Guesses
from rulekeep.tasks.fs.catalogue import ACTION_PATCH, FileCatalogue
from rulekeep.tasks.fs.family import Action, FileRule
from rulekeep.tasks.fs.files import SIDECAR, File, Group
from rulekeep.tasks.fs.selectors import EVERYTHING, Clause
from rulekeep.tasks.rules import Showing

T = TypeVar("T")
Odds: TypeAlias = Mapping[int, float]
"""A choice of groups -> how likely a procedure is to pick just those."""

_ACTIONS_WEIGHED = 6
_CHOICES_KEPT = 48
_EXCEPTION = 0.25
"""How much rarer a negated condition is than a plain one."""
_THRESHOLD = 0.3
"""The same for one threshold among the many that a date or a size can have."""


class FileGuesses(Guesses[FileRule, Group]):
    catalogue: FileCatalogue

    def commonest(self, query: Sequence[Group], stage: int, others: Sequence[FileRule]) -> Sequence[Group]:
        weights = self._prior()
        for rule in others:
            weights[rule.action] += 0.25
        odds = self._odds(query)
        # Most of a batch is made of files that the action could change.
        most = len(query) // 2
        bets = ((a, w, odds) for a, w in _heaviest(weights) if _changed(a, query).bit_count() > most)
        return _best_bet(query, stage, islice(bets, _ACTIONS_WEIGHED))

    def beyond_patch(self, query: Sequence[Group], stage: int, patch: Showing[Group]) -> Sequence[Group]:
        shown = next(self.catalogue.fitting(patch.examples), None)
        if shown is None:
            return self.commonest(query, stage, ())
        if patch.part == ACTION_PATCH:
            return _best_bet(query, stage, [(shown.action, 1, self._odds(query))])
        known = _bits(shown.selector.picks(_lead(group)) for group in query)
        odds = _joined({known: 1}, self._odds(query, fewer=1))
        odds.pop(known, None)
        return _best_bet(query, stage, [(shown.action, 1, odds)])

    def nearest(self, query: Sequence[Group], stage: int, showing: Showing[Group]) -> Sequence[Group]:
        """It is granted the action. Only whether a file is picked is copied, from the likest example."""
        rule = next(self.catalogue.fitting(showing.examples), None)
        if rule is None or not showing.examples:
            return super().nearest(query, stage, showing)
        act = FileRule(EVERYTHING, rule.action).apply
        # An example that the action would leave as it is cannot say whether it was picked.
        telling = [e for e in showing.examples if act(e.before) != e.before] or showing.examples
        likest = [max(telling, key=lambda e: _likeness(_lead(e.before), _lead(group))) for group in query]
        return [
            act(group, stage) if e.after != e.before else group
            for group, e in zip(query, likest, strict=True)
        ]

    def from_workspace(self, query: Sequence[Group], stage: int, paths: Sequence[str]) -> Sequence[Group]:
        """Earlier work would have left files lying where the rule puts them, or folders ready for it."""
        about = [(File(inner, path),) for path in paths for inner in _inner_paths(path)]
        # Only a file with a subject and a date in its name can have come in a batch.
        about = [(file,) for (file,) in about if file.date and file.words & {*self.catalogue.theme.subjects}]
        groups = [*query, *about]
        folders = {path.rstrip("/").rpartition("/")[2] for path in paths if path.endswith("/")}
        if not about and not folders:
            return self.commonest(query, stage, ())
        clauses = [(clause, _meeting(clause, groups)) for clause, _ in _clauses(groups)]
        odds, asked = self._odds(query), (1 << len(query)) - 1
        bets: list[tuple[Action, float, Odds]] = []
        for action, weight in self._prior().items():
            changed = _changed(action, groups)
            if (changed & asked).bit_count() < 3:
                continue
            ready = not folders.isdisjoint(_destinations(action, query))
            bets.append((action, weight * (100 if ready else 1), odds))
            # Many files of one kind that this action would leave where they lie are hardly an accident.
            at_rest = 1 - (changed.bit_count() - 0.5) / len(groups)
            for _, picked in clauses:
                if (left := picked & ~asked) and not left & changed:
                    bets.append((action, weight / at_rest ** left.bit_count() / 50, {picked & asked: 1}))
        return _best_bet(query, stage, sorted(bets, key=lambda bet: -bet[1])[:_ACTIONS_WEIGHED])

    def _odds(self, query: Sequence[Group], fewer: int = 0) -> Odds:
        catalogue = self.catalogue
        own = tuple(clause for each in catalogue.conditions for clause in each.clauses(catalogue.theme))
        return _selectors(tuple(query), max(1, catalogue.complexity - fewer), own)

    def _prior(self) -> dict[Action, float]:
        """Families are equally common, so an action is as likely as its family is small."""
        sizes = Counter(action.family.name for action in self.catalogue.actions)
        return {action: 1 / sizes[action.family.name] for action in self.catalogue.actions}


@lru_cache(maxsize=16)
def _selectors(query: tuple[Group, ...], clauses: int, own: tuple[Clause, ...]) -> Odds:
    """`own` are the user's conditions. If there are any, every rule has one."""
    single: dict[int, float] = defaultdict(float)
    first: dict[int, float] = defaultdict(float)
    for clause in own:
        first[_meeting(clause, query)] += 1
        first[_meeting(clause.opposite(), query)] += _EXCEPTION
    for clause, weight in _clauses(query):
        single[_meeting(clause, query)] += weight
    odds: Odds = first or single
    for _ in range(clauses - 1):
        odds = _joined(odds, single)
    return odds


def _clauses(groups: Sequence[Group]) -> Iterator[tuple[Clause, float]]:
    """The conditions that some of these groups meet, each with how readily a procedure would use it."""
    clauses: set[Clause] = set()
    for file in map(_lead, groups):
        clauses.update(Clause("word", word) for word in file.words - {"v"})
        clauses.update(Clause("folder", folder) for folder in file.folders)
        clauses.update([Clause("extension", file.extension.lower()), Clause("date", file.date[:8] + "01")])
        if file.size and file.status:
            clauses.update([Clause("size", file.size // 100 * 100), Clause("status", file.status)])
    for clause in sorted(clauses):
        threshold = clause.attribute in ("date", "size")
        yield clause, _THRESHOLD if threshold else 1
        yield clause.opposite(), _THRESHOLD if threshold else _EXCEPTION


def _joined(one: Odds, other: Odds) -> dict[int, float]:
    odds: dict[int, float] = defaultdict(float)
    for (a, p), (b, q) in product(_heaviest(one)[:_CHOICES_KEPT], _heaviest(other)[:_CHOICES_KEPT]):
        for join in (and_, or_):
            # A query shows each clause at work, so a clause that changes nothing is none of the rule's.
            if join(a, b) not in (a, b):
                odds[join(a, b)] += p * q
    return odds


def _best_bet(
    query: Sequence[Group], stage: int, bets: Iterable[tuple[Action, float, Odds]]
) -> Sequence[Group]:
    """The likeliest outcome that a query could have: it changes several groups, and spares several."""
    several = min(2, len(query) // 4)
    votes: dict[tuple[Action, int], float] = defaultdict(float)
    for action, weight, odds in bets:
        changed = _changed(action, query)
        fair = {
            picked: p
            for picked, p in odds.items()
            if min((changed & picked).bit_count(), (changed & ~picked).bit_count()) >= several
        } or dict(odds)
        scale = weight / (sum(fair.values()) or 1)
        for picked, p in fair.items():
            if picked & changed:
                votes[action, picked & changed] += p * scale
    if not votes:
        return query
    action, picked = max(votes, key=votes.__getitem__)
    act = FileRule(EVERYTHING, action).apply
    return [act(group, stage) if picked >> place & 1 else group for place, group in enumerate(query)]


def _heaviest(weights: Mapping[T, float]) -> list[tuple[T, float]]:
    return sorted(weights.items(), key=lambda item: -item[1])


def _bits(truths: Iterable[object]) -> int:
    return sum(1 << place for place, truth in enumerate(truths) if truth)


def _lead(group: Group) -> File:
    lead = next((file for file in group if file.extension != SIDECAR), group[0] if group else File("", ""))
    return lead._replace(neighbours=tuple(file for file in group if file != lead)) if group[1:] else lead


def _meeting(clause: Clause, groups: Sequence[Group]) -> int:
    return _bits(clause.holds(_lead(group)) for group in groups)


def _changed(action: Action, groups: Sequence[Group]) -> int:
    return _bits(map(action.changes, groups))


def _destinations(action: Action, query: Sequence[Group]) -> Iterator[str]:
    for group in query:
        for file in group:
            for path in action.paths(file, group):
                yield from (folder for folder in path.split("/")[:-1] if folder not in file.folders)


def _inner_paths(path: str) -> list[str]:
    """A file's path as it would read inside a batch, which lies two folders deep."""
    return [] if path.endswith("/") else [path.split("/", min(2, path.count("/")))[-1]]


def _likeness(example: File, file: File) -> float:
    """As text, by runs of three characters. The builder defeats another measure, so this is a real test."""
    one, other = _runs(example), _runs(file._replace(size=example.size and file.size))
    return len(one & other) / len(one | other)


@lru_cache(maxsize=512)
def _runs(file: File) -> frozenset[str]:
    text = f"/{file.path} {file.status}  {(file.size or 0) // 100}  ".lower()
    return frozenset(text[at : at + 3] for at in range(len(text) - 2))
