"""Counts and accuracies over a set of rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from typing import NamedTuple, TypeAlias

from rulekeep.report.scores import Row, Scores
from rulekeep.report.stats import Estimate, pass_hat, score_interval
from rulekeep.report.words import counted
from rulekeep.store.result import Result

Measure: TypeAlias = Callable[[Row], bool | None]
"""Whether a row passed, or None if it is not in the score."""

LIMITS = ("turn_limit", "output_limit", "time_limit")


def verdict(row: Row | Result) -> bool | None:
    """The row's status. For a text answer, that is the vote."""
    return {"passed": True, "failed": False}.get(row.status)


def strict(row: Row | Result) -> bool | None:
    """The strict score of a text answer, which needs no judge; otherwise the verdict."""
    return verdict(row) if row.strict is None or row.status in ("error", "overflow") else row.strict


def strict_or_overflow(row: Row) -> bool | None:
    return False if row.status == "overflow" else strict(row)


class Trials(NamedTuple):
    """The scored attempts at one episode."""

    row: Row
    """The last of them, which stands for the episode."""
    passed: int
    scored: int

    @property
    def rate(self) -> float:
        return self.passed / self.scored


def unit(rows: Iterable[Row]) -> str:
    """What to call the things that these rows score."""
    return "request" if any("request" in row.dials for row in rows) else "episode"


def by_episode(rows: Iterable[Row], measure: Measure) -> dict[str, Trials]:
    episodes: dict[str, Trials] = {}
    for row in rows:
        if (passed := measure(row)) is not None:
            _, passes, scored = episodes.get(row.episode, (row, 0, 0))
            episodes[row.episode] = Trials(row, passes + passed, scored + 1)
    return episodes


def by_draw(values: Iterable[tuple[Row, float]]) -> tuple[list[float], list[int]]:
    """The mean of each independent draw, and how many episodes it holds."""
    draws: dict[object, list[float]] = defaultdict(list)
    for row, value in values:
        draws[row.draw].append(value)
    return [fsum(draw) / len(draw) for draw in draws.values()], [len(draw) for draw in draws.values()]


def accuracy(rows: Iterable[Row], measure: Measure = verdict) -> Estimate | None:
    """The mean over episodes of the share of trials passed. None if nothing was scored."""
    episodes = by_episode(rows, measure).values()
    return score_interval(*by_draw((e.row, e.rate) for e in episodes)) if episodes else None


def drop(base: Iterable[Row], rows: Iterable[Row]) -> tuple[Estimate, int] | None:
    """How far accuracy lies below that on the same questions in `base`, and over how many episodes."""
    rates: dict[str, list[float]] = defaultdict(list)
    for episode in by_episode(base, verdict).values():
        rates[episode.row.pair].append(episode.rate)
    drops = [
        (episode.row, fsum(known) / len(known) - episode.rate)
        for episode in by_episode(rows, verdict).values()
        if (known := rates.get(episode.row.pair))
    ]
    return (score_interval(*by_draw(drops), floor=-1), len(drops)) if drops else None


def reliability(rows: Iterable[Row], k: int) -> tuple[Estimate, int] | None:
    """pass^k, and the number of episodes with at least k scored trials. None if there are none."""
    chances = [
        (episode.row, chance)
        for episode in by_episode(rows, strict).values()
        if (chance := pass_hat(episode.passed, episode.scored, k)) is not None
    ]
    return (score_interval(*by_draw(chances)), len(chances)) if chances else None


@dataclass(frozen=True)
class Tally:
    """All that a table can say about one part of a run."""

    scores: Scores

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(row.status for row in self.scores.rows)

    @property
    def planned(self) -> int:
        return max(sum(count for _, count in self.scores.plan), len(self.scores.rows))

    @property
    def scored(self) -> int:
        return self.statuses["passed"] + self.statuses["failed"]

    @property
    def not_run(self) -> int:
        return self.planned - len(self.scores.rows)

    @property
    def complete(self) -> bool:
        return self.scored == self.planned

    @property
    def unscored(self) -> str:
        """`9 errors, 2 not run`."""
        causes = [counted(n, noun) for noun in ("error", "overflow") if (n := self.statuses[noun])]
        others = {"unjudged": self.statuses["unjudged"], "not run": self.not_run}
        return ", ".join([*causes, *(f"{n:,} {name}" for name, n in others.items() if n)])

    @cached_property
    def accuracy(self) -> Estimate | None:
        return accuracy(self.scores.rows)

    @cached_property
    def strict(self) -> Estimate | None:
        """None where there is no text answer."""
        rows = self.scores.rows
        return accuracy(rows, strict) if any(row.strict is not None for row in rows) else None

    def bounds(self, measure: Measure = verdict) -> tuple[float, float]:
        """The share of the planned results that pass, if all the unscored fail and if all of them pass."""
        counts = Counter(map(measure, self.scores.rows))
        return counts[True] / self.planned, 1 - counts[False] / self.planned

    @property
    def limit_hits(self) -> Counter[str]:
        hits: Counter[str] = Counter(row.ending for row in self.scores.rows if row.ending in LIMITS)
        for row in self.scores.rows:
            hits.update({f"{ending} in memory": count for ending, count in row.memory_limits})
        return hits

    @property
    def failures(self) -> Counter[str]:
        return Counter(row.failure or "other" for row in self.scores.rows if row.status == "failed")

    @property
    def choices(self) -> Mapping[str, Counter[str]]:
        """Group of options -> how often each kind had the lowest perplexity."""
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for row in self.scores.rows:
            for group, kind in row.chosen:
                groups[group][kind] += 1
        return dict(groups)

    @property
    def cost(self) -> float | None:
        """US dollars. None if any price is unknown, as a partial sum would read as the whole."""
        rows = [
            row for row in self.scores.rows if row.used or row.cost is not None or verdict(row) is not None
        ]
        costs = [row.cost for row in rows if row.cost is not None]
        return fsum(costs) if costs and len(costs) == len(rows) else None

    @property
    def answered_any(self) -> bool:
        """Errors alone cost nothing that a row can show, which is not to say that they were free."""
        return any(row.used or row.status != "error" for row in self.scores.rows)

    @property
    def cost_each(self) -> float | None:
        return None if self.cost is None or not self._answered else self.cost / self._answered

    @property
    def tokens_each(self) -> float | None:
        """None if no usage was reported, as with an outside agent."""
        used = sum(row.used for row in self.scores.rows)
        return used / self._answered if used and self._answered else None

    @property
    def _answered(self) -> int:
        return self.scored + self.statuses["unjudged"]


def choices_by_group(scores: Scores) -> dict[str, dict[str, Counter[str]]]:
    """Group of options -> arm and task -> the kinds chosen. Each task has its own kinds of wrong option."""
    groups: dict[str, dict[str, Counter[str]]] = defaultdict(dict)
    several = len(scores.values("task")) > 1
    for (arm, task), part in scores.split("arm", "task").items():
        for group, kinds in Tally(part).choices.items():
            groups[group][arm.name + f", {task}" * several] = kinds
    return dict(sorted(groups.items(), key=lambda item: item[0] != "typed"))
