"""What the report says of evidence out of view, and of the price of a right answer."""

import pytest

import rulekeep
from rulekeep.cli import main
from rulekeep.report.right_answers import right_answer_section
from rulekeep.report.scores import read_scores
from rulekeep.tasks.spec import Spec
from support.saved import attempts, save_run


def test_a_run_says_everywhere_that_the_window_had_lost_the_evidence(tmp_path, capsys):
    out = str(tmp_path / "run")
    cell = "--length 12k --position 0.3 --scaffold full,window:5k --samples 2 --seed 1 --workers 1"
    main(["run", *cell.split(), "--out", out])
    assert "never in view 2" in capsys.readouterr().out
    main(["show", out, "--status", "failed"])
    assert "evidence never in view" in " ".join(capsys.readouterr().out.split())
    views = {(row["scaffold"], row["evidence_view"]) for row in rulekeep.load_results(out)}
    assert views == {("full", "whole"), ("window:5k", "none")}
    assert "Was the evidence in view?" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_a_right_answer_pays_for_the_failures_but_not_for_errors(tmp_path):
    row = {"cost": 0.5, "input_tokens": 900, "output_tokens": 100}
    outcomes = {8000: "PPPP", 16_000: "PFFFE", 32_000: "FFFF"}
    made = [one for n, marks in outcomes.items() for one in attempts(marks, spec=Spec(length=n), row=row)]
    (tokens,), (cost,) = right_answer_section(read_scores(save_run(tmp_path / "run", made))).rows
    assert [(point.x, point.y) for point in tokens.series[0].points] == [(8000, 1000), (16_000, 4000)]
    assert [point.y for point in cost.series[0].points] == pytest.approx([0.5, 2])
