"""Every check of one history. This is the unit of work that the audit spreads over its processes."""

from dataclasses import dataclass, field, replace

from rulekeep.environment import Environment
from rulekeep.sandbox.replay import ReplayMismatch
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.store.packing import Files, unpack
from rulekeep.tasks.capabilities.capability import FreeCapability
from rulekeep.tasks.domain import RuleDomain
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.errors import SearchFailed, TooShort
from rulekeep.tasks.generate import Library
from rulekeep.tasks.goals import NeedleGoal
from rulekeep.tasks.latent.rouge import Rouge, rouge_precision
from rulekeep.tasks.spec import Spec
from rulekeep.validity.associations import check_needle
from rulekeep.validity.baselines import Baseline, attempt, baselines, copying_passes, named_baselines
from rulekeep.validity.batches import Batch, Kind, read_batch
from rulekeep.validity.case import Case
from rulekeep.validity.checker import NOTHING_TO_DO, check_rules
from rulekeep.validity.findings import Findings
from rulekeep.validity.followed import Followed
from rulekeep.validity.measures import check_gap, check_length, check_options
from rulekeep.validity.places import Places, read_places
from rulekeep.validity.rebuilds import (
    Recipe,
    fingerprint,
    gap_moves,
    neighbours_share,
    rebuild_paired,
    unpaired,
)
from rulekeep.validity.scattered import check_scattered
from rulekeep.validity.workspace import leaks

REBUILT = 25
"""One index in this many, from 0, gets the checks that cost a second full build."""
_STAND_INS = {"shell": "files", "completion": "text"}
"""A shell needs a container, and among options a blind guess often passes. The pair is the same."""


@dataclass
class Examined:
    """One episode's results."""

    findings: Findings = field(default_factory=Findings)
    passed: dict[Baseline, bool] = field(default_factory=dict)
    rouge: Rouge | None = None
    batch: tuple[Kind, Batch] | None = None
    places: Places | None = None


@dataclass
class History:
    recipe: Recipe
    episodes: list[Examined]
    pair: str = ""
    """Histories that share it are one draw, however many lengths and conditions repeat it."""
    fingerprint: str | None = None
    """Set if another process is to build it again."""


def examine_history(library: Library, spec: Spec, seed: int, index: int, queries: int) -> History:
    recipe, sampled = Recipe(spec, seed, index, queries), index % REBUILT == 0
    try:
        episodes = recipe.build(library)
        capability = library.capabilities.get(spec.task)
        paired = not (capability and capability.unpaired(spec))
        rebuilds = rebuild_paired(recipe, library) if paired and (spec.length or sampled) else []
        played = _stand_ins(recipe, library) if spec.form in _STAND_INS else episodes
        # Needles come from a short list, so there a repeat can be chance.
        drawn = isinstance(library.domain(spec.domain), RuleDomain)
        repeated = neighbours_share(recipe, library) if drawn and index == 0 else None
        revised = sampled and spec.edits and spec.length and spec.position != 1
        moved = gap_moves(recipe, episodes[0], library) if revised else None
    except (SearchFailed, TooShort) as error:
        failed = Examined()
        failed.findings.note("builds", str(error))
        return History(recipe, [failed])
    results = [examine(episode, library, *rebuilds[at : at + 1]) for at, episode in enumerate(episodes)]
    for result, episode in zip(results, played, strict=True):
        play(episode, library, result)
        result.findings.note("builds", None)
    if moved:
        results[0].findings.note("every revision counts", moved)
    if repeated:
        results[0].findings.note("reproducible", repeated)
    return History(recipe, results, episodes[0].pair, fingerprint(episodes) if sampled else None)


def examine_stored(library: Library, ids: list[str], files: Files) -> History:
    """Episodes that were read, and so have no second build to be compared with."""
    episodes = unpack(ids, files.__getitem__)
    results = [examine(episode, library) for episode in episodes]
    for episode, result in zip(episodes, results, strict=True):
        if episode.problem.form == "shell":  # Its commands need a container. The file tools can answer it.
            problem = replace(episode.problem, form="files", tools=FILE_TOOLS)
            play(replace(episode, problem=problem, first_tree=None), library, result)
        elif episode.problem.form != "completion":
            play(episode, library, result)
    first = episodes[0]
    return History(Recipe(first.spec, first.seed, first.index, len(episodes)), results, first.pair)


def _stand_ins(recipe: Recipe, library: Library) -> list[Episode]:
    form = _STAND_INS[str(recipe.spec.form)]
    try:
        return recipe.build(library, form=form)
    except TooShort as short:
        return recipe.build(library, form=form, length=short.minimum)


def examine(episode: Episode, library: Library, rebuilt: Episode | None = None) -> Examined:
    """What can be derived from the messages."""
    result, goal = Examined(), episode.key.goal
    found, case = result.findings, read_case(episode, library)
    free = _free_capability(episode, library)
    check_length(episode, found, bounded=bool(case or free))
    for check, fault in library.capability(episode.spec.task).checks(episode) if case or free else ():
        found.note(check, fault)
    if case:
        check_rules(case, found)
        found.note("memory is needed", next(leaks(case), None))
        if "novel" in found.made and copying_passes(case):
            found.note("novel", "copying the most similar example gives the right answer")
        if isinstance(case.reading, Followed):
            check_scattered(case, case.reading, found)
        check_gap(episode, found)
        check_options(episode, found)
        if not episode.query and "determined" not in found.breaches:
            result.batch, result.places = read_batch(case), read_places(case)
    elif episode.spec.domain == "latent" and isinstance(goal, NeedleGoal):
        check_needle(episode, goal, found)
        result.rouge = rouge_precision(goal.question, goal.needle)
    if rebuilt:
        cases = [each for each in (case, read_case(rebuilt, library)) if each]
        found.note("paired", next(unpaired(episode, rebuilt, cases), None))
    return result


def play(episode: Episode, library: Library, result: Examined) -> None:
    """What takes a sandbox or a model."""
    found = result.findings
    if episode.first_tree is not None:
        found.note("replays", replay_fault(episode))
    if found.breaches.get("memory is needed") == NOTHING_TO_DO:
        return  # The judge refuses such an episode.
    free = _free_capability(episode, library)
    for baseline in (
        named_baselines(episode, free.baselines_for(episode))
        if free
        else baselines(episode, read_case(episode, library))
    ):
        verdict = attempt(episode, baseline.model, library)
        result.passed[baseline] = verdict.status == "passed"
        if baseline.limit is None:
            cause = verdict.failure or verdict.status
            found.note("solver", None if result.passed[baseline] else f"builtin/solver fails ({cause})")


def replay_fault(episode: Episode) -> str | None:
    try:
        Environment(episode).replay()
    except ReplayMismatch as mismatch:
        return str(mismatch)
    return None


def read_case(episode: Episode, library: Library) -> Case | None:
    """None for an episode without rules."""
    if _free_capability(episode, library):
        return None
    domain = library.domain(episode.spec.domain)
    return Case(episode, domain, library.catalogue(episode.spec)) if isinstance(domain, RuleDomain) else None


def _free_capability(episode: Episode, library: Library) -> FreeCapability | None:
    capability = library.capabilities.get(episode.spec.task)
    return capability if isinstance(capability, FreeCapability) else None
