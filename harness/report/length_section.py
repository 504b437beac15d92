"""What length does to accuracy: the curves, the paired drop and the effective length."""

from collections import defaultdict
from collections.abc import Mapping

from rulekeep.report.accuracy import accuracy, drop, verdict
from rulekeep.report.charts import Chart, Point, Section, Table, arm_series, curve, drawn, panels
from rulekeep.report.labels import describe, true_length
from rulekeep.report.latent import keeps_up
from rulekeep.report.scores import Scores
from rulekeep.report.words import counted, effective_in_words, percent, points, points_span, short_count

_LEAD = (
    "Each length asks the same questions, with more unrelated text around the evidence. The drop compares "
    "each question with itself. Whiskers are 95% intervals."
)
_EFFECTIVE = (
    "The longest tested length that scores above 85% of the base: the accuracy at zero distance, or else at "
    "the shortest length, on the same questions. It rests on point estimates, so read it beside the "
    "intervals above."
)


def length_section(scores: Scores) -> Section:
    tasks = panels(scores, by_task=not scores.latent)
    tasks = {title or "accuracy": part for title, part in tasks.items() if _main(part).values("length")}
    curves = [
        curve(title, _main(part), "length", _axis(part))
        for title, part in tasks.items()
        if len(_main(part).values("length")) > 1
    ]
    drops = [_drop_chart(title, part) for title, part in tasks.items()]
    table = _effective_lengths({title: part for title, part in tasks.items() if not part.latent})
    return Section("length", "Length", _LEAD, [drawn(curves), drawn(drops)], [table])


def _main(scores: Scores) -> Scores:
    return scores.where(condition=scores.main_condition)


def _axis(scores: Scores) -> str:
    return "haystack tokens" if scores.latent else "prompt tokens"


def baseline(scores: Scores) -> tuple[str, Scores, Scores]:
    """What a drop is measured from, in words and in rows, and the rows that it is measured on."""
    full = scores.where(condition="full")
    if (near := scores.where(condition="zero-distance")).rows:
        return "zero distance", near, full
    shortest = min(full.values("length"), default=0)
    longer = Scores([row for row in full.rows if row.dials["length"] != shortest], [])
    return short_count(shortest), full.where(length=shortest), longer


def _drop_chart(title: str, scores: Scores) -> Chart:
    start, base, rest = baseline(scores)

    def plot(arm: Scores) -> list[Point]:
        own, found = base.where(arm=arm.arms[0]), []
        for length, part in arm.by("length").items():
            if dropped := drop(own.rows, part.rows):
                fall, pairs = dropped
                text = f"{describe(['length'], [length], part)}: {points(fall.value)} ({points_span(fall)})"
                text += f"\n{counted(pairs, 'pair')}"
                found.append(Point(true_length(length, part), fall.value, text, fall.low, fall.high))
        origin = [Point(true_length(n, own), 0, f"{start}: the base", 0, 0) for n in own.values("length")]
        return origin + found if found else []

    ticks = [(float(length), short_count(length)) for length in _main(scores).values("length")]
    heading = f"{title}: drop from {start}"
    series = arm_series(rest, plot)
    return Chart("lines", heading, series, _axis(scores), "drop, points", "log", ticks, signed=True)


def _effective_lengths(tasks: Mapping[str, Scores]) -> Table:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for title, scores in tasks.items():
        for arm, part in scores.by("arm").items():
            _, base, rest = baseline(part)
            if (start := accuracy(base.rows)) and rest.rows:
                cells[arm.name][title] = _effective_length(start.value, base, part.where(condition="full"))
    arms = list(cells)
    rows = [[title, *(cells[arm].get(title, "-") for arm in arms)] for title in tasks if arms]
    return Table("Effective length", ["task", *arms], rows, note=_EFFECTIVE)


def _effective_length(start: float, base: Scores, scores: Scores) -> str:
    """Each length is held to the base on the questions that both have, since a cell may be missing."""
    kept: dict[int, bool] = {}
    for length, part in scores.by("length").items():
        shared = set.intersection(*({r.pair for r in s.rows if verdict(r) is not None} for s in (base, part)))
        before, after = (accuracy(row for row in s.rows if row.pair in shared) for s in (base, part))
        if before and after:
            kept[true_length(length, part)] = keeps_up(after.value, before.value)
    longest = max((length for length in kept if kept[length]), default=None)
    reach = effective_in_words(longest, kept) if start else "none"
    return f"{reach} (base {percent(start, 0)})" if kept else "-"
