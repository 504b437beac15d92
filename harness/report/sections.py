"""The sections of the page that follow the answer. One that has nothing to show is false."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import floor, log2
from statistics import fmean

from rulekeep.report.charts import Chart, Point, Section, Series, Table, accuracy_point, arm_series
from rulekeep.report.labels import arm_names, describe, main_part, split_order, true_length
from rulekeep.report.latent import effective_length
from rulekeep.report.scores import PROTOCOLS, Scores
from rulekeep.report.tally import Tally, accuracy, drop
from rulekeep.report.words import (
    counted,
    dollars,
    effective_in_words,
    percent,
    points,
    points_span,
    short_count,
    spoken,
)

_KINDS = ("domain", "form", "cue", *PROTOCOLS)
"""Dials that make another kind of task. A curve is never pooled over them."""
_NUMERIC = {"depth": "rules in the chain", "edits": "edits to the rule", "complexity": "clauses per rule"}
_MOST_VALUES = 30


def panels(scores: Scores, *more: str) -> dict[str, Scores]:
    """The run cut into its kinds of task, each under a title."""
    dials = [*(name for name in _KINDS if len(scores.values(name)) > 1), *more]
    return {describe(dials, values, part): part for values, part in scores.split(*dials).items() if part.rows}


def length_section(scores: Scores) -> Section:
    tasks = {title: part for title, part in panels(scores, "task").items() if _full(part).values("length")}
    curves = [
        _curve(title, _full(part), "length", "prompt length, tokens")
        for title, part in tasks.items()
        if len(_full(part).values("length")) > 1
    ]
    drops = [_drop_chart(title, part) for title, part in tasks.items()]
    return Section(
        "length",
        "Length",
        "Each length asks the same questions, with more unrelated work around the evidence. The drop is "
        "paired: it compares each question with itself.",
        [_drawn(curves), _drawn(drops)],
        [_effective_lengths({title: part for title, part in tasks.items() if _has_rules(part)})],
    )


def _full(scores: Scores) -> Scores:
    return scores.where(condition=scores.main_condition)


def _within(part: str) -> str:
    return f" ({part} only)." if part else "."


def _has_rules(scores: Scores) -> bool:
    return scores.values("domain") != ["latent"]


def _drawn(charts: list[Chart]) -> list[Chart]:
    return [chart for chart in charts if chart.series]


def _curve(title: str, scores: Scores, dial: str, x_title: str) -> Chart:
    def plot(arm: Scores) -> list[Point | None]:
        return [accuracy_point(_x(dial, v, p), describe([dial], [v], p), p) for v, p in arm.by(dial).items()]

    ticks = [(value, short_count(value) if dial == "length" else str(value)) for value in scores.values(dial)]
    return Chart(
        "lines",
        title,
        arm_series(scores, plot),
        x_title,
        scale="log" if dial in ("length", "depth") else "linear",
        ticks=ticks,
        note=_imbalance(scores, dial),
    )


def _x(dial: str, value: int, scores: Scores) -> int:
    return true_length(value, scores) if dial == "length" else value


def _imbalance(scores: Scores, dial: str) -> str:
    mixes = {
        frozenset(frozenset(item for item in dials.items() if item[0] != dial) for dials, _ in part.plan)
        for part in scores.by(dial).values()
    }
    return "The points pool different settings, as not every cell was run." if len(mixes) > 1 else ""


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

    def plot(arm: Scores) -> Iterator[Point]:
        own = base.where(arm=arm.arms[0]).rows
        for length, part in arm.by("length").items():
            if found := drop(own, part.rows):
                fall, pairs = found
                text = f"{describe(['length'], [length], part)}: {points(fall.value)} ({points_span(fall)})"
                yield Point(
                    true_length(length, part), fall.value, f"{text}\n{counted(pairs, 'pair')}", *fall[1:]
                )

    return Chart(
        "lines",
        f"{title}: drop from {start}",
        arm_series(rest, lambda arm: list(plot(arm))),
        "prompt length, tokens",
        "drop, points",
        scale="log",
        ticks=[(length, short_count(length)) for length in _full(scores).values("length")],
        signed=True,
    )


def _effective_lengths(tasks: Mapping[str, Scores]) -> Table:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for title, scores in tasks.items():
        for (arm, part), name in zip(scores.by("arm").items(), arm_names(scores.arms).values(), strict=True):
            _, base, rest = baseline(part)
            if (start := accuracy(base.rows)) and rest.rows:
                cells[name][title] = _effective_length(start.value, part.where(arm=arm, condition="full"))
    return Table(
        "Effective length",
        ["arm", *tasks],
        [[name, *(found.get(title, "-") for title in tasks)] for name, found in cells.items()],
        note="The longest tested length that scores above 85% of the base: the accuracy at zero distance, or "
        "else at the shortest length. It rests on point estimates, so read it beside the intervals above.",
    )


def _effective_length(base: float, scores: Scores) -> str:
    found = {true_length(n, part): accuracy(part.rows) for n, part in scores.by("length").items()}
    curve = {length: estimate.value for length, estimate in found.items() if estimate}
    return effective_in_words(effective_length(base, curve), curve) if base and curve else "-"


def difficulty_section(scores: Scores) -> Section:
    scores, part_name = main_part(scores)
    curves = [
        _curve(f"{title}: {dial}" if title else dial, part, dial, x_title)
        for dial, x_title in {**_NUMERIC, "position": "where the evidence ends, as a share"}.items()
        for title, part in panels(scores).items()
        if len(part.values(dial)) > 1
    ]
    curves += [_distance_chart(title, part) for title, part in panels(scores).items() if _has_rules(part)]
    others = [name for name in scores.varying() if name not in ("length", "position", *_NUMERIC)]
    dots = [_dots(scores, name) for name in split_order(others) if len(scores.values(name)) <= _MOST_VALUES]
    dots.sort(key=lambda chart: len(chart.categories) > 8)
    lead = "Accuracy against each dial that varies, pooled over the others" + _within(part_name)
    return Section("difficulty", "What makes it hard", lead, [_drawn(curves), _drawn(dots)])


def _distance_chart(title: str, scores: Scores) -> Chart:
    def plot(arm: Scores) -> list[Point | None]:
        doublings: dict[int, Scores] = defaultdict(lambda: Scores([], []))
        for row in arm.rows:
            if row.distance is not None:
                doublings[floor(log2(max(row.distance, 125) / 1000))].rows.append(row)
        parts = {fmean(max(row.distance or 0, 1) for row in part.rows): part for part in doublings.values()}
        return [accuracy_point(x, f"about {short_count(x)}", parts[x]) for x in sorted(parts)]

    series = [line for line in arm_series(scores, plot) if len(line.points) > 1]
    name = f"{title}: evidence distance" if title else "evidence distance"
    return Chart("lines", name, series, "tokens from the last evidence to the request", scale="log")


def _dots(scores: Scores, dial: str) -> Chart:
    def plot(arm: Scores) -> list[Point | None]:
        return [accuracy_point(str(value), str(value), part) for value, part in arm.by(dial).items()]

    return Chart("dots", spoken(dial), arm_series(scores, plot), categories=[*map(str, scores.values(dial))])


def conditions_section(scores: Scores) -> Section:
    def plot(arm: Scores) -> list[Point | None]:
        return [accuracy_point(name, name, part) for name, part in arm.by("condition").items()]

    charts = [
        Chart("bars", title, arm_series(part, plot), categories=part.values("condition"))
        for title, part in panels(scores, "task").items()
        if len(part.values("condition")) > 1
    ]
    lead = (
        "Zero-example removes the examples: what still passes is a guess or a leak. Zero-distance removes "
        "the distractors: what still fails was not lost to length."
    )
    return Section("conditions", "The conditions side by side", lead, [_drawn(charts)])


def failures_section(scores: Scores) -> Section:
    scores, part_name = main_part(scores)
    names = arm_names(scores.arms, brief=True)
    tallies = {names[arm]: Tally(part) for arm, part in scores.by("arm").items()}
    failures = {name: tally.failures for name, tally in tallies.items() if not tally.choices}
    charts = [_stack("failure kinds", failures, "failed results")]
    for group in dict.fromkeys(group for tally in tallies.values() for group in tally.choices):
        chosen = {name: tally.choices.get(group, Counter()) for name, tally in tallies.items()}
        charts.append(_stack(f"option chosen, {group} set", chosen, "results"))
    lead = "A failure is named after the known mistake that leads to the same outcome" + _within(part_name)
    return Section("failures", "How it fails", lead, [[chart] for chart in _drawn(charts)])


def _stack(title: str, counts: Mapping[str, Counter[str]], unit: str) -> Chart:
    def point(name: str, kind: str) -> Point:
        count, total = counts[name][kind], counts[name].total()
        return Point(name, count, f"{spoken(kind)}: {count:,} of {total:,} ({percent(count / total, 0)})")

    kinds = sum(counts.values(), Counter[str]()).most_common()
    series = [Series(spoken(kind), [point(n, kind) for n in counts if counts[n][kind]]) for kind, _ in kinds]
    return Chart("stack", title, series, y_title=unit, categories=list(counts))


def cost_section(scores: Scores) -> Section:
    def plot(
        amount: Callable[[Tally], float | None], words: Callable[[float], str], arm: Scores
    ) -> list[Point | None]:
        return [accuracy_point(x, words(x), arm)] if (x := amount(Tally(arm))) else []

    scores = _full(scores)
    by_tokens = partial(plot, lambda tally: tally.tokens_each, lambda x: f"{short_count(x)} tokens")
    by_cost = partial(plot, lambda tally: tally.cost_each, dollars)
    unpriced = [
        name for arm, name in arm_names(scores.arms).items() if Tally(scores.where(arm=arm)).cost is None
    ]
    charts = [
        Chart(
            "lines", "tokens", arm_series(scores, by_tokens), "tokens per attempt, in and out", scale="log"
        ),
        Chart("lines", "cost", arm_series(scores, by_cost), "US dollars per attempt", scale="log"),
    ]
    lead = "The calls that a scaffold makes to build its memory count too. Up and to the left is better."
    lead += f" No price is known for {', '.join(unpriced)}." * bool(unpriced)
    return Section("cost", "What it costs", lead, [_drawn(charts)])
