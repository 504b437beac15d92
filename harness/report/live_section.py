"""Live episodes: when a rule is lost, and whether the agent recovers after a revision or a correction."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import floor, inf, log2
from statistics import fmean
from typing import NamedTuple

from rulekeep.report.accuracy import Measure, accuracy, verdict
from rulekeep.report.charts import Chart, Point, Section, Table, arm_series, drawn, panels
from rulekeep.report.half_life import LEAST_DRAWS, NEAREST, Decay, decay
from rulekeep.report.labels import describe, main_part
from rulekeep.report.scores import Arm, Row, Scores
from rulekeep.report.stats import Estimate
from rulekeep.report.words import counted, percent, short_count, span, with_interval

NOTE = (
    "The half-life is the distance from the evidence, in tokens, at which accuracy has fallen to half of "
    "what it is close by. Stale answers are a share of the requests whose rule had been revised. Intervals "
    "take each episode as one draw."
)
_AXES = {
    "request": "number of the request",
    "since_revision": "requests for the rule since its revision",
    "since_correction": "requests for the rule since its correction",
}
_CLOSE = 500
"""Distances are pooled by doublings, from this many tokens on."""
_SINGLY = 6
"""Larger counts of requests are pooled, since few episodes reach each."""


class Retention(NamedTuple):
    """Of one arm, on one kind of episode."""

    arm: Arm
    kind: str
    decay: Decay | None
    """None if no request has a distance."""
    stale: Estimate | None


def live_panels(scores: Scores) -> dict[str, Scores]:
    """Each task puts its evidence in another place, and a correction is evidence too. Neither is pooled."""
    main = main_part(scores)[0]
    live = Scores([row for row in main.rows if "request" in row.dials], [])
    several = len(live.values("feedback")) > 1
    return {
        ", ".join([title, *[describe(["feedback"], [feedback])] * several]): own
        for title, part in panels(live, by_task=True).items()
        for (feedback,), own in part.split("feedback").items()
    }


def retention(scores: Scores) -> list[Retention]:
    return [
        Retention(arm, kind, _decay(own.rows), accuracy(own.rows, _stale))
        for kind, part in live_panels(scores).items()
        for arm, own in part.by("arm").items()
        if accuracy(own.rows)
    ]


def _decay(rows: Sequence[Row]) -> Decay | None:
    draws: dict[object, list[tuple[int, bool]]] = defaultdict(list)
    for row in rows:
        if row.distance is not None and (passed := verdict(row)) is not None:
            draws[row.draw].append((row.distance, passed))
    return decay(draws.values()) if draws else None


def _stale(row: Row) -> bool | None:
    counts = verdict(row) is not None and "since_revision" in row.dials
    return row.failure == "stale_rule" if counts else None


def retention_table(found: Sequence[Retention]) -> Table:
    several, revised = len({one.kind for one in found}) > 1, any(one.stale for one in found)
    rows = [
        [one.arm.name, *[one.kind] * several, _half_life(one.decay), *[_share(one.stale)] * revised]
        for one in found
    ]
    heads = ["arm", *["episodes"] * several, "half-life (95% interval)", *["stale answers"] * revised]
    return Table("", heads, rows, words=2 + several, note=NOTE)


def _half_life(found: Decay | None) -> str:
    if found is None:
        return "-"
    farthest = short_count(found.farthest)
    if found.finding == "found" and (half := found.half_life):
        return f"{short_count(half.value)} ({_between(half, found)})"
    return {
        "too few": f"too few episodes: a fit needs {LEAST_DRAWS}",
        "none pass": "no decay to fit: nothing passed",
        "all pass": f"no decay to fit: all passed, to {farthest}",
        "no decay": f"no decay to fit: none is clear, to {farthest}",
        "beyond": f"over {farthest}: it decays, but not to half",
    }[found.finding]


def _between(half: Estimate, found: Decay) -> str:
    high = f"over {short_count(found.farthest)}" if half.high == inf else short_count(half.high)
    return f"{short_count(half.low)} to {high}"


def _share(found: Estimate | None) -> str:
    return f"{percent(found.value)} ({span(found.low, found.high)})" if found else "-"


def live_findings(found: Sequence[Retention]) -> Iterator[str]:
    """The shortest half-life, and the most stale answers."""
    fits = [(fit.half_life, fit, one) for one in found if (fit := one.decay) and fit.half_life]
    for half, fit, one in sorted(fits, key=lambda entry: entry[0])[:1]:
        if fit.finding == "found":
            on = f" on {one.kind}" * (len({other.kind for other in found}) > 1)
            yield (
                f"{one.arm.name} loses half its accuracy{on} at {short_count(half.value)} tokens from "
                f"the evidence (95% interval {_between(half, fit)})."
            )
    shares = [(one.stale, one) for one in found if one.stale and one.stale.value]
    for share, one in sorted(shares, key=lambda entry: entry[0])[-1:]:
        where = f" ({one.kind})" * (len({other.kind for other in found if other.stale}) > 1)
        yield f"After a revision{where}, {one.arm.name} follows a stale rule in {with_interval(share)}."


def live_section(scores: Scores, found: Sequence[Retention]) -> Section:
    def charts(kind: str, part: Scores) -> Iterator[Chart]:
        yield _by_distance(kind, part)
        yield _by_count(f"{kind}: by request", part, "request")
        yield _by_count(f"{kind}: after a revision", part, "since_revision")
        yield _by_count(f"{kind}: stale answers", part, "since_revision", _stale)
        yield _by_count(f"{kind}: after a correction", part, "since_correction")

    rows = [drawn(charts(kind, part)) for kind, part in live_panels(scores).items()]
    lead = (
        "Each request of a live episode is scored by itself. Distance is in tokens of the script, without "
        "the agent's own turns. Only a failure is corrected, so that curve is of the rules an arm found hard."
    )
    return Section("live", "When a rule is lost", lead, rows, [retention_table(found)])


def _by_distance(kind: str, scores: Scores) -> Chart:
    def plot(arm: Scores) -> list[Point | None]:
        groups = _grouped(arm, lambda row: row.distance, lambda x: round(log2(max(x, _CLOSE) / _CLOSE)))
        middles = [max(NEAREST, fmean(values)) for values, _ in groups]
        return [
            _point(x, f"about {short_count(x)}", rows) for x, (_, rows) in zip(middles, groups, strict=True)
        ]

    return Chart(
        "lines", f"{kind}: forgetting", arm_series(scores, plot), "tokens since the evidence", scale="log"
    )


def _by_count(title: str, scores: Scores, dial: str, measure: Measure = verdict) -> Chart:
    values = scores.values(dial)
    width = max(1, len(values) // (2 * _SINGLY))

    def group(count: int) -> int:
        if dial == "request":
            return (count - 1) // width
        return count if count < _SINGLY else _SINGLY + floor(2 * log2(count / _SINGLY))

    def plot(arm: Scores) -> list[Point | None]:
        return [
            _point(fmean(counts), " to ".join(map(str, sorted({min(counts), max(counts)}))), rows, measure)
            for counts, rows in _grouped(arm, lambda row: row.dials.get(dial), group)
        ]

    ticks = (
        [(float(tick), str(tick)) for tick in range(min(values), max(values) + 1, width)] if values else []
    )
    y_title = "accuracy, %" if measure is verdict else "answers by a stale rule, %"
    return Chart("lines", title, arm_series(scores, plot), _AXES[dial], y_title, ticks=ticks)


def _grouped(
    scores: Scores, value: Callable[[Row], int | None], group: Callable[[int], int]
) -> list[tuple[list[int], list[Row]]]:
    groups: dict[int, tuple[list[int], list[Row]]] = defaultdict(lambda: ([], []))
    for row in scores.rows:
        if (found := value(row)) is not None and verdict(row) is not None:
            groups[group(found)][0].append(found)
            groups[group(found)][1].append(row)
    return [groups[key] for key in sorted(groups)]


def _point(x: float, label: str, rows: Sequence[Row], measure: Measure = verdict) -> Point | None:
    if (found := accuracy(rows, measure)) is None:
        return None
    sample = f"{counted(len(rows), 'request')} in {counted(len({row.draw for row in rows}), 'episode')}"
    return Point(x, found.value, f"{label}: {_share(found)}\n{sample}", found.low, found.high, len(rows))
