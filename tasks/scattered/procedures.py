"""The procedures of a history, and what each does in its turn. No length or condition reaches this.

Half are steady: the hidden ones, and rivals that are drawn and shown just as they are. Their few jobs lie
far apart at any length. The other half are busy: they are revised again and again, which fills the length,
and they borrow the actions of the steady ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from random import Random
from typing import Any, Generic, NamedTuple, TypeAlias

from rulekeep.tasks.build.plot import Plot
from rulekeep.tasks.build.procedures import TRIES, Change, Version, draw_procedure
from rulekeep.tasks.domain import Patch, draw_akin, settle
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.rules import Example, R, U
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.split import in_split

LAST_TRADES = 3
"""How often a steady procedure trades after its last job, before it takes its final name."""
_JOBS_A_TRADE = 3
_PAIRS = 0.6
"""The share of jobs that have two inputs."""
_WRONG = 0.4
"""The share of a busy procedure's versions that have a wrong job."""
_SKETCHES = 5
_CAREFUL = 8
"""So many versions of busy procedures are taught in full, and the rest sketched."""


class Work(NamedTuple):
    """A job, before it has a ticket and its procedure a name."""

    procedure: int
    version: Version[Any, Any]
    examples: Sequence[Example[Any]]
    opens: bool = False
    """Whether it is the first of its version, and so announces it."""
    wrong: Any = None
    """For a wrong job, the rule that it follows."""


class Rename(NamedTuple):
    procedure: int
    final: bool = False


class Withdraw(NamedTuple):
    """Retracts the procedure's wrong job."""

    procedure: int


Turn: TypeAlias = Work | Rename | Withdraw


