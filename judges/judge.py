"""The one way from an attempt to its verdict, for every form of episode."""

from rulekeep.agents.models.markup import UNPARSED_FIX, call_markup
from rulekeep.agents.rollout import Rollout
from rulekeep.judges.options import judge_options
from rulekeep.judges.progress import sides, tree_reward
from rulekeep.judges.referee import Voter
from rulekeep.judges.text import judge_answer, judge_needle
from rulekeep.judges.tree import judge_tree
from rulekeep.judges.verdict import Verdict
from rulekeep.judges.wrong_turns import in_tree, in_words, with_wrong_turn
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.tree import Listing
from rulekeep.tasks.goals import AnswerGoal, NeedleGoal, OptionsGoal, TreeGoal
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
    match goal := key.goal:
        case TreeGoal():
            assert start is not None
            if outcome is None:
                return Verdict(status="error")
            verdict = _with_unparsed_call(judge_tree(goal, key.foils, start, outcome), rollout)
            return with_wrong_turn(verdict, key.wrong_turns, in_tree(start, goal.tree, outcome))
        case AnswerGoal():
            verdict = judge_answer(goal, key.foils, rollout.answer, question, referee)
            return with_wrong_turn(verdict, key.wrong_turns, in_words(goal.answer, rollout.answer))
        case NeedleGoal():
            return judge_needle(goal, key.foils, rollout.answer, has_rivals=bool(key.certificate.rivals))
        case OptionsGoal():
            return judge_options(goal.options, rollout.option_scores)


def _with_unparsed_call(verdict: Verdict, rollout: Rollout) -> Verdict:
    """A call that stayed text ends the attempt, whether the model miswrote it or the server has no parser."""
    last = rollout.messages[-1] if rollout.messages else None
    if verdict.status != "failed" or rollout.ending != "finished" or not last or last.role != "assistant":
        return verdict
    for place, written in (("text", last.content), ("reasoning", last.reasoning)):
        if not last.tool_calls and (markup := call_markup(written)):
            detail = f"a call in {markup} markup was left in the reply's {place}. {UNPARSED_FIX}"
            return verdict.model_copy(update={"failure": "unparsed_call", "failure_detail": detail})
    return verdict


def reward_for(
    verdict: Verdict, key: Key, start: Listing | None, outcome: Listing | None, graded: bool
) -> float:
    """What a trainer is paid for a request that has ended."""
    if isinstance(goal := key.goal, TreeGoal) and verdict.diff is not None:
        assert start is not None and outcome is not None
        return tree_reward(start, goal.tree, outcome, goal.scope, graded)
    # The hybrid vote passes `-5` for 5, and may wait for a judge model. A reward must do neither.
    return float(bool(verdict.strict if verdict.signals else verdict.status == "passed"))


def check_key(key: Key, start: Listing | None) -> None:
    """Refuse an episode that doing nothing would pass. Call it before paying for an attempt."""
    goal = key.goal
    if isinstance(goal, TreeGoal):
        if start is None or not goal.tree or not goal.scope:
            raise InputError(
                "An episode has an empty goal, or names no batch. Mend the domain that built it."
            )
        if sides(start, goal.scope) == sides(goal.tree, goal.scope):
            raise InputError(
                f"The goal for {goal.scope!r} is the start tree. Mend the rule, which does nothing."
            )
    elif not isinstance(goal, OptionsGoal) and not all(map(str.strip, goal.answers)):
        raise InputError("An episode has an empty answer, which any reply contains. Mend what built it.")
