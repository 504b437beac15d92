"""What length does to accuracy: the curves, the paired drop and the effective length."""

from typing import NamedTuple

from rulekeep.report.accuracy import accuracy, drop, verdict
from rulekeep.report.charts import Chart, Point, Section, Table, arm_series, curve, drawn, panels
from rulekeep.report.labels import describe, true_length
from rulekeep.report.latent import keeps_up
from rulekeep.report.scores import Arm, Scores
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


class Reach(NamedTuple):
    """An effective length."""

    length: int | None
    """None if even the shortest falls short."""
    words: str
    base: float


def _tasks(scores: Scores) -> dict[str, Scores]:
    tasks = panels(scores, by_task=not scores.latent)
    return {title or "accuracy": part for title, part in tasks.items() if _main(part).values("length")}


def length_section(scores: Scores) -> Section:
    tasks = _tasks(scores)
    curves = [
        curve(title, _main(part), "length", _axis(part))
        for title, part in tasks.items()
        if len(_main(part).values("length")) > 1
    ]
    drops = [_drop_chart(title, part) for title, part in tasks.items()]
    unpaired = [title for title, part in tasks.items() if _unpaired(_main(part))]
    lead = _LEAD + "".join(
        f" The lengths of {title} are not paired: they share no query." for title in unpaired
    )
    return Section("length", "Length", lead, [drawn(curves), drawn(drops)], [_effective_lengths(scores)])


def _unpaired(scores: Scores) -> bool:
    pairs = [{row.pair for row in part.rows} for part in scores.by("length").values()]
    return len(pairs) > 1 and sum(map(len, pairs)) == len(set().union(*pairs))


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
                found.append(Point(true_length(length, part), fall.value, text, fall.low, fall.high, pairs))
        origin = [Point(true_length(n, own), 0, f"{start}: the base", 0, 0) for n in own.values("length")]
        return origin + found if found else []

    ticks = [(float(length), short_count(length)) for length in _main(scores).values("length")]
    heading = f"{title}: drop from {start}"
    series = arm_series(rest, plot)
    return Chart("lines", heading, series, _axis(scores), "drop, points", "log", ticks, signed=True)


def reaches(scores: Scores) -> dict[str, dict[Arm, Reach]]:
    """Task -> each arm's effective length. The latent domain has NoLiMa's own."""
    return {
        title: {arm: reach for arm, own in part.by("arm").items() if (reach := _reach(own))}
        for title, part in _tasks(scores).items()
        if not part.latent
    }


def _effective_lengths(scores: Scores) -> Table:
    tasks = reaches(scores)
    arms = sorted({arm for found in tasks.values() for arm in found})

    def cell(reach: Reach | None) -> str:
        return f"{reach.words} (base {percent(reach.base, 0)})" if reach else "-"

    rows = [[title, *(cell(found.get(arm)) for arm in arms)] for title, found in tasks.items() if arms]
    return Table("Effective length", ["task", *(arm.name for arm in arms)], rows, note=_EFFECTIVE)


def _reach(scores: Scores) -> Reach | None:
    """Each length is held to the base on the questions that both have, since a cell may be missing."""
    _, base, rest = baseline(scores)
    if not ((start := accuracy(base.rows)) and rest.rows):
        return None
    kept: dict[int, bool] = {}
    for length, part in scores.where(condition="full").by("length").items():
        shared = set.intersection(*({r.pair for r in s.rows if verdict(r) is not None} for s in (base, part)))
        before, after = (accuracy(row for row in s.rows if row.pair in shared) for s in (base, part))
        if before and after:
            kept[true_length(length, part)] = keeps_up(after.value, before.value)
    if not kept:
        return None
    longest = max((length for length in kept if kept[length]), default=None)
    return Reach(longest, effective_in_words(longest, kept) if start.value else "none", start.value)
