"""Chains in which every stage counts.

Most stages of a random chain are undone or overwritten by later ones. So a chain is grown against a
sample of inputs, each followed with every stage skipped in turn, and a stage joins only if all the
stages so far still make a difference to enough of them.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Generic

from rulekeep.tasks.build.procedures import Version, teach
from rulekeep.tasks.domain import Operands, World
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.rules import R, Rule, U

TRIES = 600
OWN_TRIES = 200
"""After these, the families that were asked for give way to the whole catalogue for one stage."""


@dataclass(frozen=True, slots=True)
class Trace(Generic[U]):
    """One unit on its way through a chain."""

    start: U
    value: U
    skipped: dict[int, U]
    """Stage -> the value had that stage been skipped, for as long as it differs."""

    @staticmethod
    def of(unit: U) -> "Trace[U]":
        return Trace(unit, unit, {})

    def advance(self, rule: Rule[U], stage: int, value: U) -> "Trace[U]":
        """`value` is what `rule` makes of this trace's own."""
        skipped = {k: new for k, old in self.skipped.items() if (new := rule.apply(old, stage)) != value}
        if value != self.value:
            skipped[stage] = self.value
        return Trace(self.start, value, skipped)


def draw_chain(world: World[R, U], depth: int, rng: Random) -> tuple[list[Version[R, U]], list[U]]:
    """The stages and, where a query is a batch, units that between them witness every one."""
    alone = world.query_size == 1
    sample = 8 if alone else 32 + depth // 2
    traces = [Trace.of(world.draw_unit(rng)) for _ in range(sample)]
    extend = _extend_alone if alone else _extend
    stages: list[Version[R, U]] = []
    for stage in range(depth):
        # Half the sample may be lost by the end, at an even pace, so that early stages cannot spend it all.
        least = sample - int(sample / 2 * (stage + 1) / depth + 0.5)
        taken = {version.rule for version in stages[-2:]}
        for attempt in range(TRIES):
            rule = world.draw_rule(rng, anywhere=attempt >= OWN_TRIES)
            advanced = None if rule in taken else extend(world, traces, rule, stage, least, rng)
            version = teach(world, rule, rng) if advanced else None
            if not (version and version.provable):
                continue
            settled = traces if alone else [trace for trace in traces if version.settles(trace.value, stage)]
            if len(settled) < len(traces):
                advanced = extend(world, settled, rule, stage, least, rng)
            if advanced:
                traces = advanced
                stages.append(version)
                break
        else:
            raise SearchFailed("every stage counts", f"no rule can be stage {stage + 1} of {depth}")
    return stages, [] if alone else [trace.start for trace in traces]


def _extend(
    world: World[R, U], traces: Sequence[Trace[U]], rule: R, stage: int, least: int, rng: Random
) -> list[Trace[U]] | None:
    """The traces after `rule`, or None if it would leave some stage with too little to show for itself."""
    steps = [(trace, rule.apply(trace.value, stage)) for trace in traces]
    if sum(value != trace.value for trace, value in steps) < 4:
        return None
    steps = [(trace, value) for trace, value in steps if world.admits(rule, trace.value, value)]
    if len(steps) < least:
        return None
    advanced = [trace.advance(rule, stage, value) for trace, value in steps]
    witnesses = Counter(k for trace in advanced for k in trace.skipped)
    return advanced if len(witnesses) > stage and min(witnesses.values()) >= 3 else None


def _extend_alone(
    world: World[R, U], traces: Sequence[Trace[U]], rule: R, stage: int, least: int, rng: Random
) -> list[Trace[U]] | None:
    """The same where one unit has to witness every stage. Distinct inputs must keep distinct answers."""
    operands = world if isinstance(world, Operands) else None
    advanced: list[Trace[U]] = []
    for tried, trace in enumerate(traces, 1):
        ways = operands.bindings(rule, trace.value, rng) if operands else [rule]
        if step := _steer(world, trace, rule, ways, stage):
            advanced.append(step[1])
        elif tried - len(advanced) > len(traces) - least:
            return None
    return advanced if len({frozenset(world.marks(t.value)) for t in advanced}) >= least else None


def _steer(
    world: World[R, U], trace: Trace[U], rule: R, ways: Iterable[Rule[U]], stage: int
) -> tuple[Rule[U], Trace[U]] | None:
    """The first way to apply `rule` after which every stage so far still counts, and where it leads."""
    for bound in ways:
        value = bound.apply(trace.value, stage)
        if value != trace.value and world.admits(rule, trace.value, value):
            advanced = trace.advance(bound, stage, value)
            if len(advanced.skipped) > stage:
                return bound, advanced
    return None


def draw_input(world: World[R, U], rules: Sequence[R], rng: Random) -> U | None:
    """An input for a chain, with any operands chosen stage by stage. None if some stage has none to suit."""
    unit = world.draw_unit(rng)
    if not isinstance(world, Operands):
        return unit
    trace, chosen = Trace.of(unit), []
    for stage, rule in enumerate(rules):
        if not (step := _steer(world, trace, rule, world.bindings(rule, trace.value, rng), stage)):
            return None
        bound, trace = step
        chosen.append(bound)
    posed: U = world.pose(unit, chosen)
    return posed
