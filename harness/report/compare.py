"""Comparing the arms of one run or of several."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rulekeep.report.accuracy import strict_or_overflow
from rulekeep.report.across import compare_across, one_study
from rulekeep.report.labels import check_dials, describe, main_dials
from rulekeep.report.paired import Difference, differences
from rulekeep.report.scores import ARM_DIALS, Dials, Row, Scores, Source, joined, opened, read_scores
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.store.reader import Run
from rulekeep.tasks.spec import Spec


@dataclass(frozen=True)
class Comparison:
    within: Dials
    """The condition, and the latent test if there are several, that the comparison keeps to."""
    arms: dict[str, Scores]
    differences: list[Difference]
    """On the strict score, over the episodes that both arms were scored on."""
    with_overflows: list[Difference]
    """The same with each overflow as a failure. Empty if nothing overflowed."""
    baseline: str | None = None
    across: str | None = None
    """The dial whose values take the place of arms, if any."""


def compare(
    *runs: Source,
    baseline: str | None = None,
    by: str | Sequence[str] = (),
    condition: str | None = None,
    across: str | None = None,
) -> Comparison:
    """Pair the arms of these runs by episode: every two, or each with the baseline.

    With `across`, compare the values of that dial instead, within each arm.
    """
    distinct = list({run.path.resolve(): run for run in map(opened, runs)}.values())
    scores = [read_scores(run) for run in distinct]
    if not (across := across and across.strip().lower().replace("-", "_")):
        _refuse_strangers(distinct, scores)
    everything = one_study(distinct, scores, across) if across else joined(scores)
    by = check_dials(everything, by)
    if condition and condition.lower() not in everything.values("condition"):
        raise unknown("condition", condition, everything.values("condition"))
    main = main_dials(everything.where(condition=condition.lower()) if condition else everything)
    within = {name: value for name, value in main.items() if name not in by}
    if across:
        if across in ARM_DIALS:
            raise InputError("Models and scaffolds are what is compared by default. Leave out --across.")
        dial, *more = check_dials(everything, across) or [""]
        if more or not dial or dial in by:
            raise InputError("--across takes one dial, which is not in --by as well.")
        within.pop(dial, None)
        values, found, baseline = compare_across(everything.where(**within), dial, by, baseline)
        return Comparison(within, values, found, [], baseline, dial)
    arms, folders = _name_arms(distinct, [part.where(**within) for part in scores])
    if len(arms) < 2:
        raise InputError(
            f"There is {'only one' if arms else 'no'} arm with results to compare. Name another run of the "
            "same suite and seed, or add a model or a scaffold to this one."
        )
    comparison = compare_arms(arms, within, baseline and _find(baseline, arms, folders), by)
    if not comparison.differences and not comparison.with_overflows:
        raise InputError("No episode was scored for two of the arms. Resume the runs, then compare them.")
    return comparison


def compare_arms(
    arms: dict[str, Scores], within: Dials, baseline: str | None = None, by: Sequence[str] = ()
) -> Comparison:
    parts: dict[str, dict[str, list[Row]]] = {}
    for name, scores in arms.items():
        for values, part in scores.split(*by).items():
            title = describe(by, values) or "other" * bool(by)
            parts.setdefault(title, {}).setdefault(name, []).extend(part.rows)
    overflowed = any(row.status == "overflow" for scores in arms.values() for row in scores.rows)
    harsher = differences(parts, strict_or_overflow, baseline) if overflowed else []
    return Comparison(within, arms, differences(parts, baseline=baseline), harsher, baseline)


def folder_names(runs: Sequence[Run]) -> list[str]:
    names = [run.path.resolve().name for run in runs]
    return names if len(set(names)) == len(runs) else [str(run.path) for run in runs]


def _name_arms(runs: Sequence[Run], scores: Sequence[Scores]) -> tuple[dict[str, Scores], dict[str, str]]:
    """Each arm's scores, and its run. An arm that is in several runs is named after its run as well."""
    arms = joined(scores).arms
    folders = folder_names(runs)
    found = [
        (folder, arm.name_among(arms), part)
        for folder, whole in zip(folders, scores, strict=True)
        for arm, part in whole.by("arm").items()
        if part.rows
    ]
    seen = Counter(name for _, name, _ in found)
    named = [(f"{folder}: {name}" if seen[name] > 1 else name, folder, part) for folder, name, part in found]
    return {name: part for name, _, part in named}, {name: folder for name, folder, _ in named}


