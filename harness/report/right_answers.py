"""What one right answer takes, in tokens and in dollars, as the history grows."""

from collections.abc import Callable

from rulekeep.report.accuracy import Tally, verdict
from rulekeep.report.charts import Chart, Point, Section, arm_series, drawn, panels
from rulekeep.report.labels import describe, main_part, true_length
from rulekeep.report.scores import Scores
from rulekeep.report.words import dollars, short_count

_LEAD = (
    "All that the scored attempts used, divided by the number that passed, so failures are paid for too. "
    "Lower is better. A length at which nothing passed has no point"
)


def right_answer_section(scores: Scores) -> Section:
    scores, part_name = main_part(scores)
    tasks = panels(scores, by_task=not scores.latent)
    tasks = {
        f"{title}: " * bool(title): part for title, part in tasks.items() if len(part.values("length")) > 1
    }
    tokens = [
        _chart(f"{task}tokens", "tokens in and out", part, lambda tally: tally.tokens_each, short_count)
        for task, part in tasks.items()
    ]
    costs = [
        _chart(f"{task}cost", "US dollars", part, lambda tally: tally.cost_each, dollars)
        for task, part in tasks.items()
    ]
    lead = _LEAD + f" ({part_name} only)" * bool(part_name) + "."
    return Section("efficiency", "What a right answer takes", lead, [drawn(tokens), drawn(costs)])


def _chart(
    title: str,
    unit: str,
    scores: Scores,
    each: Callable[[Tally], float | None],
    words: Callable[[float], str],
) -> Chart:
    def point(length: int, part: Scores) -> Point | None:
        tally = Tally(Scores([row for row in part.rows if verdict(row) is not None], []))
        passed, spent = tally.statuses["passed"], each(tally)
        if not passed or not spent:
            return None
        amount = spent * tally.scored / passed
        text = f"{describe(['length'], [length], part)}: {words(amount)} a right answer"
        return Point(true_length(length, part), amount, f"{text}\n{passed:,} of {tally.scored:,} passed")

    series = arm_series(scores, lambda arm: [point(*pair) for pair in arm.by("length").items()])
    ticks = [(float(length), short_count(length)) for length in scores.values("length")]
    x_title = "haystack tokens" if scores.latent else "prompt tokens"
    return Chart("amounts", title, series, x_title, unit, "log", ticks)