@dataclass(frozen=True)
class Cast(Generic[R, U]):
    plots: Sequence[Plot[R, U]]
    spec: Spec

    @property
    def plot(self) -> Plot[R, U]:
        """For what all requests share."""
        return self.plots[-1]

    @cached_property
    def hidden(self) -> list[Version[R, U]]:
        """The last version of each stage of each chain."""
        last = {plot.chain: plot for plot in self.plots}
        return [stage for chain in sorted(last) for stage in last[chain].sampler.stages]

    def asked(self, number: int) -> range:
        """The procedures that a request asks for."""
        chain = self.plots[number].chain
        return range(chain * self.spec.depth, (chain + 1) * self.spec.depth)

    def shown(self, procedure: int, number: int) -> int:
        """How many versions of a steady procedure precede a request. A rival keeps step with a hidden one."""
        name = self.plot.cues.shown[procedure % len(self.hidden)]
        return sum(scene.name == name for scene in self.plots[number].scenes) if number >= 0 else 0

    def steady(self, size: int, rng: Random) -> list[Version[R, U]]:
        """The last version of each, the hidden ones first."""
        versions = list(self.hidden)
        for _ in range(size + TRIES):
            if len(versions) == size:
                return [_announced(version) for version in versions]
            rival = draw_procedure(self.plot.world, self.spec.edits, self.spec.revision, rng)
            if self._harmless(rival.rule) and self._does_something(rival.rule) and self._can_slip(rival):
                versions.append(rival)
        raise SearchFailed("memory is needed", "no other rule can be shown beside the hidden one")

    def steady_turns(
        self, procedure: int, versions: Sequence[Version[R, U]], rng: Random
    ) -> tuple[list[Turn], list[Turn]]:
        """To show these versions before one request: the turns up to its last job, and those after."""
        if not versions:
            return [], [Rename(procedure)]
        head: list[Turn] = []
        for version in versions:
            jobs = self._jobs(procedure, version, rng, careful=True)
            if version is versions[-1]:
                if not (wrong := self._wrong_job(procedure, version, rng, tries=TRIES // 10)):
                    raise SearchFailed("determined", f"no job can get {version.rule.describe()!r} wrong")
                jobs.insert(rng.randint(1, max(1, len(jobs) // 2)), wrong)
            head += jobs
        for _ in range(len(head) // _JOBS_A_TRADE):
            head.insert(rng.randrange(1, len(head)), Rename(procedure))
        tail: list[Turn] = [Withdraw(procedure), *[Rename(procedure)] * LAST_TRADES]
        return head, rng.sample(tail, len(tail))

    def busy_turns(self, procedures: range, steady: Sequence[Version[R, U]], rng: Random) -> Iterator[Turn]:
        """Without end. Between them they begin with each steady action that is in force at a request."""
        models = [version.rule for last in steady for version in last.lineage()]
        # Actions that are never asked for, or the history would narrow a guess down to a few.
        models += [self.plot.world.draw_rule(rng) for _ in steady]
        drawn = count()

        def life(procedure: int) -> Iterator[Turn]:
            model, *owed = self.in_force(procedure % len(steady), steady[procedure % len(steady)])
            versions, akin = list[Version[R, U]](), True
            while True:
                version = self._next_version(versions, model, next(drawn) < _CAREFUL, akin, rng)
                jobs: list[Turn] = [*self._jobs(procedure, version, rng)]
                if rng.random() < _WRONG and (wrong := self._wrong_job(procedure, version, rng, tries=1)):
                    jobs.insert(rng.randint(1, max(1, len(jobs) // 2)), wrong)
                    jobs.append(Withdraw(procedure))
                yield from jobs
                model, versions = rng.choice(models), [*versions[-self.spec.edits - 1 :], version]
                if akin := bool(owed):
                    model = owed.pop(0)

        lives = [life(procedure) for procedure in procedures]
        while True:
            # Round by round, or the shortest history would have to wait long for the last of them.
            for each in rng.sample(lives, len(lives)):
                yield next(each)
                if rng.random() < 1 / _JOBS_A_TRADE:
                    yield Rename(rng.choice(procedures))

    def in_force(self, procedure: int, last: Version[R, U], requests: int | None = None) -> list[R]:
        """The rule of each version of a steady procedure that is in force at one of the first requests."""
        lineage, numbers = last.lineage(), range(len(self.plots))[:requests]
        counts = sorted({self.shown(procedure, number) for number in numbers} - {0})
        return [lineage[shown - 1].rule for shown in counts]

    def _next_version(
        self, earlier: Sequence[Version[R, U]], model: R, careful: bool, akin: bool, rng: Random
    ) -> Version[R, U]:
        """Revised in the ways in which the hidden ones are, so that no kind of notice singles those out.

        If `akin`, it has to borrow the action of `model`, as a patch or a return would not.
        """
        world, mode = self.plot.world, self.spec.revision
        show = world.teach if careful else world.sketch
        change: Change = "announced" if earlier else "first"
        if self.spec.edits and not akin:
            way = rng.choice(("announced", "announced", "patch", "revert")) if mode == "mixed" else mode
            # A run of patches would all have to be kept, so none is longer than a hidden one can be.
            patched = all(version.change == "patch" for version in earlier[-self.spec.edits :])
            last = earlier[-1].rule
            if way == "patch" and not patched and (drawn := world.draw_patch(last, rng)):
                rule, part = drawn
                if self._harmless(rule) and (lesson := world.teach(rule, rng, Patch(last, part))):
                    return Version(rule, lesson, world.catalogue, "patch", part)
            old = [version.rule for version in earlier if version.rule != last]
            if way == "revert" and old and (lesson := show(rule := rng.choice(old), rng)):
                return Version(rule, lesson, world.catalogue, "revert")
        for attempt in range(TRIES):
            # The action may go with no condition but its own, and the families asked for hold no other rule.
            rule = (
                draw_akin(world, model, rng) if attempt < TRIES // 5 else world.draw_rule(rng, anywhere=True)
            )
            fresh = rule != model and not (earlier and rule == earlier[-1].rule)
            # A chain's query need not meet a stage's conditions, so no rule with that action may differ on
            # every one of many. To share the action matters more: the other stages are still to be found.
            excused = akin and self.spec.depth > 1 and attempt >= TRIES // 10
            if (
                fresh
                and ((excused and attempt < TRIES // 5) or self._harmless(rule))
                and (lesson := show(rule, rng))
            ):
                return Version(rule, lesson, world.catalogue, change)
        raise SearchFailed("memory is needed", "no other rule can be shown beside the hidden one")

    def _does_something(self, rule: R) -> bool:
        """Patches can add up to "make .jpg files .jpg". A hidden rule has a query that rules this out."""
        return any(self.plot.world.sketch(rule, Random(seed)) for seed in range(_SKETCHES))

    def _can_slip(self, version: Version[R, U]) -> bool:
        """It will need a wrong job, and in a chain a rule's results may all be too short to show."""
        return bool(self._wrong_job(0, version, Random(0), tries=TRIES // 10))

    def _harmless(self, rule: R) -> bool:
        """Whether it differs from every hidden rule on each query for it."""
        return all(
            any(rule.apply(path.states[n], n) != path.states[n + 1] for path in plot.first_query)
            for plot in self.plots
            for n in range(self.spec.depth)
        )

    def _jobs(self, procedure: int, version: Version[R, U], rng: Random, careful: bool = False) -> list[Work]:
        left = rng.sample(version.lesson.examples, len(version.lesson.examples))
        jobs: list[Work] = []
        while left:
            size = 2 if rng.random() < _PAIRS else 1
            while careful and settle(self.plot.world, version.rule, left[:size], version.lesson.examples):
                if not (size := size - 1):
                    raise SearchFailed(
                        "search is not enough", f"one example settles {version.rule.describe()!r}"
                    )
            jobs.append(Work(procedure, version, left[:size], opens=not jobs))
            left = left[size:]
        return jobs

    def _wrong_job(self, procedure: int, version: Version[R, U], rng: Random, tries: int) -> Work | None:
        """Fresh inputs, put through a rule that is easily taken for the right one."""
        world, rule = self.plot.world, version.rule
        taken = {mark for example in version.lesson.examples for mark in world.marks(example.before)}
        asked = (path.states[0] for plot in self.plots for path in plot.first_query)
        taken |= {mark for unit in asked for mark in world.marks(unit)}
        misses = list(world.near_misses(rule))
        for attempt in range(tries):
            wrong = rng.choice(misses) if misses and attempt <= tries // 2 else draw_akin(world, rule, rng)
            lesson = world.sketch(rule, rng) if in_split(wrong, self.spec) else None
            examples = [
                Example(example.before, after)
                for example in (lesson.examples if lesson else ())
                if (after := wrong.apply(example.before)) != example.after
                and world.admits(wrong, example.before, after)
                and taken.isdisjoint(world.marks(example.before))
            ]
            if examples:
                size = min(len(examples), 2 if rng.random() < _PAIRS else 1)
                return Work(procedure, version, rng.sample(examples, size), wrong=wrong)
        return None


def _announced(version: Version[R, U]) -> Version[R, U]:
    previous = version.previous and _announced(version.previous)
    return replace(
        version, change="announced" if version.change == "silent" else version.change, previous=previous
    )