def _find(wanted: str, arms: Mapping[str, Scores], folders: Mapping[str, str]) -> str:
    """An arm by its name, its model, its scaffold or its run."""

    def aliases(name: str) -> set[str]:
        arm = arms[name].arms[0]
        words = (name, arm.label, arm.model, arm.scaffold, folders[name])
        return {form.casefold() for word in words for form in (word, word.replace("*", ""))}

    found = [wanted] if wanted in arms else [name for name in arms if wanted.casefold() in aliases(name)]
    if len(found) > 1:
        raise InputError(f"The baseline {wanted!r} could be {' or '.join(found)}. Give one of these.")
    if not found:
        raise unknown("baseline", wanted, arms)
    return found[0]


def _refuse_strangers(runs: Sequence[Run], scores: Sequence[Scores]) -> None:
    """Each run must share episodes with another, and a shared id must stand for the same content."""
    lengths = [{row.episode: row.tokens for row in part.rows} for part in scores]
    for run, own in zip(runs, lengths, strict=True):
        others = [(other, theirs) for other, theirs in zip(runs, lengths, strict=True) if other is not run]
        if not own:
            raise InputError(f"{run.path} has no results yet. Resume it, then compare.")
        if others and all(own.keys().isdisjoint(theirs) and theirs for _, theirs in others):
            raise InputError(
                f"{run.path} and {others[0][0].path} share no episode: {_cause(run, others[0][0])} "
                "`rulekeep report RUN RUN` ranks runs without pairing, and --across compares settings."
            )
        for other, theirs in others:
            for episode in sorted(e for e in own.keys() & theirs.keys() if own[e] != theirs[e]):
                raise InputError(
                    f"The episode {episode} has {own[episode]:,} tokens in {run.path} and "
                    f"{theirs[episode]:,} in {other.path}, so it is not the same prompt. Put both models in "
                    "one run, so that --fit gives them the same length."
                )
    uses = Counter(episode for own in lengths for episode in own)
    seen: dict[str, tuple[str, Run]] = {}
    for run, part in zip(runs, scores, strict=True):
        for row in part.rows:
            if digest := row.digest or (uses[row.episode] > 1 and run.digest(row.episode)):
                first, other = seen.setdefault(row.episode, (digest, run))
                if first != digest:
                    raise InputError(
                        f"The episode {row.episode} has the digest {first} in {other.path} and {digest} in "
                        f"{run.path}, so its contents differ. Run both arms on the same, with --episodes RUN."
                    )


def _cause(run: Run, other: Run) -> str:
    ours, theirs = run.manifest, other.manifest
    if ours.seed != theirs.seed:
        return f"their seeds are {ours.seed} and {theirs.seed}. Run the second again with --seed {ours.seed}."
    if ours.generator != theirs.generator:
        return f"they were built by generator versions {ours.generator} and {theirs.generator}."
    gaps = [_differing(ours.built(a), theirs.built(b)) for a in ours.cells for b in theirs.cells]
    if nearest := min(gaps, key=len, default=[]):
        return f"their nearest cells differ in {', '.join(nearest)}. Run both on the same grid."
    return "they have results for different cells. Resume both."


def _differing(ours: Spec, theirs: Spec) -> list[str]:
    return [name for name, value in ours if value != getattr(theirs, name)]
