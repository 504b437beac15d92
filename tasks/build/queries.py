"""Queries, drawn until one is certified: determined, fair, novel, and wrong under every known mistake."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Generic

from rulekeep.tasks.build.chains import Trace, draw_input
from rulekeep.tasks.build.procedures import Version
from rulekeep.tasks.domain import World
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.key import FoilKind
from rulekeep.tasks.rules import R, U

DRAWS = 4000
FRESH_DRAWS = 100


@dataclass(frozen=True)
class Mistake(Generic[U]):
    """A wrong way to answer, which a query has to expose."""

    guarantee: str
    work: Callable[[U], U]
    kind: FoilKind | None = None
    which: str = ""
    times: int = 1
    """How many units of a batch must expose it."""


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
        self, world: World[R, U], stages: Sequence[Version[R, U]], rivals: Sequence[R], witnesses: Sequence[U]
    ) -> None:
        self.world, self.stages, self._witnesses = world, stages, witnesses
        self.mistakes = self._own_mistakes()
        self.mistakes += [Mistake("no distractor gives the answer", rival.apply) for rival in rivals]
        self._seen: set[Hashable] = {
            mark
            for stage in stages
            for version in stage.lineage()
            for example in version.lesson.examples
            for unit in (example.before, example.after)
            for mark in world.marks(unit)
        }

    def _own_mistakes(self) -> list[Mistake[U]]:
        # The more of a batch that turns on the rule, the less a guess can get from the batch alone.
        last, often = self.stages[-1], max(1, self.world.query_size // 4)
        mistakes: list[Mistake[U]] = [
            Mistake("memory is needed", lambda unit: unit, "no_action", times=often),
            Mistake("novel", self._imitate, "copied_example", times=often + 1),
        ]
        if len(self.stages) > 1:
            only_last = partial(last.rule.apply, stage=len(self.stages) - 1)
            return [*mistakes, Mistake("every stage counts", only_last)]
        misses = self.world.near_misses(last.rule)
        mistakes += [Mistake("every clause counts", rule.apply, times=often) for rule in misses]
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

    def draw(self, rng: Random) -> list[Path[U]]:
        size, depth = self.world.query_size, len(self.stages)
        needed = Counter(range(depth))
        needed.update({depth + n: min(mistake.times, size) for n, mistake in enumerate(self.mistakes)})
        wanting, pool = needed.copy(), list[Path[U]]()
        refusals, exposed = Counter[str](), set[int]()
        for unit in self._candidates(rng):
            if unit is not None and len(pool) >= size and not self._might_expose(unit, wanting):
                continue
            path = "every stage counts" if unit is None else self._certify(unit, wanting)
            if isinstance(path, str):
                refusals[path] += 1
                continue
            exposed |= path.exposes
            if size == 1:
                if path.exposes >= needed.keys():
                    return [path]
            elif self._belongs(path, pool, wanting):
                pool.append(path)
                wanting -= Counter(path.exposes)
                if not wanting and len(pool) >= size:
                    return _cover(pool, needed, size)
        if not exposed and refusals:
            raise SearchFailed(refusals.most_common(1)[0][0], f"each of {DRAWS} inputs breaks it")
        raise self._unexposed(min(wanting.keys() - exposed or wanting or needed))

    def _candidates(self, rng: Random) -> Iterator[U | None]:
        """Fresh inputs. Some stages of a long chain show in few of those, so its known witnesses come too."""
        rules = [stage.rule for stage in self.stages]
        for number in range(DRAWS):
            if number == FRESH_DRAWS:
                yield from rng.sample(self._witnesses, len(self._witnesses))
            yield draw_input(self.world, rules, rng)

    def _might_expose(self, unit: U, wanting: Counter[int]) -> bool:
        """Far cheaper than a proof: a unit cannot witness a stage that leaves it as it was."""
        for number, stage in enumerate(self.stages[: max(wanting) + 1]):
            before, unit = unit, stage.rule.apply(unit, number)
            if number in wanting and unit != before:
                return True
        return max(wanting) >= len(self.stages)

    def _belongs(self, path: Path[U], pool: Sequence[Path[U]], wanting: Counter[int]) -> bool:
        useful = len(pool) < self.world.query_size or not path.exposes.isdisjoint(wanting)
        return useful and all(self.world.compatible(path.states, other.states) for other in pool)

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


def _cover(pool: list[Path[U]], needed: Counter[int], size: int) -> list[Path[U]]:
    """A small part of the pool that exposes all that is needed, made up to `size`."""
    chosen: list[Path[U]] = []
    while needed:
        chosen.append(pool.pop(max(range(len(pool)), key=lambda n: len(pool[n].exposes & needed.keys()))))
        needed = needed - Counter(chosen[-1].exposes)
    return chosen + pool[: max(0, size - len(chosen))]
