"""Several runs side by side. Each arm of each run stays an arm of its own, so nothing is pooled."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rulekeep.report.compare import folder_names
from rulekeep.report.scores import Scores, joined, read_scores
from rulekeep.report.words import one_line
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import Run


class Member(NamedTuple):
    run: Run
    folder: str
    scores: Scores
    """Its arms have positions and names that are unique among all the runs."""


def side_by_side(runs: Sequence[Run]) -> list[Member]:
    runs = list({run.path.resolve(): run for run in runs}.values())
    scores = [read_scores(run) for run in runs]
    for run, own in zip(runs, scores, strict=True):
        if not own.rows:
            raise InputError(f"{run.path} has no results yet. Resume it, or leave it out.")
    everyone = joined(scores).arms
    uses = Counter(arm.name_among(everyone) for own in scores for arm in own.arms)
    members: list[Member] = []
    for run, folder, own in zip(runs, map(one_line, folder_names(runs)), scores, strict=True):
        start = sum(len(member.scores.arms) for member in members)
        arms = {}
        for position, arm in enumerate(own.arms, start):
            name = arm.name_among(everyone)
            arms[arm] = arm._replace(position=position, name=f"{folder}: {name}" if uses[name] > 1 else name)
        members.append(Member(run, folder, own.with_arms(arms)))
    return members


def mixtures(members: Sequence[Member]) -> list[str]:
    """What differs between the runs, other than the arms, that a reader must be told."""
    notes = []
    if len(generators := sorted({member.run.manifest.generator for member in members})) > 1:
        notes.append(
            f"These runs are of the generators {' and '.join(map(str, generators))}, whose episodes differ. "
            "Scores compare only within one."
        )
    if len(deliveries := sorted({row.delivery for member in members for row in member.scores.rows})) > 1:
        notes.append(
            f"The history was delivered in different ways ({one_line(', '.join(deliveries))}), so a gap "
            "between two arms may be due to that."
        )
    notes += [
        f"{member.folder} is a search, so only its opening samples count here."
        for member in members
        if member.run.manifest.search
    ]
    return notes
