"""Puts the solver and the shortcuts to an episode, through the same loop, sandbox and judge as any model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.builtin.searches import SEARCHES
from rulekeep.agents.builtin.shortcuts import latest
from rulekeep.agents.scaffolds.plain import Full
from rulekeep.environment import Environment
from rulekeep.judges.verdict import Verdict, overall
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import NeedleGoal
from rulekeep.tasks.latent.domain import CHOICES
from rulekeep.tasks.library import Library
from rulekeep.tasks.scattered.settings import is_scattered
from rulekeep.validity.associations import LEAST_RIVALS
from rulekeep.validity.case import Case
from rulekeep.validity.checker import associative

LIMIT = 0.02
"""The share of episodes that a shortcut may pass."""
ABOVE_CHANCE = 0.03
"""How far a baseline that picks one of k rivals may be above 1/k."""

SOLVER = "solver"
SHORTCUTS = (
    "noop",
    "nearest-example",
    "first-rule",
    "last-job",
    "last-patch",
    "last-stage",
    "commonest-rule",
    "workspace",
)
WORD_BASELINES = ("overlap", "odd-one-out")


class Baseline(NamedTuple):
    model: str
    limit: float | None
    """None for the solver, where it has to pass."""


def baselines(episode: Episode, case: Case | None) -> Iterator[Baseline]:
    """The models whose result on this episode says something about it, each with its bound."""
    spec, rivals = episode.spec, episode.key.certificate.rivals
    blind = spec.condition == "zero-example"
    if case is None:
        yield Baseline("noop", LIMIT)
        # Without rivals, as in the paper, the only character in the prompt is the answer.
        variant = episode.dials.get("variant")
        if isinstance(episode.key.goal, NeedleGoal) and rivals and variant != "direct":
            chance = 1 / (CHOICES if variant == "multiple-choice" else rivals + 1)
            yield from (Baseline(model, chance + ABOVE_CHANCE) for model in WORD_BASELINES)
        return
    if not associative(case):
        yield Baseline(SOLVER, LIMIT if blind else None)
    if spec.cue == "latent":
        yield from (Baseline(model, 1 / (LEAST_RIVALS + 1) + ABOVE_CHANCE) for model in WORD_BASELINES)
    # A shortcut that starts from a procedure's examples has none if it cannot find the procedure.
    lost = blind or spec.cue == "latent"
    skipped = {"nearest-example", "first-rule", "last-patch", "last-stage"} if lost else set()
    yield from (Baseline(name, LIMIT) for name in SHORTCUTS if name not in skipped | right_methods(case))
    if is_scattered(spec) and not blind:
        yield from (Baseline(name, LIMIT) for name in SEARCHES)


def named_baselines(episode: Episode, names: Sequence[str]) -> list[Baseline]:
    """For a capability that names its own."""
    solver = Baseline(SOLVER, LIMIT if episode.spec.condition == "zero-example" else None)
    return [solver, *(Baseline(name, LIMIT) for name in names)]


def right_methods(case: Case) -> set[str]:
    """The shortcuts that leave out nothing here. This goes by the episode's make-up, never by an outcome."""
    spec, evidence = case.episode.spec, case.episode.key.evidence
    if not case.names:
        return set()
    last = [showings[-1] for showings in case.showings.values()]
    methods = {
        "first-rule": not spec.edits or evidence[0].rule == evidence[-1].rule,
        "last-patch": all(showing.notice != "patch" for showing in last),
        "last-stage": spec.depth == 1,
        "last-job": {*latest(case.reading.shown, spec.depth)} == {*case.names}
        and not _room_left(case.episode),
    }
    return {name for name, right in methods.items() if right}


def _room_left(episode: Episode) -> bool:
    """Whether a look-alike was asked for, and could have followed the evidence."""
    spans = [evidence.tokens for evidence in episode.key.evidence if evidence.tokens]
    after = episode.problem.tokens - max(end for _, end in spans)
    return "lookalikes" in episode.spec.distractors and after > max(4000, *(3 * (b - a) for a, b in spans))


def copying_passes(case: Case) -> bool:
    """By the domain's own idea of the most similar example, which every episode has to defeat."""
    copied = case.query
    for stage, name in enumerate(case.names):
        examples = case.showings[name][-1].examples
        copied = [case.reading.catalogue.imitate(examples, unit, stage) for unit in copied]
    return case.is_goal(copied)


def attempt(episode: Episode, name: str, library: Library) -> Verdict:
    return overall(attempt_each(episode, name, library))


def attempt_each(episode: Episode, name: str, library: Library) -> list[Verdict]:
    """A verdict for each request, from one conversation."""
    model = builtin_model(name, library.domain(episode.spec.domain), library.catalogue(episode.spec))
    with Environment(episode) as environment:
        return environment.play(model, Full()).verdicts()
