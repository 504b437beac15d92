import re

import pytest

from rulekeep.report.splits import MOST_LINES
from rulekeep.report.table import print_summary
from rulekeep.tasks.spec import Spec
from support.saved import HOSTILE, JUDGE, TEXT, Attempt, attempts, printed, save_run


@pytest.fixture
def summary(tmp_path):
    def lines(tried, by=(), **plan):
        text = printed(print_summary, save_run(tmp_path, tried, **plan), by=by)
        return [" ".join(line.split()) for line in text.splitlines()]

    return lines


def test_one_pass_and_nine_errors_is_never_a_bare_100_percent(summary):
    lines = summary(attempts("P" + "E" * 9))
    assert lines[0].endswith("1 of 10 scored")
    assert "m + full 1 of 10 100% (21-100) unknown" in lines
    assert "m + full 9 0 0 0 10-100%" in lines


def test_the_strict_score_stands_beside_the_vote(summary):
    assert "m + full 4 of 4 75.0% (30-95) 25.0% (5-70) unknown" in summary(
        attempts("PLLF", spec=TEXT), judge=JUDGE
    )


def test_conditions_are_never_pooled(summary):
    lines = summary(attempts("PP") + attempts("FF", spec=Spec(length=8000, condition="zero-example")))
    assert {"full condition 2 of 2 100% (34-100) unknown", "zero-example 2 of 2 0% (0-66) unknown"} <= {
        *lines
    }


def test_accuracy_is_split_by_family(summary):
    assert {"route 2/2 100% 34-100", "rename 2/2 0% 0-66"} <= {*summary(attempts("PFPF"))}


def test_each_cell_has_its_own_counts_once_the_arms_differ(summary):
    lines = summary(attempts("PFPF") + attempts("PFEF", model="n"))
    assert "route 100% 34-100 2/2 100% 21-100 1/2" in lines


def test_by_crosses_the_dials_that_it_names(summary):
    lines = summary(attempts("PF") + attempts("FF", spec=Spec(length=32_000)), by="Length, family")
    assert "8k, route 1 of 1 100% (21-100) unknown" in lines


def test_a_length_that_fit_shortened_shows_the_true_one(summary):
    lines = summary(attempts("P") + attempts("P", spec=Spec(length=32_000), row={"tokens": 20_000}))
    assert any(line.startswith("32k (true 20k)") for line in lines)


def test_failure_kinds_and_limit_hits_are_counted(summary):
    rows = [{"failure": "stale_rule"}] * 2 + [{"failure": "no_action", "ending": "turn_limit"}]
    lines = summary([Attempt("failed", n, row=row) for n, row in enumerate(rows)])
    assert "m stale rule 2, no action 1 turn limit 1" in lines


def test_the_winning_options_are_counted_for_each_set_and_task(summary):
    revision = Spec(domain="numeric", task="revision", edits=1, length=8000)
    tried = attempts("FF", spec=revision, row={"chosen": {"typed": "old_rule", "balanced": "correct"}})
    tried += attempts("F", spec=TEXT, row={"chosen": {"typed": "random_wrong"}})
    expected = {
        "m, retention typed random wrong 1",
        "m, revision typed old rule 2",
        "m, revision balanced correct 2",
    }
    assert expected <= {*summary(tried)}


def test_arms_on_different_cells_get_a_warning(summary):
    assert "different cells" not in " ".join(summary(attempts("P") + attempts("P", model="n")))
    assert "different cells" in " ".join(summary(attempts("P") + attempts("P", model="n", spec=TEXT)))


def test_a_run_with_no_result_yet_has_a_table(tmp_path):
    run = save_run(tmp_path, attempts("PP"))
    (tmp_path / "results.jsonl").unlink()
    assert re.search(r"m \+ full +0 of 2 +- +-", printed(print_summary, run))


def test_escape_codes_and_markup_stay_text(tmp_path):
    tried = attempts("PE", model=HOSTILE, row={"error": HOSTILE, "dials": {"family": HOSTILE}})
    tried += attempts("FF", model="n", row={"failure": HOSTILE})
    text = printed(print_summary, save_run(tmp_path, tried, name=HOSTILE), width=400)
    assert text.count(r"\x1b]0;title\x07[red]:smile:[/red]\u202e") >= 5
    assert text.replace("\n", "").isprintable()


def test_a_big_grid_stays_short_and_within_80_columns(tmp_path):
    cells = [
        Spec(task="composition", depth=depth, length=length)
        for depth in (5, 10, 20, 40, 60)
        for length in (32_000, 200_000, 1_000_000)
    ]
    models = [f"anthropic/a-model-with-a-long-name-{n}" for n in range(6)]
    run = save_run(tmp_path, [Attempt("passed", spec=cell, model=m) for cell in cells for m in models])
    lines = printed(print_summary, run).splitlines()
    assert max(map(len, lines)) <= 80 and len(lines) <= MOST_LINES + 25
    assert not any("…" in line for line in lines)


def test_tasks_that_ran_at_different_lengths_are_not_said_to_be_pooled(tmp_path):
    cells = [Spec(length=n) for n in (8000, 32_000)] + [Spec(task="revision", edits=1, length=32_000)]
    run = save_run(tmp_path, [attempt for spec in cells for attempt in attempts("PF", spec=spec)])
    table = printed(print_summary, run)
    assert "revision" in table and "pool different settings" not in table
