"""The one way from an attempt to its verdict, for every form of episode."""

from rulekeep.agents.rollout import Rollout
from rulekeep.judges.options import judge_options
from rulekeep.judges.referee import Voter
from rulekeep.judges.text import judge_text
from rulekeep.judges.tree import judge_tree, sides
from rulekeep.judges.verdict import Verdict
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.tree import Listing
from rulekeep.tasks.key import Key


def judge(
    key: Key,
    start: Listing | None,
    rollout: Rollout,
    outcome: Listing | None,
    *,
    question: str = "",
    referee: Voter | None = None,
) -> Verdict:
    """`start` and `outcome` are the workspace before and after, and `question` is the final request.

    An attempt that ran into a limit is judged by what it had done until then.
    """
    check_key(key, start)
    if rollout.ending == "overflow" or rollout.ending == "error":
        return Verdict(status=rollout.ending)
    if rollout.ending == "broke_sandbox":
        return Verdict(
            status="failed", credit=0, failure="collateral_damage", failure_detail="broke the sandbox"
        )
    if rollout.option_scores:
        return judge_options(key.options, rollout.option_scores)
    if start is None or key.goal_tree is None:
        return judge_text(key, rollout.answer, question, referee)
    if outcome is None:
        return Verdict(status="error")
    return judge_tree(key, start, outcome)


def check_key(key: Key, start: Listing | None) -> None:
    """Refuse an episode that doing nothing would pass. Call it before paying for an attempt."""
    if start is not None and key.goal_tree is not None:
        if not key.goal_tree or not key.batch:
            raise InputError(
                "An episode has an empty goal, or names no batch. Mend the domain that built it."
            )
        if sides(start, key.batch) == sides(key.goal_tree, key.batch):
            raise InputError(
                f"The goal for {key.batch!r} is the start tree. Mend the rule, which does nothing."
            )
    elif not key.options and not all(answer.strip() for answer in (key.answer or "", *key.accepted)):
        raise InputError("An episode has an empty answer, which any reply contains. Mend what built it.")
