"""The fixed options that a base model chooses among, over any domain.

The typed set is the paper's: each wrong option names a failure. Several of those lie near the right
answer or the query, which can give the answer away. The balanced set has no such pattern: its wrong
options are what rival rules make of the same query.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import ne
from random import Random
from typing import Generic, Literal

from rulekeep.tasks.build.chains import draw_input
from rulekeep.tasks.build.queries import Path, QuerySampler
from rulekeep.tasks.domain import Question, draw_like
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.goals import Option
from rulekeep.tasks.problem import BALANCED_OPTIONS
from rulekeep.tasks.rules import R, Rule, U

_RIVALS = BALANCED_OPTIONS - 1
_TRIES = 400
_CANDIDATES = 32
"""How many answers of one kind are compared, to find those nearest the right one in length."""
_NEAR = 0.04
"""A length within this share of the right answer's ends the search. Under 25 characters it must be equal."""


def draw_options(
    sampler: QuerySampler[R, U],
    mistakes: Sequence[str],
    paths: Sequence[Path[U]],
    question: Question[U],
    rng: Random,
) -> tuple[Option, ...]:
    """The typed set and then the balanced set, each in an order of its own."""
    maker = _Maker(sampler, paths, question, rng)
    sets: dict[Literal["typed", "balanced"], dict[str, str]] = {
        "typed": maker.typed(mistakes),
        "balanced": maker.balanced(),
    }
    return tuple(
        Option(text=" " + answer, group=group, kind=kind)
        for group, kinds in sets.items()
        for answer, kind in rng.sample(list(kinds.items()), len(kinds))
    )


