"""Baselines for `--cue latent`. They learn rules as the solver does, but match a client by words alone."""

from collections.abc import Callable, Sequence

from rulekeep.agents.builtin.overlap import most_overlap, oddest
from rulekeep.agents.builtin.solver import best_guess, showings_of
from rulekeep.tasks.domain import Reading
from rulekeep.tasks.rules import R, U, run_chain


def by_overlap(reading: Reading[R, U], query: Sequence[U]) -> list[U]:
    """Follows the procedure whose name shares most words with the request's."""
    return _follow(reading, query, most_overlap)


def by_oddness(reading: Reading[R, U], query: Sequence[U]) -> list[U]:
    """Follows the procedure whose name is least like the others."""
    return _follow(reading, query, lambda asked, names: oddest(names))


def _follow(
    reading: Reading[R, U], query: Sequence[U], choose: Callable[[str, Sequence[str]], int]
) -> list[U]:
    names = list(dict.fromkeys(reading.shown)) or [""]
    chosen = [names[choose(asked, names)] for asked in reading.names]
    rules = [best_guess(reading, showings_of(reading, name), query) for name in chosen]
    return [run_chain(rules, unit) for unit in query]
