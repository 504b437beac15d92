"""What a chart or a table of the page holds. `charts.js` turns charts into Plotly figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from rulekeep.report.accuracy import Tally
from rulekeep.report.labels import describe, true_length
from rulekeep.report.scores import PROTOCOLS, Scores
from rulekeep.report.words import percent, short_count, span

_KINDS = ("domain", "form", "cue", *PROTOCOLS)
"""Dials that make another kind of task. A curve is never pooled over them."""


@dataclass(frozen=True)
class Point:
    x: float | str
    y: float
    text: str
    low: float | None = None
    high: float | None = None
    count: int | None = None
    """How many attempts or pairs it rests on."""
    label: str = ""
    """Written on the mark itself."""
    arm: int | None = None
    """Its arm's position, in a series that crosses arms."""


@dataclass(frozen=True)
class Series:
    name: str
    points: list[Point]
    arm: int | None = None
    """The arm's position, which fixes its colour."""
    shade: float | None = None
    """Or else a place from 0 to 1 on a ramp of colours."""
    faint: bool = False
    look: Literal["", "line", "dashes", "marks"] = ""
    """For one of several series of the same arm."""
    band: tuple[float, float] | None = None
    """For a row of a heat map: what it covers of the vertical axis."""


@dataclass(frozen=True)
class Chart:
    kind: Literal["lines", "amounts", "bars", "dots", "stack", "heat"]
    title: str
    series: list[Series]
    x_title: str = ""
    y_title: str = "accuracy, %"
    scale: Literal["linear", "log"] = "linear"
    ticks: list[tuple[float, str]] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    signed: bool = False
    """The values are differences, and may lie below zero."""
    note: str = ""
    arm: int | None = None
    """The position of the arm that the whole chart is about, if it is about one."""
    band: tuple[float, float] | None = None
    """A stretch of the horizontal axis to shade."""

    @property
    def by_arm(self) -> bool:
        marks = (mark for series in self.series for mark in (series.arm, *(p.arm for p in series.points)))
        return self.arm is not None or any(mark is not None for mark in marks)


@dataclass(frozen=True)
class Table:
    title: str
    heads: list[str]
    rows: list[list[str]]
    words: int = 1
    """How many leading columns hold words. The rest hold numbers."""
    shaded: list[tuple[int, int]] = field(default_factory=list)
    note: str = ""


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    lead: str
    rows: list[list[Chart]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    @property
    def by_arm(self) -> bool:
        """Its charts tell arms apart, and so need the legend."""
        return any(chart.by_arm for row in self.rows for chart in row)

    def __bool__(self) -> bool:
        return any(self.rows) or any(table.rows for table in self.tables)


Plotter: TypeAlias = Callable[[Scores], Sequence[Point | None]]


def accuracy_point(x: float | str, label: str, scores: Scores) -> Point | None:
    tally = Tally(scores)
    if (found := tally.accuracy) is None:
        return None
    text = f"{label}: {percent(found.value)} ({span(found.low, found.high)})"
    text += f"\n{tally.scored:,} of {tally.planned:,} scored"
    if tally.strict:
        text += f"; strict {percent(tally.strict.value)}"
    return Point(x, found.value, text, found.low, found.high, tally.scored)


def arm_series(scores: Scores, plot: Plotter) -> list[Series]:
    """A series for each arm that has anything to plot."""
    plotted = {arm: [point for point in plot(part) if point] for arm, part in scores.by("arm").items()}
    return [Series(arm.name, points, arm.position) for arm, points in plotted.items() if points]


def panels(scores: Scores, by_task: bool = False) -> dict[str, Scores]:
    """The run cut into its kinds of task, each under a title."""
    dials = [name for name in _KINDS if len(scores.values(name)) > 1] + ["task"] * by_task
    return {describe(dials, values): part for values, part in scores.split(*dials).items() if part.rows}


def curve(title: str, scores: Scores, dial: str, x_title: str) -> Chart:
    """Accuracy against a dial that is a number."""

    def plot(arm: Scores) -> list[Point | None]:
        return [
            accuracy_point(true_length(v, part) if dial == "length" else v, describe([dial], [v], part), part)
            for v, part in arm.by(dial).items()
        ]

    return Chart(
        "lines",
        title,
        arm_series(scores, plot),
        x_title,
        scale="log" if dial in ("length", "depth") else "linear",
        ticks=[(v, short_count(v) if dial == "length" else str(v)) for v in scores.values(dial)],
        note="The points pool different settings, as not every cell was run." * scores.uneven(dial),
    )


def drawn(charts: Iterable[Chart]) -> list[Chart]:
    return [chart for chart in charts if chart.series]
