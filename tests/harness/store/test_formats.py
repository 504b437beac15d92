"""Files that the first release wrote. They are never made again: a new format gets a folder of its own."""

import shutil
from pathlib import Path

import pytest

import rulekeep
from rulekeep.budget.ledger import spent_in
from rulekeep.cli import main
from rulekeep.config.suite import read_suite

STORED = Path(__file__).parents[2] / "fixtures" / "format-1"


@pytest.fixture
def run(tmp_path):
    return rulekeep.open_run(shutil.copytree(STORED / "run", tmp_path / "run"))


def test_the_suite_reads():
    suite = read_suite(STORED / "suite.toml")
    assert [model.label for model in suite.models] == ["solver", "builtin/noop"]
    assert [(grid["domain"], grid.get("edits", [])) for grid in suite.grid] == [
        (["fs"], []),
        (["numeric"], [1]),
    ]


def test_the_episode_file_replays_and_holds_the_episodes_of_the_run(run):
    files, text = rulekeep.replay(STORED / "episodes.jsonl")
    assert files.calls and (files.mismatch, text.calls) == (None, None)
    episodes = list(rulekeep.read_episodes(STORED / "episodes.jsonl"))
    assert [run.episode(episode.id) for episode in episodes] == episodes


def test_the_run_keeps_its_verdicts_and_its_spend(run):
    assert sorted((r.model, r.status) for r in run.results()) == [
        *[("builtin/noop", "failed")] * 2,
        *[("solver", "passed")] * 2,
    ]
    assert spent_in(run.path).tokens == sum(r.input_tokens + r.output_tokens for r in run.results())
    assert main(["replay", str(run.path)]) == 0
    assert rulekeep.rescore(run.path).statuses == {("passed", "passed"): 2, ("failed", "failed"): 2}
    assert "solver" in rulekeep.write_report(run).read_text(encoding="utf-8")


def test_a_new_model_can_be_put_on_its_episodes(run, tmp_path):
    again = rulekeep.run(episodes=run.path, model="builtin/noop", out=tmp_path / "again", report=False)
    assert again.complete and {r.episode for r in again.results()} == {r.episode for r in run.results()}
