import json

import pytest

from rulekeep import InputError, compare
from rulekeep.cli import main
from rulekeep.report.accuracy import reliability
from rulekeep.report.compare_view import print_comparison
from rulekeep.tasks.spec import Spec
from support.saved import TEXT, attempts, printed, save_run


def arms(shared=None, **outcomes):
    return [a for name, marks in outcomes.items() for a in attempts(marks, scaffold=name, **shared or {})]


def said(comparison):
    return " ".join(printed(print_comparison, comparison).split())


def test_arms_are_paired_by_episode_and_the_unpaired_left_out(tmp_path):
    comparison = compare(save_run(tmp_path, arms(a="PPPFFEP", b="PFFPFPE")))
    [found] = comparison.differences
    assert (found.episodes, found.wins, found.losses, found.ties, found.unpaired) == (5, 2, 1, 2, 2)
    assert (found.estimate.value, found.accuracies) == (pytest.approx(0.2), pytest.approx((0.6, 0.4)))
    assert "A: 1 error; bounds 57-71%" in said(comparison) and "up to 2 episodes" in said(comparison)


def test_a_clear_difference_names_the_winner_whatever_the_order(tmp_path):
    text = said(compare(save_run(tmp_path, arms(a="F" * 8, b="P" * 8))))
    assert text.startswith("b beats a - b beats a by 100.0 points (95% interval 35.1 to 100.0; p = 0.008;")


def test_five_straight_wins_are_too_few_to_tell(tmp_path):
    comparison = compare(save_run(tmp_path, arms(a="PPPPP", b="FFFFF")))
    assert comparison.differences[0].p == pytest.approx(1 / 16)
    assert "About 3 times the samples would give ±50 points" in said(comparison)
    assert "The sample is too small to tell a from b" in said(comparison) and "beats" not in said(comparison)


def test_equal_arms_are_alike_only_once_the_interval_is_narrow(tmp_path):
    assert "too small" in said(compare(save_run(tmp_path / "few", arms(a="PF" * 5, b="PF" * 5))))
    assert "within 5 points" in said(compare(save_run(tmp_path / "many", arms(a="PF" * 37, b="PF" * 37))))


@pytest.mark.parametrize("repeat", ["trial", "query"])
def test_repeats_do_not_make_a_difference_significant(tmp_path, repeat):
    tried = [attempt for n in range(4) for attempt in arms({repeat: n}, a="PPP", b="FFF")]
    [found] = compare(save_run(tmp_path, tried)).differences
    assert (found.draws, found.p, found.clear) == (3, pytest.approx(0.25), False)


def test_many_small_wins_only_lean_while_a_rare_large_loss_could_undo_them(tmp_path):
    tried = arms(a="P" * 8, b="F" * 8) + [a for n in (1, 2) for a in arms({"trial": n}, a="P" * 8, b="P" * 8)]
    comparison = compare(save_run(tmp_path, tried))
    [found] = comparison.differences
    assert found.p == pytest.approx(1 / 128) and found.estimate.low < 0 and not found.clear
    assert "a leans ahead of b" in said(comparison) and "leans better" in said(comparison)


def test_more_comparisons_raise_the_bar_and_a_baseline_lowers_it(tmp_path):
    run = save_run(tmp_path, arms(a="P" * 7, b="F" * 7, c="PPPPFFF", d="FFFPPPP"))
    every = compare(run).differences
    assert (len(every), every[0].adjusted_p, every[0].clear) == (6, pytest.approx(6 / 64), False)
    assert "corrected for the other comparisons" in str(every[0])
    against = compare(run, baseline="B").differences
    assert [(d.first, d.second, d.clear) for d in against] == [(n, "b", n == "a") for n in "acd"]
    assert against[0].adjusted_p == pytest.approx(3 / 64)


def test_the_parts_of_a_split_are_corrected_together(tmp_path):
    tried = arms(a="P" * 6, b="F" * 6) + arms({"spec": Spec(length=32_000)}, a="P" * 6, b="P" * 6)
    found = compare(save_run(tmp_path, tried), by="Length").differences
    assert [(d.part, d.adjusted_p) for d in found] == [("8k", pytest.approx(1 / 16)), ("32k", 1)]


def test_text_is_compared_on_the_strict_score(tmp_path):
    [found] = compare(save_run(tmp_path, arms({"spec": TEXT}, a="LLL", b="PUF"))).differences
    assert (found.episodes, found.wins, found.losses) == (3, 0, 2)


