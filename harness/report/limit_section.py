"""The outcome of `find-limit`, in words, as a table and as curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulekeep.limit.outcome import Outcome
from rulekeep.report.charts import Chart, Point, Section, Series, Table
from rulekeep.report.scores import Arm
from rulekeep.report.stats import wilson
from rulekeep.report.words import dollars, one_line, percent, short_count, span
from rulekeep.store.manifest import Search

_MOST_TICKS = 8


def number(value: float) -> str:
    return short_count(value) if isinstance(value, int) else f"{value:.3g}"


def threshold(search: Search) -> str:
    return percent(search.threshold, 0) + " of the base score" * (not search.absolute)


def aim(search: Search) -> str:
    near = search.dial == "length" and not search.base
    base = "zero distance" if near else f"{search.dial} {number(search.base)}"
    return threshold(search) + f" (taken at {base})" * (not search.absolute)


def estimate(one: Outcome) -> str:
    status, _, value, _ = one.limit
    return status if value is None else number(value) + " (undecided)" * (status == "undecided")


def interval(one: Outcome) -> str:
    _, low, _, high = one.limit
    if low is None:
        return "-" if high is None else f"up to {number(high)}"
    return f"{number(low)} or more" if high is None else f"{number(low)} to {number(high)}"


def _arm(one: Outcome, arms: Sequence[Arm]) -> Arm:
    return next(arm for arm in arms if (arm.model, arm.scaffold) == (one.ladder.model, one.ladder.scaffold))


def _name(one: Outcome, found: Sequence[Outcome], arms: Sequence[Arm]) -> str:
    several = len({other.ladder.title for other in found}) > 1
    name = arms[0].label if len(arms) == 1 else _arm(one, arms).name
    return name + f" ({one_line(one.ladder.title)})" * several


def limit_headline(found: Sequence[Outcome], arms: Sequence[Arm]) -> str:
    one, dial = found[0], found[0].search.dial
    if len(found) > 1 or one.limit.status == "undecided":
        return f"The search for a limit of {dial}" + " is unfinished" * any(
            o.limit.status == "undecided" for o in found
        )
    if one.limit.estimate is None:
        return f"The {dial} limit of {_name(one, found, arms)}: {one.limit.status}"
    return f"The {dial} limit of {_name(one, found, arms)} is about {estimate(one)}"


def limit_findings(found: Sequence[Outcome], arms: Sequence[Arm]) -> Iterator[str]:
    return (f"{_name(one, found, arms)} {_finding(one)}." for one in found)


def _finding(one: Outcome) -> str:
    (status, _, value, _), dial, goal = one.limit, one.search.dial, threshold(one.search)
    if not (one.fit and one.scored):
        return "has no scored episode in the range"
    if status == "above the range":
        return f"keeps {goal} up to {dial} {number(one.values[-1])}: its limit is above the range"
    if status == "never reaches the base" and one.fit.baseless:
        return f"{status}: it scores about {percent(one.fit.base_score, 0)} even where that is measured"
    if status == "never reaches the base":
        return f"{status}: it is under {goal} already at {dial} {number(one.values[0])}"
    so_far = f" (95% interval {interval(one)})" * (interval(one) != "-")
    if status == "found" and value is not None:
        return f"falls to {goal} at {dial} {number(value)}{so_far}"
    return f"is undecided after {one.scored:,} episodes{so_far}"


def limit_caveats(found: Sequence[Outcome], arms: Sequence[Arm]) -> Iterator[str]:
    for one in found:
        name, search = _name(one, found, arms), one.search
        if not one.fits:
            yield f"The curve does not fit the results of {name}, so do not trust its limit. Read the points."
        if one.values and (ends := (one.values[0], one.values[-1])) != (search.low, search.high):
            yield (
                f"{name} could be tested only from {' to '.join(map(number, ends))}. The rest of the range "
                "is beyond its window, or does not fit the length."
            )


ADAPTIVE_NOTE = (
    "The search chose most episodes near the limit, which would bias a plain accuracy. So the table of "
    "accuracies holds only the opening samples, which were fixed in advance."
)


def limit_table(found: Sequence[Outcome], arms: Sequence[Arm]) -> Table:
    rows = [
        [
            *(_name(one, found, arms), estimate(one), interval(one)),
            "-" if one.base_score is None else percent(one.base_score, 0),
            *(f"{one.scored:,}", short_count(one.tokens), dollars(one.cost)),
        ]
        for one in found
    ]
    return Table("", ["arm", "limit", "95% interval", "base", "scored", "tokens", "cost"], rows, words=2)


def limit_section(found: Sequence[Outcome], arms: Sequence[Arm]) -> Section:
    search = found[0].search
    charts = [
        _chart(one, _name(one, found, arms), _arm(one, arms)) for one in found if one.fit and one.scored
    ]
    lead = f"Where accuracy falls to {aim(search)}. Whiskers are 95% intervals."
    rows = [charts[start : start + 2] for start in range(0, len(charts), 2)]
    return Section("limit", "The limit", lead, rows, [limit_table(found, arms)])


def _chart(one: Outcome, name: str, arm: Arm) -> Chart:
    assert one.fit
    search, values = one.search, [value for value in one.values if value]

    def point(value: float, passed: float, scored: int) -> Point:
        found = wilson(passed / scored, scored)
        text = f"{number(value)}: {round(passed, 1):g} of {scored} passed ({span(found.low, found.high, 0)}%)"
        return Point(value, found.value, text, found.low, found.high)

    smooth = [float(value) for value in np.geomspace(values[0], values[-1], 60)]
    fitted = [
        Point(x, y, f"fitted: {percent(y, 0)}") for x, y in zip(smooth, one.fit.mean(smooth), strict=True)
    ]
    level = search.threshold * (1 if search.absolute else one.fit.base_score)
    dashes = [Point(x, level, f"threshold: {percent(level, 0)}") for x in (values[0], values[-1])]
    results = [point(value, *count) for value, count in one.counts.items() if value in values]
    series = [
        Series("threshold", dashes, arm.position, look="dashes"),
        Series("fitted curve", fitted, arm.position, look="line"),
        Series("results", results, arm.position, look="marks"),
    ]
    _, low, value, high = one.limit
    ticks = [(float(v), number(v)) for v in values[:: -(-len(values) // _MOST_TICKS)]]
    return Chart(
        "lines",
        f"{name}: {estimate(one)}",
        series,
        "prompt tokens" if search.dial == "length" else search.dial,
        scale="log",
        ticks=ticks,
        note="The dashes are the threshold." + " The band is the limit's 95% interval." * (value is not None),
        arm=arm.position,
        band=None if value is None else (low or values[0], high or values[-1]),
    )
