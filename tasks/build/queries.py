"""Queries, drawn until one is certified: determined, fair, novel, and wrong under every known mistake."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Generic

from rulekeep.tasks.build.balance import balance
from rulekeep.tasks.build.chains import Trace, draw_input
from rulekeep.tasks.build.procedures import Version
from rulekeep.tasks.domain import Balanced, Design, World
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.key import FoilKind
from rulekeep.tasks.rules import Example, R, U

DRAWS = 4000
FRESH_DRAWS = 100
CHOICE = 3
"""A balanced batch is chosen from this many times as many units."""
MOST_IDLE = 2
"""Units that a balanced batch may hold besides, on which the rule would do nothing even if it picked them."""


@dataclass(frozen=True)
class Mistake(Generic[U]):
    """A wrong way to answer, which a query has to expose."""

    guarantee: str
    work: Callable[[U], U]
    kind: FoilKind | None = None
    which: str = ""
    times: int = 1
    """How many units of a batch must expose it."""
    slow: bool = False
    """Whether it is tried only until enough units expose it, and not on all that a batch is chosen from."""


@dataclass(frozen=True)
class Path(Generic[U]):
    """A certified unit."""

    states: Sequence[U]
    """The input, and its value after each stage."""
    skipped: dict[int, U]
    exposes: frozenset[int]
    """Stages from 0, then mistakes, numbered on from there."""


class QuerySampler(Generic[R, U]):
    """Draws certified queries for one chain of procedures, each in its last version."""

    def __init__(
        self,
        world: World[R, U],
        stages: Sequence[Version[R, U]],
        rivals: Sequence[R],
        witnesses: Sequence[U],
        answered: Sequence[Example[U]] = (),
        rehearsed: Sequence[Example[U]] = (),
    ) -> None:
        """`answered` is all that earlier feedback can show, and `rehearsed` the latest on these rules."""
        self.world, self.stages, self._witnesses = world, stages, witnesses
        self._balanced = world if isinstance(world, Balanced) and len(stages) == 1 else None
        self.mistakes = self._own_mistakes()
        self.mistakes += [Mistake("no distractor gives the answer", rival.apply) for rival in rivals]
        shown = [example for stage in stages for each in stage.lineage() for example in each.lesson.examples]
        if rehearsed:
            copied = [rehearsed, *[[*stages[0].lesson.examples, *rehearsed]] * (len(stages) == 1)]
            self.mistakes += [
                Mistake("novel", partial(world.catalogue.imitate, each), slow=True) for each in copied
            ]
        self._seen: set[Hashable] = {
            mark
            for example in (*shown, *answered)
            for unit in (example.before, example.after)
            for mark in world.marks(unit)
        }

    def _own_mistakes(self) -> list[Mistake[U]]:
        last, often = self.stages[-1], max(1, self.world.query_size // 4)
        # Each demand on a balanced batch is a hint, and balance alone shows each clause at work often.
        several = min(often, 2) if self._balanced else often
        mistakes: list[Mistake[U]] = [
            Mistake("memory is needed", lambda unit: unit, "no_action", times=several),
            Mistake("novel", self._imitate, "copied_example", times=often + 1),
        ]
        if len(self.stages) > 1:
            only_last = partial(last.rule.apply, stage=len(self.stages) - 1)
            return [*mistakes, Mistake("every stage counts", only_last)]
        misses = self.world.near_misses(last.rule)
        mistakes += [
            Mistake("every clause counts", rule.apply, times=1 if self._balanced and number else several)
            for number, rule in enumerate(misses)
        ]
        mistakes += [
            Mistake("every revision counts", version.rule.apply, "stale_rule", str(number))
            for number, version in enumerate(last.lineage(), 1)
            if version.rule != last.rule
        ]
        if last.change == "patch":
            guess = next(self.world.catalogue.fitting(last.lesson.examples), last.rule)
            mistakes.append(Mistake("a patch alone is not enough", guess.apply))
        return mistakes

    def is_novel(self, states: Sequence[U]) -> bool:
        """Whether a unit and its outcome are both unlike every example."""
        return self._seen.isdisjoint([*self.world.marks(states[0]), *self.world.marks(states[-1])])

    def _imitate(self, unit: U) -> U:
        for number, stage in enumerate(self.stages):
            unit = self.world.catalogue.imitate(stage.lesson.examples, unit, number)
        return unit

    def draw(self, rng: Random, kept: Sequence[U] = ()) -> list[Path[U]]:
        """`kept` are units of an earlier batch, which this one is to hold too."""
        design = self._balanced.design(self.stages[0].rule, rng) if self._balanced else None
        size, depth = design.size if design else self.world.query_size, len(self.stages)
        needed = Counter(range(depth))
        needed.update({depth + n: min(mistake.times, size) for n, mistake in enumerate(self.mistakes)})
        if design:
            return self._draw_balanced(design, needed, kept, rng)
        rules = [stage.rule for stage in self.stages]
        units = self._candidates(lambda: draw_input(self.world, rules, rng), kept, rng)
        return _cover(self._pool(units, needed, size, len(kept)), needed, size, len(kept))

    def _draw_balanced(
        self, design: Design[U], needed: Counter[int], kept: Sequence[U], rng: Random
    ) -> list[Path[U]]:
        kept = [unit for unit in kept if design.traits(unit) is not None][: design.size - 1]
        units = self._candidates(lambda: design.draw(rng), kept, rng)
        telling = (unit for unit in units if unit is not None and design.traits(unit) is not None)
        pool = self._pool(telling, needed, design.size, len(kept), CHOICE * design.size)

        def enough(chosen: Sequence[int]) -> bool:
            return all(sum(n in pool[at].exposes for at in chosen) >= times for n, times in needed.items())

        start = [pool.index(path) for path in _cover(pool, needed, design.size, len(kept))]
        traits = [design.traits(path.states[0]) or () for path in pool]
        batch = [pool[at] for at in balance(traits, start, len(kept), enough)]
        idle = [unit for _ in range(design.size // 2) if design.traits(unit := design.draw(rng)) is None]
        for path in (self._certify(unit, Counter()) for unit in idle[:MOST_IDLE]):
            if not isinstance(path, str) and self._fits(path, batch):
                batch.append(path)
        return batch

    def _pool(
        self, units: Iterable[U | None], needed: Counter[int], size: int, kept: int, choice: int = 0
    ) -> list[Path[U]]:
        """At least `size` units that expose all that is needed, and up to `choice` of them to choose from."""
        wanting, pool, ample = needed.copy(), list[Path[U]](), max(size, choice, kept)
        refusals, exposed = Counter[str](), set[int]()
        slow = Counter({n: size for n, each in enumerate(self.mistakes, len(self.stages)) if each.slow})
        always = needed - slow if choice else Counter[int]()
        for unit in units:
            if unit is not None and len(pool) >= ample and not self._might_expose(unit, wanting):
                continue
            path = "every stage counts" if unit is None else self._certify(unit, always | wanting)
            if isinstance(path, str):
                refusals[path] += 1
                continue
            exposed |= path.exposes
            if size == 1:
                if path.exposes >= needed.keys():
                    return [path]
            elif (len(pool) < ample or not path.exposes.isdisjoint(wanting)) and self._fits(path, pool):
                pool.append(path)
                wanting -= Counter(path.exposes)
                if not wanting and len(pool) >= ample:
                    return pool
        if not wanting and len(pool) >= size:
            return pool
        if not exposed and refusals:
            raise SearchFailed(refusals.most_common(1)[0][0], f"each of {DRAWS} inputs breaks it")
        raise self._unexposed(min(wanting.keys() - exposed or wanting or needed))

    def _candidates(
        self, fresh: Callable[[], U | None], kept: Sequence[U], rng: Random
    ) -> Iterator[U | None]:
        """Some stages of a long chain show in few fresh inputs, so its known witnesses come too."""
        yield from kept
        for number in range(DRAWS):
            if number == FRESH_DRAWS:
                yield from rng.sample(self._witnesses, len(self._witnesses))
            yield fresh()

    def _might_expose(self, unit: U, wanting: Counter[int]) -> bool:
        """Far cheaper than a proof: a unit must be changed by a stage, or fare otherwise under a mistake."""
        start = unit
        for number, stage in enumerate(self.stages[: max(wanting) + 1]):
            before, unit = unit, stage.rule.apply(unit, number)
            if number in wanting and unit != before:
                return True
        mistakes = (self.mistakes[n - len(self.stages)] for n in wanting if n >= len(self.stages))
        return any(mistake.work(start) != unit for mistake in mistakes)

    def _fits(self, path: Path[U], others: Sequence[Path[U]]) -> bool:
        return all(self.world.compatible(path.states, other.states) for other in others)

    def _unexposed(self, number: int) -> SearchFailed:
        if number < len(self.stages):
            rule = self.stages[number].rule.describe()
            return SearchFailed("every stage counts", f"stage {number + 1} ({rule}) changes no fair answer")
        rule = self.stages[-1].rule.describe()
        guarantee = self.mistakes[number - len(self.stages)].guarantee
        return SearchFailed(guarantee, f"no fair query for {rule!r} tells the right answer from a wrong one")

    def _certify(self, unit: U, wanting: Counter[int]) -> Path[U] | str:
        """The unit's path through the chain, or the guarantee that it breaks."""
        states = [unit]
        for number, stage in enumerate(self.stages):
            before, after = states[-1], stage.rule.apply(states[-1], number)
            if not self.world.admits(stage.rule, before, after):
                return "values stay small"
            if not stage.settles(before, number):
                return "determined"
            states.append(after)
        if not self.is_novel(states):
            return "novel"
        trace = Trace.of(unit)
        for number, stage in enumerate(self.stages):
            trace = trace.advance(stage.rule, number, states[number + 1])
        wrong = [
            number
            for number, mistake in enumerate(self.mistakes, len(self.stages))
            if number in wanting and mistake.work(unit) != trace.value
        ]
        return Path(states, trace.skipped, frozenset([*trace.skipped, *wrong]))


def _cover(pool: Sequence[Path[U]], needed: Counter[int], size: int, kept: int) -> list[Path[U]]:
    """The first `kept` of the pool and a few more that expose all that is needed, made up to `size`."""
    chosen, rest = list(pool[:kept]), list(pool[kept:])
    needed = needed - Counter(number for path in chosen for number in path.exposes)
    while needed:
        chosen.append(rest.pop(max(range(len(rest)), key=lambda n: len(rest[n].exposes & needed.keys()))))
        needed = needed - Counter(chosen[-1].exposes)
    return chosen + rest[: max(0, size - len(chosen))]
