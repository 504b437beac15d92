import json
import re
import sys

import pytest

import rulekeep
from rulekeep.cli import main
from rulekeep.report.scores import read_scores
from support.runs import rows, says, solver
from support.server import Server

QUICK = ["--domain=numeric", "--seed=1", "--workers=1"]


def find(folder, *flags):
    return main(["find-limit", "--out", str(folder), *flags])


def limits(folder):
    return json.loads((folder / "limit.json").read_text())


def test_a_search_stops_at_its_budget_resumes_and_leaves_the_table_unbiased(tmp_path, capsys):
    # The evidence opens the history, so the solver passes exactly what its window holds.
    flags = ["--range=2k:32k", "--position=0", "--distractors=prose", "--scaffold=window:5k", "--precision=3"]
    assert find(tmp_path, *QUICK, *flags, "--max-tokens=40k") == 1
    assert (
        "find-limit --out" in capsys.readouterr().out and limits(tmp_path)["arms"][0]["status"] == "undecided"
    )
    assert find(tmp_path, "--workers=1") == 0
    stored = limits(tmp_path)
    [arm], results = stored["arms"], rows(tmp_path)
    assert stored["format"] == 1 and arm["low"] <= 5000 <= arm["high"] <= 3.01 * arm["low"]
    assert len({row["episode"] for row in results}) == len(results) == arm["scored"]

    chosen = [row["index"] for row in rulekeep.load_results(tmp_path) if row["adaptive"]]
    assert len(set(chosen)) == len(chosen) == len(results) - 16
    assert {row.dials["length"] for row in read_scores(rulekeep.open_run(tmp_path)).rows} == {None, 2000}
    assert main(["report", str(tmp_path)]) == 0 and "16 of 16 scored" in capsys.readouterr().out
    assert rulekeep.run(out=tmp_path, workers=1, report=False).complete
    assert find(tmp_path, "--workers=1") == 0 and len(rows(tmp_path)) == len(results)


def test_a_resume_without_the_budget_that_stopped_it_asks_first(tmp_path, capsys, monkeypatch):
    assert find(tmp_path, *QUICK, "--range=2k:4k", "--max-tokens=3k") == 1
    before = rows(tmp_path)
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True, raising=False)
    monkeypatch.setattr("typer.confirm", lambda question: False)
    assert find(tmp_path, "--workers=1") == 1 and rows(tmp_path) == before
    assert "A budget stopped this search" in capsys.readouterr().out


def test_any_numeric_dial_is_searched_for_each_arm(tmp_path):
    flags = [
        "--dial=edits",
        "--range=1:4",
        "--condition=zero-distance",
        "--model=builtin/solver,builtin/noop",
    ]
    assert find(tmp_path, *QUICK, *flags, "--accuracy=0.5") == 0
    assert [arm["status"] for arm in limits(tmp_path)["arms"]] == [
        "above the range",
        "never reaches the base",
    ]


def test_the_range_ends_where_the_host_overflows(tmp_path, capsys):
    with Server(solver("numeric"), window=4500) as server:
        flags = ["--range=2k:16k", "--model=compat/m", f"--base-url={server.url}", "--accuracy=0.5"]
        assert find(tmp_path, *QUICK, *flags) == 0
    [arm] = limits(tmp_path)["arms"]
    assert arm["status"] == "above the range" and arm["low"] == arm["tested"][1] <= 4500
    assert "could be tested only from 2k" in capsys.readouterr().out


def test_with_no_judge_a_text_answer_counts_by_its_strict_score_as_in_the_table(tmp_path):
    def negated(request, model=solver("numeric")):  # noqa: B008
        return says(f"【Answer】 -{model.reply(request).message.content.split()[-1]}")

    with Server(negated) as server:
        flags = ["--range=2k:4k", "--model=compat/m", f"--base-url={server.url}", "--max-episodes=4"]
        find(tmp_path, *QUICK, *flags)
    assert "passed" in {row["status"] for row in rows(tmp_path)}  # By the vote.
    assert [point["passed"] for point in limits(tmp_path)["arms"][0]["points"]] == [0, 0]


@pytest.mark.slow
def test_a_resume_that_names_other_episodes_or_arms_keeps_the_earlier_limits(tmp_path, capsys):
    flags = ["--range=3k:6k", "--max-episodes=2", "--workers=1"]
    find(tmp_path, *QUICK, *flags)
    [first] = limits(tmp_path)["arms"]
    find(tmp_path, *flags, "--max-episodes=4", "--model=builtin/noop")
    assert limits(tmp_path)["arms"][0] == first and len(rows(tmp_path)) == 6
    find(tmp_path, *flags, "--model=builtin/noop", "--domain=set")
    assert [(arm["model"], arm["episodes"][:3], arm["scored"]) for arm in limits(tmp_path)["arms"]] == [
        ("builtin/solver", "num", 2),
        ("builtin/noop", "num", 4),
        ("builtin/noop", "set", 2),
    ]


def test_what_lies_beyond_a_window_is_named_before_anything_is_paid(tmp_path, capsys):
    flags = ["--range=2k:64k", "--model=openai/gpt-5.5", "--window=16k", "--max-output=1k", "--dry-run"]
    assert find(tmp_path, *QUICK, *flags) == 0
    assert "can be tested only from 2k to 11k" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "as in --range 8k:1M"),
        (["--range=32k:8k"], "from a lower value to a higher"),
        (["--range=8k:lots"], "--range"),
        (["--dial=theme", "--range=1:2"], "numeric dial"),
        (["--dial=depth", "--range=1:900"], "goes from 1 to 200"),
        (["--dial=depth", "--range=1:9", "--task=retention"], "depth changes none"),
        (["--range=10:100"], "No value in the range can be built.*needs"),
        (["--range=8k:1M", "--length=8k"], "Leave out --length"),
        (["--range=8k:1M", "--trials=2"], "each is a new draw"),
        (["--range=8k:1M", "--threshold=85"], "from 0.05 to 0.95"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, capsys, flags, message):
    assert find(tmp_path / "out", *QUICK, *flags) == 2
    assert re.search(message, capsys.readouterr().err) and not (tmp_path / "out").exists()
