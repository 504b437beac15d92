"""Arms compared on the episodes that both were scored on or, failing that, on the same cells."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import ceil
from statistics import fmean

from rulekeep.report.accuracy import Measure, Trials, by_draw, by_episode, strict, unit
from rulekeep.report.scores import Row
from rulekeep.report.stats import (
    ALPHA,
    Estimate,
    growth_needed,
    holm,
    independent_difference,
    score_interval,
    sign_flip_test,
)
from rulekeep.report.words import counted, points, points_span

MARGIN = 0.05
"""A difference that is known to within this much counts as measured."""


@dataclass(frozen=True)
class Difference:
    """How much more often `first` passes than `second`."""

    first: str
    second: str
    part: str
    """The values of the dials that the comparison was split by, if any."""
    episodes: int
    draws: int
    """How many of the episodes are independent."""
    unpaired: int
    """Episodes that only one of the two was scored on, and that are left out."""
    accuracies: tuple[float, float]
    estimate: Estimate
    wins: int
    losses: int
    p: float
    adjusted_p: float
    """After Holm's correction for all the comparisons made together."""
    margin: float
    """Half of the difference, and at least `MARGIN`: the precision that would settle it."""
    growth: int
    """About how many times the samples would measure the difference to within `margin`."""
    paired: bool = True
    """False if the two share no episode. Then `episodes` counts those of both, and there are no wins."""
    unit: str = "episode"
    """`request`, if what it counts as episodes are the requests of live ones."""

    @property
    def ties(self) -> int:
        return (self.episodes - self.wins - self.losses) * self.paired

    @property
    def clear(self) -> bool:
        """The test alone can be misled by arms that are equal on average but fail in different patterns."""
        return self.adjusted_p < ALPHA and not self.estimate.low <= 0 <= self.estimate.high

    @property
    def alike(self) -> bool:
        return not self.clear and self.estimate.low >= -MARGIN and self.estimate.high <= MARGIN

    @property
    def leaning(self) -> bool:
        """The test finds a difference, but a few large losses that the sample missed could undo it."""
        return self.adjusted_p < ALPHA and not self.clear and not self.alike

    @property
    def winner(self) -> str:
        return self.first if self.estimate.value > 0 else self.second

    @property
    def loser(self) -> str:
        return self.second if self.estimate.value > 0 else self.first

    def __str__(self) -> str:
        where = f" ({self.part})" if self.part else ""
        value, low, high = self.estimate
        sample = counted(self.episodes, f"{'paired' if self.paired else 'unpaired'} {self.unit}")
        sample += f" in {counted(self.draws, 'independent draw')}" * (self.draws < self.episodes)
        p = "p < 0.001" if self.adjusted_p < 0.001 else f"p = {self.adjusted_p:.3f}"
        if self.clear:
            near, far = sorted((100 * abs(low), 100 * abs(high)))
            return (
                f"{self.winner} beats {self.loser}{where} by {100 * abs(value):.1f} points (95% interval "
                f"{near:.1f} to {far:.1f}; {p}; {sample})."
            )
        if self.alike:
            return f"{self.first} and {self.second}{where} are within {100 * MARGIN:.0f} points ({sample})."
        if self.leaning:
            return (
                f"{self.winner} leans ahead of {self.loser}{where}, but the sample is too small to be sure "
                f"of the average: {self.first} minus {self.second} is {points(value)} points (95% interval "
                f"{points_span(self.estimate)}; {p}; {sample}).{self.advice()}"
            )
        p += ", corrected for the other comparisons" * (self.p < ALPHA <= self.adjusted_p)
        return (
            f"The sample is too small to tell {self.first} from {self.second}{where}: the difference is "
            f"{points(value)} points (95% interval {points_span(self.estimate)}; {p}; {sample})."
            + self.advice()
        )

    def advice(self, subject: str = "") -> str:
        words = f" About {self.growth} times the samples would give ±{100 * self.margin:.0f} points{subject}."
        return words * (self.growth > 1)


