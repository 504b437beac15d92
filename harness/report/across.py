"""Ablations: the values of one dial set against each other, within each arm."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import product

from rulekeep.agents.models.settings import MAY_CHANGE_ON_RESUME
from rulekeep.report.accuracy import by_episode, strict
from rulekeep.report.labels import describe
from rulekeep.report.paired import Difference, corrected, difference, pairs_of, unpaired
from rulekeep.report.scores import ARM_DIALS, Row, Scores, joined
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.store.reader import Run

_FAMILY_DIALS = ("family", "families", "split", "hold_out")
_UNTRACKED = ("families", "theme", "revision", "distractors", "haystack", "needles")
"""The settings of a cell that are not among its dials, so that matching cells would miss them."""


def one_study(runs: Sequence[Run], scores: Sequence[Scores], dial: str) -> Scores:
    """These runs as one, in which a model under a scaffold is one arm whichever run it is in."""
    everything = joined(scores)
    if len(generators := {run.manifest.generator for run in runs}) > 1:
        raise InputError(
            f"These runs are of the generators {sorted(generators)}, so more than a dial differs."
        )
    _refuse_other_settings(runs)
    _refuse_other_episodes(runs, "families" if dial in _FAMILY_DIALS else dial)
    found = {(arm.model, arm.scaffold): arm for arm in everything.arms}.values()
    arms = {arm.label: arm._replace(position=n, name=arm.name_among(found)) for n, arm in enumerate(found)}
    if len({(row.dials["arm"].label, row.delivery) for row in everything.rows}) > len(arms):
        raise InputError(
            "An arm has results of several deliveries, so more than a dial differs. Name fewer runs."
        )
    return joined([part.with_arms({arm: arms[arm.label] for arm in part.arms}) for part in scores])


def _refuse_other_settings(runs: Sequence[Run]) -> None:
    """The window may differ, since longer episodes need a larger one."""
    seen: dict[tuple[str, str], object] = {}
    for run in runs:
        for label, settings in (*run.manifest.models.items(), *run.manifest.scaffolds.items()):
            for name in sorted(settings.keys() - MAY_CHANGE_ON_RESUME - {"window"}):
                if seen.setdefault((label, name), settings[name]) != settings[name]:
                    raise InputError(
                        f"The runs differ in the {name} of {label}, and not only in a dial. Name fewer runs."
                    )


def _refuse_other_episodes(runs: Sequence[Run], varied: str) -> None:
    seen: dict[tuple[str, str], set[str]] = {}
    for run in runs:
        own = defaultdict(set)
        for spec, name in product(run.manifest.cells.values(), _UNTRACKED):
            own[name, spec.fingerprint("domain", "task", "condition", "form")].add(spec.fingerprint(name))
        for (name, kind), values in own.items():
            if name != varied and seen.setdefault((name, kind), values).isdisjoint(values):
                raise InputError(
                    f"The runs differ in the {name} of their episodes, and not only in a dial. "
                    "Name fewer runs."
                )


def compare_across(
    scores: Scores, dial: str, by: Sequence[str], baseline: str | None
) -> tuple[dict[str, Scores], list[Difference], str | None]:
    """Each value's scores under its name, the differences, and the baseline's name."""
    names = {value: describe([dial], [value]) for value in scores.values(dial)}
    if len(names) < 2:
        raise InputError(
            f"These results have only one value of {dial}. Run another, or name a run that has one."
        )
    if baseline is not None:
        spelt = {str(word).casefold(): name for value, name in names.items() for word in (value, name)}
        if baseline.casefold() not in spelt:
            raise unknown("baseline", baseline, names.values())
        baseline = spelt[baseline.casefold()]
    found = []
    for (arm, *values), part in scores.split("arm", *by).items():
        title = ", ".join(filter(None, [arm.name * (len(scores.arms) > 1), describe(by, values)]))
        sides = {names[value]: own.rows for value, own in part.by(dial).items()}
        settings = sorted(scores.planned_dials - {dial, *ARM_DIALS})
        for pair in pairs_of(list(sides), baseline):
            found.append(_contrast(pair, [sides[name] for name in pair], settings, title))
    if not any(found):
        raise InputError(f"No arm was scored on two values of {dial} with the other settings the same.")
    return (
        {names[value]: own for value, own in scores.by(dial).items()},
        corrected([*filter(None, found)]),
        baseline,
    )


def _contrast(
    names: tuple[str, str], sides: Sequence[Sequence[Row]], settings: Sequence[str], part: str
) -> Difference | None:
    """On the cells that agree in every setting that both sides have, and paired if they ask the same."""
    shared = [n for n in settings if all(any(r.dials.get(n) is not None for r in rows) for rows in sides)]
    cells: list[dict[Hashable, list[Row]]] = [defaultdict(list) for _ in sides]
    for own, rows in zip(cells, sides, strict=True):
        for row in rows:
            own[tuple(map(row.dials.get, shared))].append(row)
    ours, theirs = (
        by_episode((r._replace(episode=f"{cell}{r.question}") for cell in own for r in own[cell]), strict)
        for own in cells
    )
    # A few questions that the two happen to share are a worse sample than all of them unpaired.
    if 2 * len(ours.keys() & theirs.keys()) >= min(len(ours), len(theirs)):
        return difference(names, ours, theirs, part)
    return unpaired(names, *cells, part=part)
