from rulekeep.agents.model import OptionScore
from rulekeep.agents.rollout import Rollout
from rulekeep.judges.judge import judge
from rulekeep.tasks.key import Certificate, Key, Option

KINDS = [("typed", "correct"), ("typed", "old_rule"), ("balanced", "correct"), ("balanced", "rival_rule")]
KEY = Key(
    certificate=Certificate(relative_to="test", determined=True),
    answer="0",
    options=[Option(text=str(n), group=group, kind=kind) for n, (group, kind) in enumerate(KINDS)],
)


def verdict_on(*scores):
    return judge(KEY, None, Rollout(option_scores=[OptionScore(*score) for score in scores]), None)


def test_the_lowest_perplexity_wins_and_not_the_highest_sum():
    assert verdict_on((-4, 4), (-2, 1), (-4, 4), (-2, 1)).status == "passed"


def test_each_group_is_chosen_from_apart_and_the_typed_one_decides():
    verdict = verdict_on((-3, 1), (-2, 1), (-1, 1), (-5, 1))
    assert verdict.chosen == {"typed": "old_rule", "balanced": "correct"}
    assert (verdict.status, verdict.failure) == ("failed", "old_rule")


def test_a_model_that_cannot_tell_the_options_apart_scores_nothing():
    assert verdict_on(*[(-1, 1)] * 4).chosen == {"typed": "old_rule", "balanced": "rival_rule"}
