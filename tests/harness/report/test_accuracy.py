import pytest

from rulekeep.report.accuracy import Tally, drop
from rulekeep.report.labels import main_part
from rulekeep.report.scores import read_scores
from rulekeep.tasks.spec import Spec
from support.saved import JUDGE, TEXT, Attempt, attempts, save_run

WILSON_TOP_OF_0_IN_5 = 0.4345


@pytest.fixture
def scored(tmp_path):
    return lambda tried, **plan: read_scores(save_run(tmp_path, tried, **plan))


@pytest.mark.parametrize(
    "repeat",
    [
        lambda n: {"trial": n},
        lambda n: {"query": n},
        lambda n: {"spec": Spec(length=8000 * (n + 1))},
        lambda n: {"spec": Spec(domain="latent", length=250, options={"depths": n + 2})},
    ],
    ids=["trials", "queries", "lengths", "latent options"],
)
def test_repeats_of_an_episode_are_not_new_episodes(scored, repeat):
    tally = Tally(scored([attempt for n in range(3) for attempt in attempts("FFFFF", **repeat(n))]))
    assert (tally.scored, tally.accuracy.high) == (15, pytest.approx(WILSON_TOP_OF_0_IN_5, abs=1e-4))


def test_other_rules_are_new_episodes(scored):
    tried = attempts("FFFFF") + attempts("FFFFF", spec=Spec(task="composition", depth=2, length=8000))
    assert Tally(scored(tried)).accuracy.high == pytest.approx(0.278, abs=5e-4)


def test_an_episode_weighs_the_same_however_many_of_its_trials_were_scored(scored):
    tried = attempts("PF") + attempts("PE", trial=1) + attempts("PE", trial=2)
    assert Tally(scored(tried)).accuracy.value == 0.5


def test_what_was_not_scored_stays_out_of_the_accuracy_and_widens_the_bounds(scored):
    tally = Tally(scored(attempts("PPFEOU", spec=TEXT), samples=10, judge=JUDGE))
    assert (tally.scored, tally.planned, tally.accuracy.value) == (3, 10, pytest.approx(2 / 3))
    assert tally.bounds() == pytest.approx((0.2, 0.9))
    assert tally.unscored == "1 error, 1 overflow, 1 unjudged, 4 not run"


def test_the_strict_score_needs_no_judge_and_fails_what_the_vote_lets_by(scored):
    tally = Tally(scored(attempts("PLUFE", spec=TEXT), judge=JUDGE))
    assert (tally.accuracy.value, tally.strict.value) == (pytest.approx(2 / 3), 0.5)


def test_with_no_judge_the_strict_score_is_the_score(scored):
    tally = Tally(scored(attempts("PLUFE", spec=TEXT)))
    assert (tally.accuracy.value, tally.unscored) == (0.5, "1 error")


def test_the_last_row_of_an_attempt_counts(scored):
    tally = Tally(scored(attempts("E") + attempts("P")))
    assert (tally.scored, tally.planned, tally.unscored) == (1, 1, "")


def test_one_unknown_price_makes_the_total_unknown(scored):
    priced = [Attempt("passed", 0, row={"cost": 0.25}), Attempt("failed", 1, row={"cost": 0.75})]
    tally = Tally(scored([*priced, Attempt("error", 2)]))
    assert (tally.cost, tally.cost_each) == (1, 0.5)
    assert Tally(scored([Attempt("failed", 2)])).cost is None


def test_the_drop_compares_each_question_with_itself(scored):
    scores = scored(attempts("PPFE", spec=Spec(condition="zero-distance")) + attempts("PFFP"))
    fall, pairs = drop(scores.where(condition="zero-distance").rows, scores.where(condition="full").rows)
    assert (fall.value, pairs) == (pytest.approx(1 / 3), 3)


def test_a_split_by_a_setting_that_results_repeat_keeps_its_plan(scored):
    tried = [
        Attempt("passed", spec=Spec(length=8000, cue=cue), row={"dials": {"cue": cue}})
        for cue in ("name", "latent")
    ]
    assert [Tally(part).planned for part in scored(tried, samples=4).by("cue").values()] == [4, 4]


def test_controls_and_latent_variants_are_not_in_the_main_part(scored):
    latent = Spec(domain="latent", length=250)
    tried = attempts("P") + attempts("F", spec=Spec(length=8000, condition="zero-example"))
    tried += attempts("P", spec=latent)
    tried += attempts("F", spec=latent.model_copy(update={"options": {"variant": "direct"}}))
    main, name = main_part(scored(tried))
    assert ([row.status for row in main.rows], name) == (["passed", "passed"], "full condition, latent")
