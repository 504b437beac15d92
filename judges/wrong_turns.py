"""Says at which operation a trace went astray."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from rulekeep.agents.models.markup import visible
from rulekeep.judges.answers import final_answer
from rulekeep.judges.values import read_paths
from rulekeep.judges.verdict import Verdict
from rulekeep.sandbox.tree import Listing
from rulekeep.tasks.key import WrongTurn

Mistaken: TypeAlias = tuple[str, Iterable[str]]
"""A file that was missed, and those that may have been taken for it, by their paths at the request."""


def in_tree(start: Listing, goal: Listing, outcome: Listing) -> Iterator[Mistaken]:
    left = [path for path, held in start.items() if held and path not in outcome]
    for path, held in start.items():
        if not held or path in goal:
            continue
        places = [place for place, wanted in goal.items() if wanted == held and place not in start]
        found = {outcome.get(place) for place in places}
        if held not in found or path in outcome:
            # What lies in its place is what was taken for it. Failing that, it is any that moved unasked.
            yield path, [p for p in left if start[p] in found] or [p for p in left if p in goal]


def in_words(answer: str, reply: str) -> Iterator[Mistaken]:
    right, given = read_paths(answer), read_paths(final_answer(visible(reply), "paths"))
    if len(right) == len(given):
        for wanted, got in zip(right, given, strict=True):
            yield from ((path, got - wanted) for path in wanted - got)


def with_wrong_turn(
    verdict: Verdict, turns: Sequence[WrongTurn] | None, mistaken: Iterable[Mistaken]
) -> Verdict:
    """Names the earliest of the operations that each explain one wrong file.

    In a long history nearly any two files have shared a path, so a guess could be explained too. An attempt
    that missed most of its files therefore gets no such diagnosis.
    """
    if not turns or verdict.failure != "other":
        return verdict
    missed = {path: set(taken) for path, taken in mistaken}
    if 2 * len(missed) > len({turn.right for turn in turns}) + 1:
        return verdict
    matching = (turn for turn in turns if turn.wrong in missed.get(turn.right, ()))
    latest = {turn.right: turn for turn in sorted(matching, key=lambda turn: turn.operation)}
    if not latest:
        return verdict
    first = min(latest.values(), key=lambda turn: turn.operation)
    return verdict.model_copy(update={"failure": "lost_track", "failure_detail": first.words})
