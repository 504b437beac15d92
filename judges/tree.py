"""The verdict on a workspace: every path, type and content, and never the steps taken."""

from collections.abc import Iterable

from rulekeep.judges.diagnosis import Diagnosis, match_foils
from rulekeep.judges.progress import Progress, progress, sides
from rulekeep.judges.verdict import Verdict
from rulekeep.sandbox.tree import Listing, diff, digest, files_under
from rulekeep.tasks.goals import TreeGoal
from rulekeep.tasks.key import Foil


def judge_tree(wanted: TreeGoal, foils: Iterable[Foil], start: Listing, outcome: Listing) -> Verdict:
    before, goal, after = (sides(listing, wanted.scope) for listing in (start, wanted.tree, outcome))
    within, damage = diff(goal.inside, after.inside), diff(goal.outside, after.outside)
    if not within and not damage:
        return Verdict(status="passed", credit=1.0, diff=within, damage=damage)

    counts = progress(before, goal, after)
    if after == before:
        found = Diagnosis("no_action")
    else:
        wrong_tree = digest(files_under(outcome, wanted.scope))
        foils = (foil for foil in foils if foil.answer == wrong_tree and foil.kind != "no_action")
        known = match_foils(foils) if within and after.inside != before.inside else None
        found = known or _unforeseen(counts, damaged=bool(damage))
    credit = counts.right / sum(counts)
    return Verdict(status="failed", credit=credit, diff=within, damage=damage, **found._asdict())


def _unforeseen(counts: Progress, *, damaged: bool) -> Diagnosis:
    if damaged:
        return Diagnosis("collateral_damage")
    if not counts.wrong:
        return Diagnosis("partial", f"{counts.right} of {sum(counts)} files")
    return Diagnosis("other")
