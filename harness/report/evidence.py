"""Whether the evidence was in the model's view: for one attempt, and among the failures of a run."""

from collections import Counter

from rulekeep.judges.view import View
from rulekeep.report.accuracy import accuracy, verdict
from rulekeep.report.charts import Table
from rulekeep.report.scores import Scores
from rulekeep.report.words import percent
from rulekeep.store.result import Result

_VIEWS: dict[View, str] = {
    "whole": "all in view",
    "fetched": "all looked up",
    "memory": "read into memory",
    "part": "partly out of view",
    "none": "never in view",
}
_NOTE = (
    "By the prompts that the model was really sent. A failure with the evidence out of view says more about "
    "the scaffold, or the model's look-ups, than about its reasoning."
)


def describe_view(result: Result) -> str:
    if (seen := result.evidence) is None:
        return ""
    shares = [f"{percent(seen.at_request, 0)} at the request"]
    if seen.with_lookups > seen.at_request:
        shares.append(f"{percent(seen.with_lookups, 0)} with look-ups")
    if seen.read_for_memory:
        shares.append(f"{percent(seen.read_for_memory, 0)} read beforehand")
    if seen.left_at:
        shares.append(f"left the view at prompt {seen.left_at}")
    return f"evidence {_VIEWS[seen.view]}" + f" ({', '.join(shares)})" * (seen.view not in ("whole", "none"))


def failures_by_view(scores: Scores) -> Counter[str]:
    return Counter(_VIEWS[row.view] for row in scores.rows if row.status == "failed" and row.view)


def ever_out_of_view(scores: Scores) -> bool:
    return any(row.view not in (None, "whole") for row in scores.rows)


def view_table(scores: Scores) -> Table:
    """Empty if every attempt had all its evidence at the request."""
    rows = []
    for arm, part in scores.by("arm").items() if ever_out_of_view(scores) else ():
        for view, words in _VIEWS.items():
            own = [row for row in part.rows if row.view == view]
            if found := accuracy(own):
                counts = Counter(map(verdict, own))
                rows.append(
                    [arm.name, words, f"{counts[True]:,}", f"{counts[False]:,}", percent(found.value)]
                )
    heads = ["arm", "evidence", "passed", "failed", "accuracy"]
    return Table("Was the evidence in view?", heads, rows, words=2, note=_NOTE)
