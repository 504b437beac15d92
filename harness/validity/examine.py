"""Every check of one history. This is the unit of work that the audit spreads over its processes."""

from dataclasses import dataclass, field, replace
from functools import cache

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
from rulekeep.tasks.live import is_live
from rulekeep.tasks.spec import Spec
from rulekeep.validity.associations import check_needle
from rulekeep.validity.baselines import Baseline, attempt_each, baselines, copying_passes, named_baselines
from rulekeep.validity.batches import Batch, Kind, read_batch
from rulekeep.validity.case import Case
from rulekeep.validity.checker import NOTHING_TO_DO, check_rules
from rulekeep.validity.findings import Findings
from rulekeep.validity.followed import Followed
from rulekeep.validity.live import check_live, each_request
from rulekeep.validity.measures import check_gap, check_length, check_options
from rulekeep.validity.places import Places, read_places
from rulekeep.validity.rebuilds import (
    Recipe,
    feedback_sways,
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
    """The results of one episode or, in a live one, of one request."""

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
        revised = sampled and spec.edits and spec.length and spec.position != 1 and not is_live(spec)
        moved = gap_moves(recipe, episodes[0], library) if revised else None
        swayed = feedback_sways(recipe, episodes[0], library) if sampled and is_live(spec) else None
    except (SearchFailed, TooShort) as error:
        failed = Examined()
        failed.findings.note("builds", str(error))
        return History(recipe, [failed])
    results: list[Examined] = []
    for at, episode in enumerate(episodes):
        results += (own := examine_requests(episode, library, *rebuilds[at : at + 1]))
        play(played[at], library, *own)
    for result in results:
        result.findings.note("builds", None)
    if swayed:
        results[0].findings.note("paired", swayed)
    if moved:
        results[0].findings.note("every revision counts", moved)
    if repeated:
        results[0].findings.note("reproducible", repeated)
    return History(recipe, results, episodes[0].pair, fingerprint(episodes) if sampled else None)


def examine_stored(library: Library, ids: list[str], files: Files) -> History:
    """Episodes that were read, and so have no second build to be compared with."""
    episodes = unpack(ids, files.__getitem__)
    results: list[Examined] = []
    for episode in episodes:
        results += (own := examine_requests(episode, library))
        if episode.problem.form == "shell":  # Its commands need a container. The file tools can answer it.
            requests = [
                replace(request, problem=replace(request.problem, form="files", tools=FILE_TOOLS))
                for request in episode.requests
            ]
            play(replace(episode, requests=tuple(requests), first_tree=None), library, *own)
        elif episode.problem.form != "completion":
            play(episode, library, *own)
    first = episodes[0]
    return History(Recipe(first.spec, first.seed, first.index, len(episodes)), results, first.pair)


def _stand_ins(recipe: Recipe, library: Library) -> list[Episode]:
    form = _STAND_INS[str(recipe.spec.form)]
    try:
        return recipe.build(library, form=form)
    except TooShort as short:
        return recipe.build(library, form=form, length=short.minimum)


def examine_requests(episode: Episode, library: Library, rebuilt: Episode | None = None) -> list[Examined]:
    """Each request, on the script up to it, and then all of them together."""
    if not is_live(episode.spec):
        return [examine(episode, library, rebuilt)]
    alone, others = each_request(episode), dict(enumerate(each_request(rebuilt) if rebuilt else ()))
    cases = [read_case(each, library) for each in alone]
    results = [_examine(each, cases[at], library, others.get(at)) for at, each in enumerate(alone)]
    check_live(alone, cases, [result.findings for result in results])
    for number, result in enumerate(results):
        # The guesser takes one batch of each draw. After the first request, the name says more than a place.
        result.batch = result.batch if number == episode.index % len(results) else None
        result.places = None if number else result.places
    return results


def examine(episode: Episode, library: Library, rebuilt: Episode | None = None) -> Examined:
    """What can be derived from the messages of an episode with one request."""
    return _examine(episode, read_case(episode, library), library, rebuilt)


def _examine(episode: Episode, case: Case | None, library: Library, rebuilt: Episode | None) -> Examined:
    result, goal = Examined(), episode.key.goal
    found, free = result.findings, _free_capability(episode, library)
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


def play(episode: Episode, library: Library, *results: Examined) -> None:
    """What takes a sandbox or a model. There is a result for each request."""
    if episode.first_tree is not None:
        fault = replay_fault(episode)
        for result in results:
            result.findings.note("replays", fault)
    if any(result.findings.breaches.get("memory is needed") == NOTHING_TO_DO for result in results):
        return  # The judge refuses such an episode.
    free = _free_capability(episode, library)
    verdicts = cache(lambda model: attempt_each(episode, model, library))
    for number, (alone, result) in enumerate(zip(each_request(episode), results, strict=True)):
        for baseline in (
            named_baselines(alone, free.baselines_for(alone))
            if free
            else baselines(alone, read_case(alone, library))
        ):
            verdict = verdicts(baseline.model)[number]
            passed = result.passed[baseline] = verdict.status == "passed"
            if baseline.limit is None:
                cause = verdict.failure or verdict.status
                result.findings.note("solver", None if passed else f"builtin/solver fails ({cause})")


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
