"""The part of an episode that no length or condition changes: its rules, examples and queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any, Generic

from rulekeep.tasks.build.cues import RIVALS, Cues, draw_cues
from rulekeep.tasks.build.procedures import Version, draw_procedure
from rulekeep.tasks.build.queries import Path, QuerySampler
from rulekeep.tasks.capabilities.capability import Capability
from rulekeep.tasks.domain import Narrowable, RuleDomain, World
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.ids import PAIRED_FIELDS, pair_id
from rulekeep.tasks.rules import Family, R, U
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.split import within_split

ATTEMPTS = 12


@dataclass(frozen=True)
class Scene(Generic[R, U]):
    """One showing of one version of a procedure."""

    name: str
    version: Version[R, U]


@dataclass(frozen=True)
class Plot(Generic[R, U]):
    label: str
    """The root of every random stream that is the same across a pair."""
    world: World[R, U]
    cues: Cues
    evidence: Sequence[Scene[R, U]]
    """The showings of the hidden rules, by stage or by version."""
    scenes: Sequence[Scene[R, U]]
    """The same and the rivals' showings, in the order of the history."""
    sampler: QuerySampler[R, U]
    first_query: Sequence[Path[U]]


def draw_plot(
    domain: RuleDomain[R, U],
    capability: Capability,
    spec: Spec,
    families: Sequence[Family],
    seed: int,
    index: int,
) -> Plot[R, U]:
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
) -> Plot[Any, Any]:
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


def _attempt(world: World[R, U], capability: Capability, spec: Spec, label: str, rng: Random) -> Plot[R, U]:
    if not capability.chained and isinstance(world, Narrowable):
        world = world.narrowed(rng)
    stages, witnesses = capability.draw(world, spec, rng)
    # A rival is drawn just as the hidden procedure is, so that neither is the odd one out.
    count = RIVALS if spec.cue == "latent" or world.associative else 0
    rivals = [draw_procedure(world, spec.edits, spec.revision, rng) for _ in range(count)]
    sampler = QuerySampler(world, stages, [rival.rule for rival in rivals], witnesses)
    query = sampler.draw(rng)

    cues = draw_cues(spec.cue, len(stages), len(rivals), rng)
    procedures = [
        [Scene(name, version) for version in last.lineage()]
        for name, last in zip(cues.shown, [*stages, *rivals], strict=True)
    ]
    evidence = [scene for procedure in procedures[: len(stages)] for scene in procedure]
    return Plot(label, world, cues, evidence, _interleave(procedures, rng), sampler, query)


def _interleave(procedures: Sequence[Sequence[Scene[R, U]]], rng: Random) -> list[Scene[R, U]]:
    """Round by round, each in a new order, so that every procedure's versions keep theirs."""
    return [scene for turn in zip(*procedures, strict=True) for scene in rng.sample(turn, len(turn))]
