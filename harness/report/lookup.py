"""Finding the result or the episode that a user means."""

from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from rulekeep.judges.verdict import Status
from rulekeep.report.words import counted
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.store.episode_files import read_episodes
from rulekeep.store.reader import Run
from rulekeep.store.result import Result
from rulekeep.tasks.episode import Episode

_LONGEST_NUMBER = 6


def _position(wanted: str) -> int | None:
    """A short run of digits counts from 1. Anything else is part of an id."""
    return int(wanted) if wanted.isdecimal() and len(wanted) <= _LONGEST_NUMBER else None


def find_results(run: Run, episode: str, wanted: Mapping[str, object]) -> list[Result]:
    """The results with these values of their fields, and that `episode` picks among them. Never empty.

    Each request of a live episode is one.
    """
    results = everything = [result for row in run.results() for result in row.by_request()]
    if not results:
        raise InputError(f"{run.path} has no results yet.")
    for name, value in wanted.items():
        present = {str(getattr(result, name)) for result in everything}
        if not (fitting := {word for word in present if word.casefold() == str(value).casefold()}):
            if name == "status" and str(value).lower() in get_args(Status):
                raise InputError(f"No result in {run.path} has the status {str(value).lower()}.")
            if name == "request":
                raise InputError(f"No episode in {run.path} is live and has a request {value}.")
            raise unknown(name, str(value), present)
        results = [result for result in results if str(getattr(result, name)) in fitting]
    if (position := _position(episode)) is not None:
        found = results[position - 1 : position] if position else []
    else:
        exact = [result for result in results if result.episode == episode]
        found = exact or [result for result in results if episode.lower() in result.episode.lower()]
    if not found:
        what = f"{episode!r} is not among the {counted(len(results), 'result')}" if results else "No result"
        raise InputError(f"{what} in {run.path} that fit{'' if results else 's'}. --list lists them.")
    return found


def find_episode(path: Path, wanted: str) -> Episode:
    """The first episode in a file whose id holds `wanted`, or the one at that position."""
    position, count = _position(wanted), 0
    for count, episode in enumerate(read_episodes(path), 1):
        if count == position or (position is None and wanted.lower() in episode.id.lower()):
            return episode
    none = f", and none is {wanted!r}" if wanted else ""
    raise InputError(f"{path} holds {counted(count, 'episode')}{none}.")
