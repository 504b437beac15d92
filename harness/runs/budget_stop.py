"""A run does not remember its budget, only that one stopped it. A resume without one then says so."""

import json
from contextlib import suppress
from pathlib import Path

from rulekeep.report.words import amount, counted, dollars
from rulekeep.runs.plan import Plan

MARKER = "budget-stop.json"


def mark(folder: Path, reason: str | None) -> None:
    with suppress(OSError):
        if reason:
            (folder / MARKER).write_text(json.dumps({"format": 1, "reason": reason}) + "\n")
        else:
            (folder / MARKER).unlink()


def lifted(plan: Plan) -> bool:
    """Whether a budget stopped its run, and the plan has none."""
    limited = plan.options.max_cost or plan.options.max_tokens
    return bool(not limited and plan.out and (plan.out / MARKER).exists())


def unlimited_resume(plan: Plan) -> str | None:
    """The warning for a plan that would spend on, past the budget that stopped its run."""
    if not (plan.left and lifted(plan)):
        return None
    estimates, spent = plan.estimates().values(), f"{plan.spent.tokens:,} tokens"
    rest = f"{sum(one.tokens for one in estimates):,} tokens"
    if all(one.cost is not None for one in estimates) and (cost := sum(one.cost or 0 for one in estimates)):
        spent = amount(plan.spent.cost)
        high = sum(one.high_cost or 0 for one in estimates)
        rest = f"{dollars(cost)}, or {dollars(high)} at the high estimate"
    return (
        f"A budget stopped this run, and now it has none. It has spent {spent}, and the "
        f"{counted(plan.left.total(), 'episode')} left may take about {rest}. --max-cost sets a new limit."
    )
