"""Derives an episode's certificate again, from its messages. The key is only ever a claim to be tested."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from rulekeep.tasks.fs.read_jobs import FileReading
from rulekeep.tasks.live import is_live
from rulekeep.tasks.rules import Showing
from rulekeep.validity.associations import literal_cues, too_few_rivals
from rulekeep.validity.case import Case
from rulekeep.validity.effects import broken_promises
from rulekeep.validity.findings import Check, Findings
from rulekeep.validity.search import ReferenceSearch, Taught

MOST_RULES = 20_000
NOTHING_TO_DO = "doing nothing passes"


class Stage(NamedTuple):
    name: str
    versions: list[Taught[Any, Any]]
    """With the rules that the key claims, each of which was found to fit."""
    fitting: list[Any]
    """All that the last version could be."""

    @property
    def rule(self) -> Any:
        return self.versions[-1].rule


class _Unreadable(Exception):
    """The messages do not show what the key claims, so nothing further can be derived."""


def check_rules(case: Case, found: Findings) -> None:
    def note(check: Check, faults: Iterable[str]) -> None:
        found.note(check, next(iter(faults), None))

    spec, derived = case.episode.spec, dict[str, object](rivals=len(case.others))
    if associative(case):
        found.note("memory is needed", too_few_rivals(len(case.others)))
    if spec.condition == "zero-example":
        note("memory is needed", (f"the zero-example control shows {name!r}" for name in case.names))
        note("certificate", _differences(case, derived | {"determined": False, "examples": 0}))
        return
    try:
        stages = list(derive_stages(case))
    except _Unreadable as error:
        found.note("determined", str(error))
        return
    states = [case.query]
    for number, stage in enumerate(stages):
        states.append([stage.rule.apply(unit, number) for unit in states[-1]])
    note("determined", _ambiguities(case, stages, states))
    note("fair", _unfairness(case, stages, states))
    note("novel", _repeats(case, stages, states))
    note("memory is needed", [NOTHING_TO_DO] * case.is_goal(case.query))
    if spec.cue == "latent":
        note("memory is needed", literal_cues(case.reading.names, case.names))
    dead, (stale, revised) = list(_dead_stages(stages, states)), _stale_versions(stages[0], states)
    oversized = [fault for units in states for fault in case.search.oversized(units)]
    note("every stage counts", dead + oversized)
    if spec.edits:
        note("every revision counts", stale)
    derived |= {
        "determined": "determined" not in found.breaches,
        "novel": "novel" not in found.breaches,
        "examples": sum(len(version.showing.examples) for stage in stages for version in stage.versions),
        "rules_fitting": sum(len(stage.fitting) for stage in stages),
        "stages_that_count": len(stages) - len(dead),
        "revisions_that_count": revised - len(stale),
    }
    note("certificate", _differences(case, derived))


def associative(case: Case) -> bool:
    """Whether the episode rests on world knowledge, which the built-in models lack."""
    families = getattr(case.reading.catalogue, "families", ())
    return case.episode.spec.cue == "latent" or any(getattr(f, "picks_by", "") == "meaning" for f in families)


def derive_stages(case: Case) -> Iterator[Stage]:
    spec = case.episode.spec
    if len(case.meant) != spec.depth or not case.query:
        raise _Unreadable(f"the request asks for {len(case.meant)} procedures on {len(case.query)} inputs")
    for asked, meant in zip(case.reading.names, case.meant, strict=True):
        if len(meant) != 1:
            raise _Unreadable(f"the request's {asked!r} could mean {meant or 'nothing in the history'}")
    for name in case.names:
        claims = [evidence for evidence in case.episode.key.evidence if evidence.name == name]
        # In a live episode, some versions may be yet to come.
        count = min(len(claims), spec.edits + 1) if is_live(spec) else spec.edits + 1
        if not len(claims) == len(case.showings[name]) == count:
            raise _Unreadable(f"{name!r} is shown {len(case.showings[name])} times, not {count}")
        versions, fitting = [], list[Any]()
        for claim, showing in zip(claims, case.showings[name], strict=True):
            fitting = _fitting(case.search, fitting, showing)
            if len(fitting) == MOST_RULES:
                raise _Unreadable(f"over {MOST_RULES:,} rules fit the examples of {name!r}")
            claimed = (r for r in fitting if r.family == claim.family and r.describe() == claim.rule)
            if (rule := next(claimed, None)) is None:
                raise _Unreadable(f"the key's rule, {claim.rule!r}, does not fit the examples of {name!r}")
            versions.append(Taught(showing, rule))
        yield Stage(name, versions, fitting)


def _fitting(search: ReferenceSearch[Any, Any], before: Sequence[Any], showing: Showing[Any]) -> list[Any]:
    # Any showing but a patch may be a silent replacement, which owes nothing to those before it.
    rules = search.fitting(showing.examples)
    if showing.notice == "patch":
        rules = (new for old in before for new in search.patched(old, showing))
    return list(dict.fromkeys(islice(rules, MOST_RULES)))


def _in_force(versions: Sequence[Taught[Any, Any]]) -> Sequence[Taught[Any, Any]]:
    """The last whole showing, and the patches since."""
    return versions[max(at for at, version in enumerate(versions) if version.showing.notice != "patch") :]


def _ambiguities(case: Case, stages: Sequence[Stage], states: Sequence[Sequence[Any]]) -> Iterator[str]:
    spell = case.search.spell
    for number, stage in enumerate(stages):
        search, allowed = case.search.widened(states[number]), list[Any]()
        for showing, _ in _in_force(stage.versions):
            allowed = _fitting(search, allowed, showing)
        for rival in dict.fromkeys([*allowed, *stage.fitting]):
            for before, after in zip(states[number], states[number + 1], strict=True):
                if (other := rival.apply(before, number)) != after:
                    yield (
                        f"two rules fit every example of {stage.name!r}, and differ on {spell(before)}: "
                        f"{stage.rule.describe()!r} gives {spell(after)}, "
                        f"and {rival.describe()!r} gives {spell(other)}"
                    )
    if isinstance(reading := case.reading, FileReading) and (
        reading.catalogue.counts or reading.catalogue.logs
    ):
        yield from (fault for stage in stages for fault in broken_promises(reading, stage.name))
    if not case.is_goal(states[-1]):
        yield f"the examples lead to {'; '.join(map(spell, states[-1]))}, which is not the key's goal"


def _unfairness(case: Case, stages: Sequence[Stage], states: Sequence[Sequence[Any]]) -> Iterator[str]:
    for number, (name, versions, _) in enumerate(stages):
        for fault in case.search.unfair(_in_force(versions), states[number], number):
            yield f"in the showings of {name!r}, {fault}"


def _repeats(case: Case, stages: Sequence[Stage], states: Sequence[Sequence[Any]]) -> Iterator[str]:
    examples = [e for stage in stages for version in stage.versions for e in version.showing.examples]
    seen = {mark for e in examples for unit in (e.before, e.after) for mark in case.search.marks(unit)}
    for unit in (*states[0], *states[-1]):
        if not seen.isdisjoint(case.search.marks(unit)):
            yield f"{case.search.spell(unit)} is in the query or its answer, and also in an example"


def _dead_stages(stages: Sequence[Stage], states: Sequence[Sequence[Any]]) -> Iterator[str]:
    def shows(skipped: int, place: int) -> bool:
        unit = states[skipped][place]
        for number in range(skipped + 1, len(stages)):
            if unit == states[number][place]:
                return False
            unit = stages[number].rule.apply(unit, number)
        return bool(unit != states[-1][place])

    for skipped, stage in enumerate(stages):
        if not any(shows(skipped, place) for place in range(len(states[0]))):
            yield f"the answer is the same without stage {skipped + 1}, {stage.rule.describe()!r}"


def _stale_versions(stage: Stage, states: Sequence[Sequence[Any]]) -> tuple[list[str], int]:
    """The faults, and how many versions differ from the last."""
    old = [(number, rule) for number, (_, rule) in enumerate(stage.versions, 1) if rule != stage.rule]
    faults = [
        f"version {number}, {rule.describe()!r}, gives the same answer as {stage.rule.describe()!r}"
        for number, rule in old
        if [rule.apply(unit) for unit in states[0]] == states[-1]
    ]
    if len(stage.versions) > 1 and stage.versions[-2].rule == stage.rule:
        faults.append("the last revision changes nothing")
    return faults, len(old)


def _differences(case: Case, derived: dict[str, object]) -> Iterator[str]:
    certificate = case.episode.key.certificate
    for field, value in derived.items():
        if (claimed := getattr(certificate, field)) != value:
            yield f"it claims {field} = {claimed}, and the messages give {value}"
    if ("association table" in certificate.relative_to) != associative(case):
        yield f"it claims to hold relative to {certificate.relative_to}"
