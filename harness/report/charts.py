"""What a chart or a table of the page holds. `charts.js` turns charts into Plotly figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from rulekeep.report.labels import arm_names
from rulekeep.report.scores import Arm, Scores
from rulekeep.report.tally import Tally
from rulekeep.report.words import percent, span


@dataclass(frozen=True)
class Point:
    x: float | str
    y: float
    text: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Series:
    name: str
    points: list[Point]
    arm: int | None = None
    """The arm's position, which fixes its colour."""
    shade: float | None = None
    """Or else a place from 0 to 1 on a ramp of colours."""
    faint: bool = False


@dataclass(frozen=True)
class Chart:
    kind: Literal["lines", "bars", "dots", "stack", "heat"]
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
        """Its charts colour by arm, and so need the legend."""
        return any(s.arm is not None for row in self.rows for chart in row for s in chart.series)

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
    return Point(x, found.value, text, found.low, found.high)


def arm_series(scores: Scores, plot: Plotter) -> list[Series]:
    """A series for each arm that has anything to plot."""
    parts: Mapping[Arm, Scores] = scores.by("arm")
    names = arm_names(list(parts))
    plotted = {arm: [point for point in plot(part) if point] for arm, part in parts.items()}
    return [Series(names[arm], points, arm.position) for arm, points in plotted.items() if points]
