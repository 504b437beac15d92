"""The page's sections on difficulty, conditions, failures and cost. One with nothing to show is false."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from math import log2
from statistics import fmean
from typing import Literal

from rulekeep.report.accuracy import Tally, choices_by_group
from rulekeep.report.charts import (
    Chart,
    Point,
    Section,
    Series,
    Table,
    accuracy_point,
    arm_series,
    curve,
    drawn,
    panels,
)
from rulekeep.report.evidence import view_table
from rulekeep.report.labels import main_part, telling_dials
from rulekeep.report.scores import Scores
from rulekeep.report.spending import MEMORY_HEADS, MEMORY_NOTE, memory_rows
from rulekeep.report.words import dollars, listed, one_line, percent, short_count, spoken

_MOST_VALUES = 30
_FAILURES = {
    "unparsed_call": "wrote a tool call that the server left as text",
    "no_action": "changed nothing, or gave no answer",
    "stale_rule": "used a version that was replaced",
    "skipped_stage": "left one rule out of the chain",
    "kept_retracted": "followed a job that was withdrawn",
    "missed_trade": "missed a trade of names",
    "other_procedure": "used another procedure, or named a rival",
    "copied_example": "copied the most similar example",
    "lost_track": "followed the wrong file from some operation on",
    "collateral_damage": "changed something outside the batch",
    "partial": "did a part, and left the rest",
    "other": "matches no known mistake",
}


def _within(part: str) -> str:
    return f" ({part} only)." if part else "."


def difficulty_section(scores: Scores, axes: Mapping[str, str]) -> Section:
    scores, part_name = main_part(scores)
    kinds = {f"{title}: " * bool(title): part for title, part in panels(scores).items()}
    curves = [
        curve(prefix + dial, part, dial, x_title)
        for dial, x_title in axes.items()
        for prefix, part in kinds.items()
        if len(part.values(dial)) > 1
    ]
    # Each task puts its evidence in another place, so pooled tasks would pass for an effect of distance.
    distances = [
        _distance_chart(title, part)
        for title, part in panels(scores, by_task=True).items()
        if not part.latent and not part.live
    ]
    others = [name for name in telling_dials(scores) if name not in ("length", *axes)]
    dots = [_by_value("dots", spoken(n), scores, n) for n in others if len(scores.values(n)) <= _MOST_VALUES]
    short, long = ([chart for chart in dots if (len(chart.categories) > 8) == is_long] for is_long in (0, 1))
    lead = "Accuracy against each dial that varies, pooled over the others" + _within(part_name)
    rows = [drawn(charts) for charts in (curves, distances, short, long)]
    return Section("difficulty", "What makes it hard", lead, rows)


def _distance_chart(title: str, scores: Scores) -> Chart:
    def plot(arm: Scores) -> list[Point | None]:
        doublings: dict[int, Scores] = defaultdict(lambda: Scores([], []))
        for row in arm.rows:
            if row.distance is not None:
                doublings[round(log2(max(row.distance, 125) / 1000))].rows.append(row)
        parts = {fmean(max(row.distance or 0, 1) for row in part.rows): part for part in doublings.values()}
        return [accuracy_point(x, f"about {short_count(x)}", parts[x]) for x in sorted(parts)]

    series = [line for line in arm_series(scores, plot) if len(line.points) > 1]
    return Chart(
        "lines", f"{title}: evidence distance", series, "tokens since the last evidence", scale="log"
    )


def _by_value(kind: Literal["dots", "bars"], title: str, scores: Scores, dial: str) -> Chart:
    def plot(arm: Scores) -> list[Point | None]:
        return [accuracy_point(one_line(str(v)), one_line(str(v)), part) for v, part in arm.by(dial).items()]

    categories = [one_line(str(value)) for value in scores.values(dial)]
    return Chart(kind, title, arm_series(scores, plot), categories=categories)


def conditions_section(scores: Scores) -> Section:
    charts = [
        _by_value("bars", title, part, "condition")
        for title, part in panels(scores, by_task=True).items()
        if len(part.values("condition")) > 1
    ]
    lead = (
        "Zero-example removes the examples: what still passes is a guess or a leak. Zero-distance removes "
        "the distractors: what still fails was not lost to length."
    )
    return Section("conditions", "The conditions side by side", lead, [drawn(charts)])


def failures_section(scores: Scores) -> Section:
    scores, part_name = main_part(scores)
    tallies = {arm.name: Tally(part) for arm, part in scores.by("arm").items()}
    failures = {name: t.failures for name, t in tallies.items() if t.failures and not t.choices}
    arms = {
        f"{arm.name}{suffix}": arm.position
        for arm in scores.arms
        for suffix in ("", *(f", {task}" for task in scores.values("task")))
    }
    charts = [
        _stack("failure kinds", failures, "failed requests" if scores.live else "failed attempts", arms)
    ]
    for group, chosen in choices_by_group(scores).items():
        charts.append(_stack(f"option chosen, {group} set", chosen, "attempts", arms))
    rows = [
        [spoken(kind), _FAILURES.get(kind, ""), *(f"{counts[kind]:,}" for counts in failures.values())]
        for kind, _ in sum(failures.values(), Counter[str]()).most_common()
    ]
    table = Table("", ["kind", "meaning", *failures], rows, words=2)
    lead = "A failure is named after the known mistake that leads to the same outcome" + _within(part_name)
    return Section(
        "failures", "How it fails", lead, [[chart] for chart in drawn(charts)], [table, view_table(scores)]
    )


def _stack(title: str, counts: Mapping[str, Counter[str]], unit: str, arms: Mapping[str, int]) -> Chart:
    def point(name: str, kind: str) -> Point:
        count, total = counts[name][kind], counts[name].total()
        text = f"{spoken(kind)}: {count:,} of {total:,} ({percent(count / total, 0)})"
        return Point(name, count, text, arm=arms[name])

    kinds = sorted(sum(counts.values(), Counter[str]()), key=lambda k: (k != "correct", k == "other", k))
    series = [Series(spoken(kind), [point(n, kind) for n in counts if counts[n][kind]]) for kind in kinds]
    return Chart("stack", title, series, y_title=unit, categories=list(counts))


def cost_section(scores: Scores) -> Section:
    """Each arm is one point, so one arm alone makes no chart."""
    scores, part_name = main_part(scores)

    def chart(
        title: str, unit: str, amount: Callable[[Tally], float | None], words: Callable[[float], str]
    ) -> Chart:
        def plot(arm: Scores) -> list[Point | None]:
            return [accuracy_point(x, words(x), arm)] if (x := amount(Tally(arm))) else []

        series = arm_series(scores, plot) if len(scores.arms) > 1 else []
        return Chart(
            "lines", title, series, f"{unit} {'a request' if scores.live else 'an attempt'}", scale="log"
        )

    charts = [
        chart("tokens", "tokens in and out,", lambda t: t.tokens_each, lambda x: f"{short_count(x)} tokens"),
        chart("cost", "US dollars", lambda t: t.cost_each, dollars),
    ]
    lead = "Up and to the left is better. Calls that build a scaffold's memory count too" + _within(part_name)
    if unpriced := [arm.name for arm, part in scores.by("arm").items() if Tally(part).cost is None]:
        lead += f" No price is known for {listed(unpriced)}."
    built = Table("Building memory", ["arm", *MEMORY_HEADS[1:]], memory_rows(scores), note=MEMORY_NOTE)
    return Section("cost", "What it costs", lead, [drawn(charts)], [built])
