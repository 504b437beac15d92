"""The files themselves. benchmarks/harbor_tasks.py has the real Harbor run them."""

import json
import subprocess
import sys
import tarfile
import tomllib

import pytest

import rulekeep
from rulekeep.adapters.exports import harbor, verifier
from rulekeep.adapters.exports.atif import trajectory
from rulekeep.cli import main
from support.episodes import episode
from support.saved import TEXT, attempts, save_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    arms = {"model": "builtin/solver,builtin/noop", "scaffold": "full,window"}
    out = tmp_path_factory.mktemp("run") / "run"
    return rulekeep.run(
        condition="zero-distance", samples=1, seed=1, **arms, workers=1, out=out, report=False
    )


@pytest.mark.parametrize("settings", [{}, {"task": "trace"}, {"domain": "set"}])
def test_the_verifier_needs_no_package_and_passes_the_oracle_alone(settings, tmp_path):
    built, workspace, reward = episode(**settings), tmp_path / "workspace", tmp_path / "reward"
    harbor.write_harbor([built], tmp_path / "tasks", "image", graded=False, seeded=True)
    (task,) = (tmp_path / "tasks").iterdir()
    with tarfile.open(task / "environment/workspace.tar") as archive:
        archive.extractall(workspace, filter="data")

    def score():
        command = [sys.executable, "-SEB", "-m", verifier.__name__, "key.json", workspace, reward]
        subprocess.run(command, cwd=task / "tests", check=True)
        return float(reward.read_text())

    assert score() == 0
    oracle = (task / "solution/solve.sh").read_text().replace("cd /workspace\n", "")
    subprocess.run(["sh", "-c", oracle], cwd=workspace, check=True)
    assert score() == 1
    assert tomllib.loads((task / "task.toml").read_text())["metadata"]["episode"] == built.id
    for seen in (task / "instruction.md", task / "trajectory.json", *(task / "environment").iterdir()):
        assert built.id not in f"{seen} {seen.read_bytes()}"


def test_sft_holds_the_passing_chats_and_names_what_it_cannot_hold(run, tmp_path, capsys):
    out = tmp_path / "a.jsonl"
    assert main(["export", str(run.path), "--format", "sft", "--out", str(out)]) == 0
    (chat,) = map(json.loads, out.read_text().splitlines())
    given = len(run.episode(run.results()[0].episode).problem.messages)
    weights = [
        {m["weight"] for m in part if m["role"] == "assistant"}
        for part in (chat["messages"][:given], chat["messages"][given:])
    ]
    assert weights == [{0}, {1}] and chat["tools"]
    said = capsys.readouterr().out
    assert "as recent messages" in said and "(builtin/solver, window" in said


def test_with_no_judge_exports_go_by_the_strict_score_as_the_table_does(tmp_path):
    source = str(save_run(tmp_path / "run", attempts("UL", spec=TEXT)).path)
    for kind in ("sft", "atif"):
        assert main(["export", source, "--format", kind, "--out", str(tmp_path / kind)]) == 0
    assert json.loads((tmp_path / "sft").read_text())["messages"][-1]["content"] == "5"
    documents = [json.loads(path.read_text()) for path in sorted((tmp_path / "atif").iterdir())]
    assert [one["extra"]["status"] for one in documents] == ["passed", "failed"]


def test_the_verifier_follows_no_link_out_of_the_workspace(tmp_path):
    key, workspace, reward = tmp_path / "key.json", tmp_path / "workspace", tmp_path / "reward"
    key.write_text(json.dumps({"answers": ["5"], "answer_kind": "number", "foils": []}))
    (tmp_path / "secret").write_text("5")
    workspace.mkdir()
    (workspace / verifier.ANSWER).symlink_to(tmp_path / "secret")
    verifier.main(key, workspace, reward)
    assert float(reward.read_text()) == 0


def test_atif_holds_every_attempt_with_the_history_as_copied_context(run, tmp_path):
    assert main(["export", str(run.path), "--format", "ATIF", "--out", str(tmp_path)]) == 0
    documents = [json.loads(path.read_text()) for path in tmp_path.iterdir()]
    assert sorted(one["extra"]["status"] for one in documents) == ["failed", "failed", "passed", "passed"]
    for steps in (one["steps"] for one in documents):
        assert [step["source"] for step in steps if step.get("is_copied_context")][-1] == "user"
        assert "is_copied_context" not in steps[-1]
        for step in (step for step in steps if "tool_calls" in step):
            answered = [result["source_call_id"] for result in step["observation"]["results"]]
            assert answered == [call["tool_call_id"] for call in step["tool_calls"]]


def test_atif_keeps_arguments_that_are_not_json():
    message = rulekeep.Message("assistant", tool_calls=(rulekeep.ToolCall("1", "move_file", "{oops"),))
    (call,) = trajectory([((), [message])], ())["steps"][0]["tool_calls"]
    assert (call["arguments"], call["extra"]) == ({}, {"malformed_arguments": "{oops"})


@pytest.mark.parametrize("kind", ["harbor", "atif", "sft"])
def test_other_work_is_kept(run, tmp_path, kind, capsys):
    (tmp_path / "mine").write_text("mine")
    for out in (tmp_path, tmp_path / "mine"):
        assert main(["export", str(run.path), "--format", kind, "--out", str(out)]) == 2
        assert "so it is kept" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_export_that_fails_leaves_nothing(tmp_path):
    def interrupted():
        yield episode()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        harbor.write_harbor(interrupted(), tmp_path / "tasks", "image", False, True)
    scored = episode(domain="numeric", form="completion")
    with pytest.raises(rulekeep.InputError, match=f"{scored.id}: it scores fixed options"):
        harbor.write_harbor([scored], tmp_path, "image", False, True)
    assert not [*tmp_path.iterdir()]
