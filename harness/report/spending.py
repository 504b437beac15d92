"""All that a run has spent, where that is more than its results show."""

from collections import Counter

from rulekeep.budget.ledger import Spend, spending_in
from rulekeep.report.scores import Scores
from rulekeep.report.words import dollars
from rulekeep.store.reader import Run

HEADS = ("spent in all", "tokens", "cost", "of which estimated")
NOTE = "With errors, retries and unfinished attempts. Calls that broke off are estimated."


def spending_rows(run: Run, scores: Scores) -> list[list[str]]:
    """One for each model and judge, or none if the results account for every call."""
    models, used = spending_in(run.path), Counter[str]()
    for row in scores.rows:
        used[row.dials["model"]] += row.used
    if all(one.whole.tokens <= used[model] for model, one in models.items() if model in run.manifest.models):
        return []
    free = {row.dials["model"] for row in scores.rows if row.used and row.cost == 0}
    return [
        [model, f"{whole.tokens:,}", dollars(whole.cost or (0 if model in free else None)), _part(estimated)]
        for model, (whole, estimated) in models.items()
        if whole.tokens
    ]


def _part(estimated: Spend) -> str:
    if estimated.tokens <= 0:
        return "-"
    return dollars(estimated.cost) if estimated.cost > 0 else f"{estimated.tokens:,} tokens"
