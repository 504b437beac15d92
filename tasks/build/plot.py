"""The part of an episode that no length or condition changes: its rules, examples and queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any, Generic

from rulekeep.tasks.build.cues import RIVALS, Cues, draw_cues
from rulekeep.tasks.build.procedures import Version, draw_procedure
from rulekeep.tasks.build.queries import Path, QuerySampler
from rulekeep.tasks.build.schedule import draw_schedule
from rulekeep.tasks.capabilities.capability import Capability, Stages
from rulekeep.tasks.dials import REQUESTS
from rulekeep.tasks.domain import Narrowable, RuleDomain, World
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.ids import PAIRED_FIELDS, pair_id
from rulekeep.tasks.rules import Example, Family, R, U
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.split import within_split

ATTEMPTS = 12
_CHAIN_TRIES = 20
_COPIED = 6
"""A query defeats copying from this many corrections. Among far more examples, to copy is to learn."""


@dataclass(frozen=True)
class Scene(Generic[R, U]):
    """One showing of one version of a procedure."""

    name: str
    version: Version[R, U]


@dataclass(frozen=True)
class Plot(Generic[R, U]):
    """What one request rests on. Nothing that is shown after the request is in it."""

    label: str
    """The root of every random stream that is the same across a pair."""
    world: World[R, U]
    cues: Cues
    evidence: Sequence[Scene[R, U]]
    """The showings of the hidden rules, by stage or by version."""
    scenes: Sequence[Scene[R, U]]
    """The same and the other procedures' showings, in the order of the history."""
    sampler: QuerySampler[R, U]
    first_query: Sequence[Path[U]]
    chain: int
    """Which of the episode's hidden chains it asks for."""


def draw_plots(
    domain: RuleDomain[R, U],
    capability: Capability,
    spec: Spec,
    families: Sequence[Family],
    seed: int,
    index: int,
) -> Sequence[Plot[R, U]]:
    """One for each request."""
    paired = spec.model_dump_json(include={*PAIRED_FIELDS})
    return _draw_plot(domain, capability, paired, tuple(families), seed, index)


@lru_cache(maxsize=64)
def _draw_plot(
    domain: RuleDomain[Any, Any],
    capability: Capability,
    paired: str,
    families: tuple[Family, ...],
    seed: int,
    index: int,
) -> Sequence[Plot[Any, Any]]:
    # Only the paired settings get this far, so nothing else can reach the rules or the query.
    spec = Spec.model_validate_json(paired)
    label = pair_id(spec, seed, index)
    for attempt in range(ATTEMPTS):
        rng = stream(label, "plot", attempt)
        try:
            return _attempt(
                within_split(domain.world(spec, families, rng), spec), capability, spec, label, rng
            )
        except SearchFailed:
            if attempt == ATTEMPTS - 1:
                raise
    raise AssertionError("unreachable")


def _attempt(
    world: World[R, U], capability: Capability, spec: Spec, label: str, rng: Random
) -> list[Plot[R, U]]:
    if not capability.chained and isinstance(world, Narrowable):
        world = world.narrowed(rng)
    count = RIVALS if spec.cue == "latent" or world.associative else 0
    # A chain that came later than the rivals would be the odd one out.
    chains = _draw_chains(world, capability, spec, 1 if count else capability.chains(spec), rng)
    # A rival is drawn just as the hidden procedure is, for the same reason.
    rivals = [draw_procedure(world, spec.edits, spec.revision, rng) for _ in range(count)]
    schedule = draw_schedule(REQUESTS.of(spec), len(chains), spec.edits, stream(label, "schedule"))
    depth = len(chains[0].versions)
    lineages = [last.lineage() for last in (*(one for each in chains for one in each.versions), *rivals)]

    queries: list[tuple[QuerySampler[R, U], list[Path[U]]]] = []
    answered: dict[tuple[int, int], list[list[Example[U]]]] = defaultdict(list)
    for chain, version in zip(schedule.asked, schedule.versions, strict=True):
        now = [lineage[version - spec.edits - 1] for lineage in lineages]
        start, end = chain * depth, (chain + 1) * depth
        others = [other.rule for other in (*now[:start], *now[end:])]
        earlier = [example for each in answered.values() for batch in each for example in batch]
        rehearsed = [example for batch in answered[chain, version][-_COPIED:] for example in batch]
        sampler = QuerySampler(world, now[start:end], others, chains[chain].witnesses, earlier, rehearsed)
        queries.append((sampler, paths := sampler.draw(rng)))
        answered[chain, version].append([Example(path.states[0], path.states[-1]) for path in paths])

    cues = draw_cues(spec.cue, len(chains) * depth, len(rivals), rng)
    procedures = [
        [Scene(name, version) for version in lineage]
        for name, lineage in zip(cues.shown, lineages, strict=True)
    ]
    due = {
        id(scene): schedule.due(min(place // depth, len(chains) - 1), version)
        for place, procedure in enumerate(procedures)
        for version, scene in enumerate(procedure)
    }
    scenes = sorted(_interleave(procedures, rng), key=lambda scene: due[id(scene)])
    plots = []
    for number, (chain, query) in enumerate(zip(schedule.asked, queries, strict=True)):
        stages = slice(chain * depth, (chain + 1) * depth)
        evidence = [
            scene for procedure in procedures[stages] for scene in procedure if due[id(scene)] <= number
        ]
        shown = [scene for scene in scenes if due[id(scene)] <= number]
        plots.append(
            Plot(label, world, cues._replace(asked=cues.asked[stages]), evidence, shown, *query, chain)
        )
    return plots


def _draw_chains(
    world: World[R, U], capability: Capability, spec: Spec, most: int, rng: Random
) -> list[Stages[R, U]]:
    """Fewer than `most` if the families asked for hold too few rules."""
    chains: dict[tuple[R, ...], Stages[R, U]] = {}
    for _ in range(most + _CHAIN_TRIES):
        stages = capability.draw(world, spec, rng)
        chains.setdefault(tuple(version.rule for version in stages.versions), stages)
        if len(chains) == most:
            break
    return list(chains.values())


def hidden_scenes(plots: Sequence[Plot[R, U]]) -> list[Scene[R, U]]:
    """Every showing that some request rests on."""
    return list({id(scene): scene for plot in plots for scene in plot.evidence}.values())


def _interleave(procedures: Sequence[Sequence[Scene[R, U]]], rng: Random) -> list[Scene[R, U]]:
    """Round by round, each in a new order, so that every procedure's versions keep theirs."""
    return [scene for turn in zip(*procedures, strict=True) for scene in rng.sample(turn, len(turn))]
