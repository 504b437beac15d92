"""Chains in which every stage counts.

Most stages of a random chain are undone or overwritten by later ones. So a chain is grown against a
sample of inputs, each followed with every stage skipped in turn, and a stage joins only if all the
stages so far still make a difference to enough of them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Generic

from rulekeep.tasks.domain import World
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.procedures import Version, teach
from rulekeep.tasks.rules import R, Rule, U

TRIES = 600
OWN_TRIES = 200
"""After these, the families that were asked for give way to the whole catalogue for one stage."""


@dataclass(frozen=True, slots=True)
class Trace(Generic[U]):
    """One unit on its way through a chain."""

    value: U
    skipped: dict[int, U]
    """Stage -> the value had that stage been skipped, for as long as it differs."""

    def advance(self, rule: Rule[U], stage: int, value: U) -> "Trace[U]":
        """`value` is what `rule` makes of this trace's own."""
        skipped = {k: new for k, old in self.skipped.items() if (new := rule.apply(old, stage)) != value}
        if value != self.value:
            skipped[stage] = self.value
        return Trace(value, skipped)


def draw_chain(world: World[R, U], depth: int, rng: Random) -> list[Version[R, U]]:
    sample = 16 if world.query_size == 1 else 32 + depth // 2
    traces: list[Trace[U]] = [Trace(world.draw_unit(rng), {}) for _ in range(sample)]
    stages: list[Version[R, U]] = []
    for stage in range(depth):
        # Half the sample may be lost by the end, at an even pace, so that early stages cannot spend it all.
        least = sample - int(sample / 2 * (stage + 1) / depth + 0.5)
        taken = {version.rule for version in stages[-2:]}
        for attempt in range(TRIES):
            rule = world.draw_rule(rng, anywhere=attempt >= OWN_TRIES)
            advanced = None if rule in taken else _extend(world, traces, rule, stage, least)
            if advanced and (version := teach(world, rule, rng)) and version.provable:
                traces = advanced
                stages.append(version)
                break
        else:
            raise SearchFailed("every stage counts", f"no rule can be stage {stage + 1} of {depth}")
    return stages


def _extend(
    world: World[R, U], traces: Sequence[Trace[U]], rule: R, stage: int, least: int
) -> list[Trace[U]] | None:
    """The traces after `rule`, or None if it would leave some stage with too little to show for itself."""
    alone = world.query_size == 1
    steps = [(trace, rule.apply(trace.value, stage)) for trace in traces]
    if sum(value != trace.value for trace, value in steps) < (least if alone else 4):
        return None
    steps = [(trace, value) for trace, value in steps if world.admits(rule, trace.value, value)]
    if len(steps) < least:
        return None
    advanced = [trace.advance(rule, stage, value) for trace, value in steps]
    if alone:
        # One unit has to witness every stage, and distinct inputs have to keep distinct answers.
        advanced = [trace for trace in advanced if len(trace.skipped) > stage]
        return advanced if len({frozenset(world.marks(t.value)) for t in advanced}) >= least else None
    witnesses = Counter(k for trace in advanced for k in trace.skipped)
    return advanced if len(witnesses) > stage and min(witnesses.values()) >= 3 else None