def test_overflows_are_left_out_and_then_counted_as_failures(tmp_path):
    comparison = compare(save_run(tmp_path, arms(a="PP" + "O" * 8, b="P" * 10)))
    assert [(d.episodes, d.losses) for d in comparison.differences] == [(2, 0)]
    assert [(d.episodes, d.losses) for d in comparison.with_overflows] == [(10, 8)]
    assert "With overflows counted as failures: b beats a." in said(comparison)


def test_an_arm_that_always_overflows_can_still_be_compared(tmp_path):
    comparison = compare(save_run(tmp_path, arms(a="O" * 8, b="P" * 8)))
    assert not comparison.differences and "b beats a" in said(comparison)


def test_pass_hat_k_counts_only_episodes_with_k_scored_trials(tmp_path):
    trials = [{"a": "PPP", "b": "PPP"}, {"a": "PFP", "b": "PPP"}, {"a": "PPE", "b": "EEE"}]
    comparison = compare(
        save_run(tmp_path, [a for n, t in enumerate(trials) for a in arms({"trial": n}, **t)])
    )
    found = {k: reliability(comparison.arms["a"].rows, k) for k in (2, 3)}
    assert [(e.value, n) for e, n in found.values()] == [(pytest.approx(7 / 9), 3), (0.5, 2)]
    assert reliability(comparison.arms["b"].rows, 3) is None
    assert "pass^3" in said(comparison) and "undefined" in said(comparison)


def test_controls_and_latent_variants_are_not_pooled(tmp_path):
    def cell(variant="latent", **settings):
        return {"spec": Spec(domain="latent", length=250, options={"variant": variant}, **settings)}

    tried = arms(cell(), a="FF", b="PF") + arms(cell("direct"), a="PP", b="FF")
    run = save_run(tmp_path, tried + arms(cell(condition="zero-example"), a="PF", b="FF"))

    def values(**options):
        return {d.part: d.estimate.value for d in compare(run, **options).differences}

    assert values() == {"": -0.5}
    assert values(by="variant") == {"latent": -0.5, "direct": 1}
    assert values(condition="Zero-Example") == {"": 0.5}
    assert values(by="condition") == {"full condition": -0.5, "zero-example": 0.5}


def test_the_cheapest_of_the_leaders_is_named(tmp_path):
    tried = arms({"row": {"cost": 0.5}}, a="P" * 8) + arms({"row": {"cost": 0.1}}, b="P" * 8)
    text = said(compare(save_run(tmp_path, tried + arms({"row": {"cost": 0.01}}, c="F" * 8))))
    assert (
        text.startswith("a and b beat c") and "b costs least: $0.10 an attempt, against $0.50 for a" in text
    )


def test_one_arm_in_two_runs_is_named_after_the_runs(tmp_path):
    runs = [save_run(tmp_path / name, attempts(marks)) for name, marks in (("old", "PFF"), ("new", "PP"))]
    [found] = compare(*runs, baseline="old").differences
    assert (found.first, found.second, found.episodes, found.wins) == ("new: m", "old: m", 2, 1)


@pytest.mark.parametrize(
    ("tried", "seed", "cause"),
    [
        (attempts("PP", model="n"), 2, "their seeds are 1 and 2. Run the second again with --seed 1"),
        (attempts("PP", model="n", spec=Spec(length=9000)), 1, "differ in length"),
        (attempts("PP", model="n", row={"tokens": 7000}), 1, "not the same prompt"),
        (attempts("EE", model="n"), 1, "No episode was scored for two"),
    ],
)
def test_different_episodes_are_not_paired(tmp_path, tried, seed, cause):
    with pytest.raises(InputError, match=cause):
        compare(save_run(tmp_path / "a", attempts("PF")), save_run(tmp_path / "b", tried, seed))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": "windwo"}, "window"),
        ({"baseline": "m"}, "could be full or window"),
        ({"by": "famly"}, "family"),
        ({"by": "model"}, "always split by model"),
        ({"condition": "zero-distance"}, "full"),
    ],
)
def test_bad_options_say_what_would_do(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        compare(save_run(tmp_path, arms(full="PF", window="PF")), **options)


def test_the_command_prints_json_and_refuses_a_single_arm(tmp_path, capsys):
    one, two = save_run(tmp_path / "one", arms(a="P")), save_run(tmp_path / "two", arms(a="PP", b="PF"))
    assert main(["compare", str(two.path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["format"], found["differences"][0]["estimate"]["value"]) == (1, 0.5)
    assert main(["compare", str(one.path), str(one.path)]) == 2
    assert "only one arm" in capsys.readouterr().err


def test_a_run_of_one_arm_can_be_the_baseline(tmp_path):
    runs = [save_run(tmp_path / run, attempts("PF", model=model)) for run, model in (("x", "a"), ("y", "b"))]
    assert compare(*runs, baseline="y").baseline == "b"
