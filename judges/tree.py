"""The verdict on a workspace: every path, type and content, and never the steps taken."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from rulekeep.judges.diagnosis import Diagnosis, match_foils
from rulekeep.judges.verdict import Verdict
from rulekeep.sandbox.tree import Listing, diff, digest, files_under, under
from rulekeep.tasks.goals import TreeGoal
from rulekeep.tasks.key import Foil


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


def judge_tree(wanted: TreeGoal, foils: Iterable[Foil], start: Listing, outcome: Listing) -> Verdict:
    before, goal, after = (sides(listing, wanted.scope) for listing in (start, wanted.tree, outcome))
    within, damage = diff(goal.inside, after.inside), diff(goal.outside, after.outside)
    if not within and not damage:
        return Verdict(status="passed", credit=1.0, diff=within, damage=damage)

    progress = _progress(before, goal, after)
    if after == before:
        found = Diagnosis("no_action")
    else:
        wrong_tree = digest(files_under(outcome, wanted.scope))
        foils = (foil for foil in foils if foil.answer == wrong_tree and foil.kind != "no_action")
        known = match_foils(foils) if within and after.inside != before.inside else None
        found = known or _unforeseen(progress, damaged=bool(damage))
    credit = progress.right / sum(progress)
    return Verdict(status="failed", credit=credit, diff=within, damage=damage, **found._asdict())


def _unforeseen(progress: Progress, *, damaged: bool) -> Diagnosis:
    if damaged:
        return Diagnosis("collateral_damage")
    if not progress.wrong:
        return Diagnosis("partial", f"{progress.right} of {sum(progress)} files")
    return Diagnosis("other")


def _progress(*trees: Iterable[Listing]) -> Progress:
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


def _places(tree: Iterable[Listing]) -> defaultdict[str, set[str]]:
    places = defaultdict(set)
    for listing in tree:
        for path, content in listing.items():
            places[content or f"{path}/"].add(path)
    return places
