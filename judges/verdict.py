"""What a judge concludes about one outcome."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from rulekeep.sandbox.tree import Diff
from rulekeep.tasks.record import Record

Status: TypeAlias = Literal["passed", "failed", "overflow", "error", "unjudged"]
_WORST_FIRST: tuple[Status, ...] = ("error", "overflow", "unjudged", "failed", "passed")


class Verdict(Record):
    status: Status
    credit: float | None = None
    """Partial credit for a tree, from 0 to 1."""
    diff: Diff | None = None
    """From the goal to the outcome, inside the batch."""
    damage: Diff | None = None
    """The same, outside the batch."""
    strict: bool | None = None
    """For a text answer: the parsed final answer equals the key."""
    signals: dict[str, bool | None] = {}
    """The hybrid vote's `substring`, `word`, `marked` and `judge`; the last is None unless it voted."""
    metrics: dict[str, bool] = {}
    """For a latent answer: `contains`, `EM`, `lastline_contains` and `lastline_EM`."""
    chosen: dict[str, str] = {}
    """For options: group -> the kind of the option with the lowest perplexity."""
    failure: str | None = None
    """The diagnosis of a failure, such as `stale_rule` or `collateral_damage`."""
    failure_detail: str | None = None
    """Which version, stage or procedure."""


def overall(verdicts: Sequence[Verdict]) -> Verdict:
    """Of a whole attempt, which has passed only if every request has. Scores go by request, not by this."""
    if len(verdicts) == 1:
        return verdicts[0]
    statuses = {verdict.status for verdict in verdicts}
    return Verdict(status=next(status for status in _WORST_FIRST if status in statuses))


def strictly(verdict: Verdict) -> dict[str, str | None]:
    """The fields of a vote that change when the strict score takes its place."""
    status = "passed" if verdict.strict else "failed"
    return {} if status == verdict.status else {"status": status, "failure": None, "failure_detail": None}