class _Maker(Generic[R, U]):
    def __init__(
        self, sampler: QuerySampler[R, U], paths: Sequence[Path[U]], question: Question[U], rng: Random
    ) -> None:
        self._world, self._stages = sampler.world, sampler.stages
        self._paths, self._question, self._rng = paths, question, rng
        self._query = [path.states[0] for path in paths]
        self._goal = [path.states[-1] for path in paths]
        self._right = question.answer(self._goal)

    def typed(self, mistakes: Sequence[str]) -> dict[str, str]:
        """Answer -> kind. The kinds with the least freedom choose first."""
        chosen = {self._right: "correct"}

        def choose(kind: str, outcomes: Iterable[Sequence[U]], among: int) -> None:
            fresh = (a for a in map(self._question.answer, outcomes) if a and a not in chosen)
            answers = []
            for answer in islice(fresh, among):
                answers.append(answer)
                if self._near(answer):
                    break
            if not answers:
                raise SearchFailed("distinct options", f"every {kind} option equals another option")
            chosen[min(answers, key=self._apart)] = kind

        sources: dict[str, tuple[Iterable[Sequence[U]], int]] = {
            "old_rule": ((self._applied(old.rule) for old in self._stages[-1].lineage()[-2::-1]), 1),
            "wrong_rule": (self._lone_stages(), _CANDIDATES),
            "surface_similar": (self._near_copies(), 4),
            "retrieval_similar": (self._imitations(), 1),
            "random_wrong": (([*map(self._random, self._query)] for _ in range(_TRIES)), _CANDIDATES),
        }
        for kind in (*mistakes, "random_wrong"):
            choose(kind, *sources[kind])
        return chosen

    def _apart(self, answer: str) -> int:
        return abs(len(answer) - len(self._right))

    def _near(self, answer: str) -> bool:
        return self._apart(answer) <= _NEAR * len(self._right)

    def _applied(self, rule: Rule[U], stage: int = 0) -> list[U]:
        return [rule.apply(unit, stage) for unit in self._query]

    def _lone_stages(self) -> Iterator[list[U]]:
        """One of the chain's rules, rightly applied, in place of the chain."""
        stages = self._rng.sample(list(enumerate(self._stages)), len(self._stages))
        outcomes = (self._applied(stage.rule, number) for number, stage in stages)
        # A chain of one stage has no such mistake, and then any other rule has to serve.
        yield from outcomes if len(stages) > 1 else self._rival_outcomes(0)

    def _near_copies(self) -> Iterator[list[U]]:
        """The right outcome, but for a small change to one unit."""
        for _ in range(_TRIES):
            at = self._rng.randrange(len(self._goal))
            if self._question.nudge:
                wrong = self._question.nudge(self._goal[at], self._rng)
            else:
                wrong = self._world.draw_rule(self._rng, anywhere=True).apply(self._goal[at])
            yield [*self._goal[:at], wrong, *self._goal[at + 1 :]]

    def _imitations(self) -> Iterator[list[U]]:
        """Copies of the most similar example and, should that be another option, of others."""
        examples = list(self._stages[-1].lesson.examples)
        for attempt in range(_TRIES):
            shown = self._rng.sample(examples, self._rng.randint(1, len(examples))) if attempt else examples
            yield [self._world.catalogue.imitate(shown, unit) for unit in self._query]

    def _random(self, unit: U) -> U:
        """A rule drawn for this unit alone. Where the query is one unit, on another input too."""
        rule = self._world.draw_rule(self._rng, anywhere=True)
        if len(self._query) == 1:
            unit = draw_input(self._world, [rule], self._rng) or unit
        after = rule.apply(unit)
        return after if self._world.admits(rule, unit, after) else unit

    def balanced(self) -> dict[str, str]:
        """The right answer, and what three other rules give in place of one stage."""
        last = len(self._stages) - 1
        stage, shorter = self._rng.randint(0, last), self._rng.randint(0, _RIVALS)
        # The stages after an early one may suit few values but the right one.
        for place in dict.fromkeys([stage, last]):
            rivals = self._rivals(place, shorter)
            if chosen := _alike(rivals, len(self._right), shorter):
                break
        else:
            chosen = sorted(rivals, key=self._apart)[:_RIVALS]
        if len(chosen) < _RIVALS:
            raise SearchFailed("distinct options", f"fewer than {BALANCED_OPTIONS} rules differ on the query")
        return {self._right: "correct", **dict.fromkeys(chosen, "rival_rule")}

    def _rivals(self, stage: int, shorter: int) -> list[str]:
        """The answers of other rules at `stage` that matter to as many units as the right one, or nearly."""
        idle = [path.skipped.get(stage, path.states[-1]) for path in self._paths]
        wanted = sum(map(ne, self._goal, idle))
        misses: dict[str, int] = {}
        exact: list[str] = []
        for outcome in self._rival_outcomes(stage):
            answer = self._question.answer(outcome)
            if outcome == idle or answer == self._right or answer in misses:
                continue
            misses[answer] = abs(sum(map(ne, outcome, idle)) - wanted)
            if not misses[answer]:
                exact.append(answer)
                near = [*filter(self._near, exact)]
                if len(exact) == _CANDIDATES or _alike(near, len(self._right), shorter):
                    break
        return sorted(misses, key=misses.__getitem__)[: max(len(exact), _RIVALS)]

    def _rival_outcomes(self, stage: int) -> Iterator[list[U]]:
        """What the chain gives with another rule at `stage`, where that keeps values small and clear."""
        right, *later = [version.rule for version in self._stages[stage:]]
        for attempt in range(_TRIES):
            rival = draw_like(self._world, right, self._rng, anywhere=attempt >= _TRIES // 4)
            if outcome := self._followed([rival, *later], stage):
                yield outcome

    def _followed(self, rules: Sequence[R], first_stage: int) -> list[U] | None:
        units = [path.states[first_stage] for path in self._paths]
        for stage, rule in enumerate(rules, first_stage):
            for at, (before, path) in enumerate(zip(units, self._paths, strict=True)):
                if stage > first_stage and before == path.states[stage]:
                    units[at] = path.states[stage + 1]  # Certified already.
                    continue
                units[at] = rule.apply(before, stage)
                if not self._world.admits(rule, before, units[at]):
                    return None
        return units


def _alike(answers: Sequence[str], length: int, shorter: int) -> list[str] | None:
    """Rivals of just this length, or else the nearest to it, of which `shorter` are below it.

    The nearest alone would leave the right answer in the middle, where a blind guesser finds it.
    """
    if len(equal := [answer for answer in answers if len(answer) == length]) >= _RIVALS:
        return equal[:_RIVALS]
    below = sorted((answer for answer in answers if len(answer) < length), key=len, reverse=True)
    above = sorted((answer for answer in answers if len(answer) > length), key=len)
    chosen = below[:shorter] + above[: _RIVALS - shorter]
    return chosen if len(chosen) == _RIVALS else None
