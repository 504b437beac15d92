"""Baselines that read only part of a history. Each makes the most of its part, and guesses the rest."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice

from rulekeep.agents.builtin.shortcuts import guesses_for
from rulekeep.agents.builtin.solver import Strategy, best_guess
from rulekeep.tasks.domain import Reading
from rulekeep.tasks.rules import R, Showing, U
from rulekeep.tasks.scattered.entries import Entry, Job, Retraction, Trade
from rulekeep.tasks.scattered.ledger import Ledger
from rulekeep.tasks.scattered.reading import entries_of

FEW = 3
PAGES = 0.1
"""The share of a history that a reader of some pages reads."""
_FIXED_PLACE = 0.55
"""Where such pages start if they are to hold the most hidden jobs, and those of the last version."""
_RULES_WEIGHED = 300


def by_searches(reading: Reading[R, U], query: Sequence[U], most: int) -> Sequence[U]:
    """Searches for the name, then for the name before that, and so on. It is given every retraction."""
    entries = entries_of(reading)
    for stage, asked in enumerate(reading.names):
        searched, name = {asked}, asked
        for entry in reversed(entries):
            if isinstance(entry, Trade) and name in entry and len(searched) < most:
                searched.add(name := entry.other if name == entry.one else entry.one)
        found = Ledger(entry for entry in entries if _mentions(entry, searched))
        query = _bet(reading, found, asked, query, stage)
    return query


def by_pages(reading: Reading[R, U], query: Sequence[U], start: float) -> Sequence[U]:
    """Reads one stretch. If that does not reach the end, it cannot tell what the names mean by then."""
    entries = entries_of(reading)
    end = round((start + PAGES) * len(entries))
    found = Ledger(entries[round(start * len(entries)) : end])
    # The procedure that is asked for is one of those that seldom work.
    seldom = sorted(found.procedures, key=lambda name: sum(map(len, found.procedures[name])))
    for stage, asked in enumerate(reading.names):
        lost = any(isinstance(entry, Trade) for entry in entries[end:]) and stage < len(seldom)
        query = _bet(reading, found, seldom[stage] if lost else asked, query, stage)
    return query


def _mentions(entry: Entry, names: set[str]) -> bool:
    if isinstance(entry, Job):
        return entry.showing.name in names
    return isinstance(entry, Retraction) or not names.isdisjoint(entry)


def _bet(reading: Reading[R, U], found: Ledger, name: str, query: Sequence[U], stage: int) -> Sequence[U]:
    """The likeliest outcome, given what was found of that procedure or, failing that, of others."""
    if not (showings := found.showings(name) if name in found.procedures else []):
        latest = [each[-1] for each in map(found.showings, found.procedures) if each]
        others = [rule for showing in latest for rule in _fitting(reading, showing, 1)]
        return guesses_for(reading).commonest(query, stage, others)
    rules = [] if showings[-1].notice == "patch" else _fitting(reading, showings[-1], _RULES_WEIGHED)
    outcomes = Counter(tuple(rule.apply(unit, stage) for unit in query) for rule in rules)
    del outcomes[tuple(query)]  # Doing nothing never passes.
    if outcomes:
        return outcomes.most_common(1)[0][0]
    rule = best_guess(reading, showings, query)
    return [rule.apply(unit, stage) for unit in query]


def _fitting(reading: Reading[R, U], showing: Showing[U], most: int) -> list[R]:
    return list(islice(reading.catalogue.fitting(showing.examples), most))


SEARCHES: dict[str, Strategy] = {
    "one-search": partial(by_searches, most=1),
    "few-searches": partial(by_searches, most=FEW),
    "last-pages": partial(by_pages, start=1 - PAGES),
    "fixed-place": partial(by_pages, start=_FIXED_PLACE),
}
