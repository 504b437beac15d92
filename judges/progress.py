"""How near a workspace has come to its goal. Standard library only: also runs in exported verifiers."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from rulekeep.sandbox.tree import Listing, under


class Sides(NamedTuple):
    """All of a workspace that is judged. Folders in the batch are not: files imply all but the empty ones."""

    inside: Listing
    outside: Listing


class Progress(NamedTuple):
    """Counts of the files that had to change or did."""

    right: int
    untouched: int
    wrong: int


def sides(listing: Listing, batch: str) -> Sides:
    outside = {path: held for path, held in listing.items() if path != batch and not under(path, batch)}
    inside = {path: held for path, held in listing.items() if held is not None and path not in outside}
    return Sides(inside, outside)


def progress(*trees: Sides) -> Progress:
    """Files are followed by their content, so that deleting one is not half of moving it."""
    before, goal, after = map(_places, trees)
    right = untouched = wrong = 0
    for content in {*before, *goal, *after}:
        if after[content] == goal[content]:
            right += goal[content] != before[content]
        elif after[content] == before[content]:
            untouched += 1
        else:
            wrong += 1
    return Progress(right, untouched, wrong)


def tree_reward(start: Listing, wanted: Listing, outcome: Listing, scope: str, graded: bool) -> float:
    """1 for the goal. Short of it 0 or, if `graded`, a product of shares that each stop one way of guessing.

    Doing nothing does none of the work, acting on every file spares none, and trying many things makes most
    of the changes wrong.
    """
    trees = before, goal, after = [sides(listing, scope) for listing in (start, wanted, outcome)]
    if after == goal or not graded:
        return float(after == goal)
    was, due, now = map(_places, trees)
    changing = {content for content in {*was, *due} if was[content] != due[content]}
    # A folder that the goal needs comes with any file that is sent there, so it earns nothing.
    if not (right := sum(now[one] == due[one] for one in changing if not one.endswith("/"))):
        return 0.0
    undone = sum(now[one] != due[one] for one in changing)
    # Squared, or picking a few of a trace's files at random would earn more than next to nothing.
    reward = right / (right + undone) * (right / (right + progress(*trees).wrong)) ** 2
    # Each side by itself, or the many files outside the batch would hide that all inside were touched.
    for side in before:
        if staying := {content for content in side.values() if content} - changing:
            reward *= sum(now[content] == was[content] for content in staying) / len(staying)
    return reward


def _places(tree: Iterable[Listing]) -> defaultdict[str, set[str]]:
    places = defaultdict(set)
    for listing in tree:
        for path, content in listing.items():
            places[content or f"{path}/"].add(path)
    return places
