"""What a run has spent: on building memories, and in all where that is more than its results show."""

from collections import Counter
from math import fsum

from rulekeep.budget.ledger import Spend, spending_in
from rulekeep.report.scores import Scores
from rulekeep.report.words import dollars, short_count
from rulekeep.store.reader import Run

HEADS = ("spent in all", "tokens", "cost", "of which estimated")
NOTE = "With errors, retries and unfinished attempts. Calls that broke off are estimated."
MEMORY_HEADS = ("building memory", "memories", "tokens", "cost", "share of tokens")
MEMORY_NOTE = "Part of each arm's cost. A memory is built once for all the queries of a history."


def memory_rows(scores: Scores) -> list[list[str]]:
    """One for each arm that paid for a memory."""
    rows = []
    for arm, part in scores.by("arm").items():
        if paid := [row for row in part.rows if row.memory_tokens]:
            memories, tokens = {row.memory for row in paid}, sum(row.memory_tokens for row in paid)
            costs = [row.memory_cost for row in paid if row.memory_cost is not None]
            cost = dollars(fsum(costs) if len(costs) == len(paid) else None)
            share = tokens / sum(row.used for row in part.rows)
            rows.append([arm.name, f"{len(memories):,}", short_count(tokens), cost, f"{share:.0%}"])
    return rows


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