def difference(
    names: tuple[str, str], ours: Mapping[str, Trials], theirs: Mapping[str, Trials], part: str = ""
) -> Difference | None:
    """None if no episode was scored for both. The p-value is not yet adjusted."""
    rates = [(own.row, own.rate, theirs[episode].rate) for episode, own in ours.items() if episode in theirs]
    if not rates:
        return None
    means, sizes = by_draw((row, first - second) for row, first, second in rates)
    p = sign_flip_test([mean * size for mean, size in zip(means, sizes, strict=True)])
    estimate = score_interval(means, sizes, floor=-1)
    margin = max(MARGIN, round(abs(estimate.value) / 2, 2))
    return Difference(
        *names,
        part=part,
        episodes=len(rates),
        draws=len(means),
        unpaired=len(ours) + len(theirs) - 2 * len(rates),
        accuracies=(fmean([first for _, first, _ in rates]), fmean([second for *_, second in rates])),
        estimate=estimate,
        wins=sum(first > second for _, first, second in rates),
        losses=sum(first < second for _, first, second in rates),
        p=p,
        adjusted_p=p,
        margin=margin,
        growth=growth_needed(means, sizes, margin),
        unit=unit(row for row, _, _ in rates),
    )


def unpaired(
    names: tuple[str, str], *sides: Mapping[Hashable, Sequence[Row]], part: str = ""
) -> Difference | None:
    """For different episodes of the same cells, each cell weighing the same. None if no cell is shared."""
    episodes = [{cell: by_episode(rows, strict).values() for cell, rows in side.items()} for side in sides]
    if not (shared := [cell for cell in episodes[0] if all(side.get(cell) for side in episodes)]):
        return None
    (ours, our_draws), (theirs, their_draws) = (
        balanced([side[cell] for cell in shared]) for side in episodes
    )
    estimate, p = independent_difference(ours, theirs)
    margin = max(MARGIN, round(abs(estimate.value) / 2, 2))
    used = sum(len(side[cell]) for side in episodes for cell in shared)
    return Difference(
        *names,
        part=part,
        episodes=used,
        draws=our_draws + their_draws,
        unpaired=sum(len(own) for side in episodes for own in side.values()) - used,
        accuracies=(ours.value, theirs.value),
        estimate=estimate,
        wins=0,
        losses=0,
        p=p,
        adjusted_p=p,
        margin=margin,
        growth=ceil(((estimate.high - estimate.low) / 2 / margin) ** 2),
        paired=False,
        unit=unit(row for rows in sides[0].values() for row in rows),
    )


def balanced(cells: Iterable[Collection[Trials]]) -> tuple[Estimate, int]:
    """The accuracy with each cell weighing the same, and how many draws it rests on."""
    draws: dict[object, list[tuple[float, float]]] = defaultdict(list)
    for cell in cells:
        for episode in cell:
            draws[episode.row.draw].append((episode.rate, 1 / len(cell)))
    means = [fmean(*zip(*draw, strict=True)) for draw in draws.values()]
    return score_interval(means, [sum(weight for _, weight in draw) for draw in draws.values()]), len(draws)


def differences(
    parts: Mapping[str, Mapping[str, Sequence[Row]]], measure: Measure = strict, baseline: str | None = None
) -> list[Difference]:
    """In each part, every pair of arms, or each arm against the baseline. All are corrected together."""
    found = []
    for part, arms in parts.items():
        episodes = {name: by_episode(rows, measure) for name, rows in arms.items()}
        for first, second in pairs_of(list(arms), baseline):
            if compared := difference((first, second), episodes[first], episodes[second], part):
                found.append(compared)
    return corrected(found)


def corrected(found: Sequence[Difference]) -> list[Difference]:
    return [replace(d, adjusted_p=p) for d, p in zip(found, holm([d.p for d in found]), strict=True)]


def pairs_of(arms: Sequence[str], baseline: str | None) -> list[tuple[str, str]]:
    if baseline is None:
        return list(combinations(arms, 2))
    return [(arm, baseline) for arm in arms if arm != baseline and baseline in arms]
