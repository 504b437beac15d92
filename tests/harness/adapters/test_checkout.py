"""`checkout`, then work on a real disk, then `verify`."""

import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import rulekeep
from rulekeep.adapters import checkout
from rulekeep.adapters.record import choose
from rulekeep.adapters.verify import MAX_ANSWER_BYTES, verify
from rulekeep.agents.model import Request
from rulekeep.cli import main
from rulekeep.sandbox.disk import RealDisk
from rulekeep.sandbox.filetools import run_tool
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.workspace import Workspace
from rulekeep.store.export import export
from rulekeep.tasks.messages import Message, from_chat, parse_transcript
from rulekeep.tasks.problem import ANSWER_MARKER
from support.runs import fallible, run_tiny, solver
from support.server import Server

GRID = {"condition": "zero-distance", "seed": 6180339887498948, "workers": 1}


def check_out(tmp_path, **settings):
    checkout.check_out(choose(None, GRID | {"samples": 1} | settings), tmp_path / "work", tmp_path / "run")
    return sorted((tmp_path / "work").iterdir())


def work_in(folder, reply):
    """An agent that knows nothing but what lies in the folder."""
    messages = parse_transcript((folder / "prompt.txt").read_text(encoding="utf-8"))
    if not (folder / "workspace").exists():
        (folder / "answer.txt").write_text(reply(Request(messages)).message.content, encoding="utf-8")
        return
    workspace = Workspace(RealDisk(str(folder / "workspace")))
    while (message := reply(Request(messages, FILE_TOOLS)).message).tool_calls:
        messages.append(message)
        for call in message.tool_calls:
            output, is_error = run_tool(workspace, call.name, json.loads(call.arguments))
            messages.append(Message("tool", output, (), call.id, is_error))


def only_result(tmp_path):
    [result] = verify(tmp_path / "work", tmp_path / "run").results.values()
    return result


@pytest.mark.parametrize("domain", ["fs", "string"])
def test_a_checkout_gets_the_verdicts_of_a_run(tmp_path, monkeypatch, domain):
    monkeypatch.chdir(tmp_path)
    flags = [f"--{name}={value}" for name, value in GRID.items()]
    assert main(["checkout", "--domain", domain, "--samples=14", "--to=work", *flags]) == 0
    reply = fallible(domain)
    for folder in Path("work").iterdir():
        work_in(folder, reply)
    assert main(["verify", "work", "--agent", "my agent"]) == 0
    [out] = Path("runs").iterdir()
    model = type("Same", (), {"reply": staticmethod(reply)})
    runs = rulekeep.open_run(out), run_tiny("ran", model, **GRID, domain=domain, samples=14)
    theirs, ours = (
        {r.episode: (r.status, r.credit, r.strict, r.length) for r in run.results()} for run in runs
    )
    assert theirs == ours
    assert {status for status, *_ in ours.values()} == {"passed", "failed"}
    assert runs[0].manifest.arms == [("my agent", "checkout")]
    for command in (["compare", str(out), "ran"], ["show", str(out)], ["replay", str(out)]):
        assert main(command) == 0


def test_nothing_in_a_checkout_leads_to_the_key(tmp_path):
    [folder] = check_out(tmp_path)
    index = json.loads((tmp_path / "run/checkout.json").read_text())
    episode = rulekeep.open_run(tmp_path / "run").episode(index["handouts"][folder.name]["episode"])
    paths = sorted((tmp_path / "work").rglob("*"))
    text = "\n".join(f"{p.relative_to(tmp_path)} {p.read_text() if p.is_file() else ''}" for p in paths)
    moved = episode.key.goal_tree.keys() - episode.problem.tree.keys()
    hidden = [GRID["seed"], episode.id[-12:], episode.pair, episode.key.evidence[0].rule, tmp_path, *moved]
    assert [one for one in hidden if str(one) in text] == []
    assert (
        tuple(map(from_chat, json.loads((folder / "messages.json").read_text()))) == episode.problem.messages
    )
    assert check_out(tmp_path / "again")[0].name != folder.name


@pytest.mark.parametrize(
    ("to", "out", "message"),
    [
        ("full", "run", "not empty"),
        ("work", "full", "not empty"),
        ("full/mine.txt", "run", "not a folder"),
        ("work", "work/run", "holds the keys"),
        ("work", "WORK/run", "holds the keys"),
        ("run/work", "run", "holds the keys"),
    ],
)
def test_a_wrong_place_is_refused_and_left_alone(tmp_path, to, out, message):
    (tmp_path / "full").mkdir()
    (tmp_path / "full/mine.txt").write_text("mine")
    with pytest.raises(rulekeep.InputError, match=message):
        checkout.check_out(choose(None, GRID | {"samples": 1}), tmp_path / to, tmp_path / out)
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "full", tmp_path / "full/mine.txt"]


@pytest.mark.parametrize(
    ("start", "goal"),
    [
        ({"b/a.txt": b"1", "b/A.txt": b"2"}, {}),
        ({"b/caf\u00e9": b"1", "b/cafe\u0301": b"2"}, {}),
        ({"b/x": b"1"}, {"b/a.txt": b"1", "b/A.TXT": b"2"}),
        ({"b/Old/x": b"1"}, {"b/old/x": b"1"}),
    ],
)
def test_what_a_case_blind_disk_cannot_hold_is_refused_and_nothing_is_left(
    tmp_path, monkeypatch, start, goal
):
    prepared = checkout.prepared

    def second_clashes(*arguments):
        first, (job, episode) = prepared(*arguments)
        key = episode.key.model_copy(update={"goal_tree": Tree(goal).listing()})
        return [first, (job, replace(episode, key=key, problem=replace(episode.problem, tree=Tree(start))))]

    monkeypatch.setattr(checkout, "prepared", second_clashes)
    (tmp_path / "work").mkdir()
    with pytest.raises(rulekeep.InputError, match="case-blind"):
        check_out(tmp_path, samples=2)
    assert list(tmp_path.rglob("*")) == [tmp_path / "work"]


def test_odd_things_in_a_solved_workspace(tmp_path):
    [folder] = check_out(tmp_path)
    workspace = folder / "workspace"
    work_in(folder, solver().reply)
    for place in (folder.parent, workspace, *(p for p in workspace.rglob("*") if p.is_dir())):
        (place / ".DS_Store").write_bytes(b"\0\1")
    (folder / "notes.py").write_text("beside the workspace")
    (folder / "prompt.txt").unlink()
    assert only_result(tmp_path).status == "passed"

    os.mkfifo(workspace / "pipe")
    (workspace / "loop").symlink_to(workspace)
    (workspace / "new\nline\x1b").write_text("1")
    assert only_result(tmp_path).damage.extra == ["loop", "new\nline\x1b", "pipe"]
    for name in ("pipe", "loop", "new\nline\x1b"):
        (workspace / name).unlink()

    for linked in (next(p for p in workspace.rglob("*.*") if p.name != ".DS_Store"), workspace, folder):
        linked.rename(tmp_path / "elsewhere")
        linked.symlink_to(tmp_path / "elsewhere")
        assert only_result(tmp_path).status == "failed"
        linked.unlink()
        (tmp_path / "elsewhere").rename(linked)
    assert only_result(tmp_path).status == "passed"
    shutil.rmtree(workspace)
    assert only_result(tmp_path).ending == "broke_sandbox"


def test_an_answer_file_in_any_encoding_and_odd_things_in_its_place(tmp_path):
    [folder] = check_out(tmp_path, domain="numeric")
    answer = folder / "answer.txt"
    assert only_result(tmp_path).failure == "no_action"
    work_in(folder, solver("numeric").reply)
    text = answer.read_text(encoding="utf-8")
    for encoding in ("utf-8-sig", "utf-16"):
        answer.write_bytes(f"Let me see.\r\n{text}\r\n".encode(encoding))
        assert only_result(tmp_path).status == "passed"
    answer.rename(tmp_path / "right.txt")
    for put in (
        lambda: answer.symlink_to(tmp_path / "right.txt"),
        lambda: os.mkfifo(answer),
        lambda: answer.write_text(" " * MAX_ANSWER_BYTES + text, encoding="utf-8"),
    ):
        put()
        result = only_result(tmp_path)
        assert result.status == "failed" and "answer.txt" in result.error
        answer.unlink()


def test_copies_are_arms_and_a_missing_folder_is_not_scored(tmp_path, capsys):
    first, second = check_out(tmp_path, samples=2)
    run, copy = tmp_path / "run", shutil.copytree(tmp_path / "work", tmp_path / "copy")
    work_in(first, solver().reply)
    assert list(verify(first, run, "a").results) == [first.name]
    assert [result.model for result in verify(run).results.values()] == ["a", "a"]
    shutil.rmtree(copy / second.name)
    assert main(["verify", str(copy), "--run", str(run), "--agent", "b"]) == 1
    assert "3 of 4 scored" in capsys.readouterr().out
    results = rulekeep.open_run(run).results()
    assert [(r.model, r.status) for r in results] == [("a", "passed"), ("a", "failed"), ("b", "failed")]
    with pytest.raises(rulekeep.InputError, match="Add --agent"):
        verify(copy, run)


def test_another_checkouts_keys_judge_nothing(tmp_path):
    check_out(tmp_path)
    check_out(tmp_path / "other")
    with pytest.raises(rulekeep.InputError, match="holds no episode of the run"):
        verify(tmp_path / "work", tmp_path / "other/run")
    with pytest.raises(rulekeep.InputError, match="Add --run"):
        verify(tmp_path / "work")


def test_another_copy_is_not_taken_for_the_only_agents_work(tmp_path):
    [folder] = check_out(tmp_path)
    run, hers = tmp_path / "run", shutil.copytree(tmp_path / "work", tmp_path / "hers")
    work_in(hers / folder.name, solver().reply)
    verify(hers, run, "alice")
    for other in (tmp_path / "work", folder):
        with pytest.raises(rulekeep.InputError, match="Add --agent"):
            verify(other, run)
    verify(hers / folder.name, run)
    assert [(row.model, row.status) for row in rulekeep.open_run(run).rows()] == [("alice", "passed")]
    export(run, tmp_path / "run.zip")
    with zipfile.ZipFile(tmp_path / "run.zip") as bundle:
        assert not any(bytes(tmp_path) in bundle.read(name) for name in bundle.namelist())


def test_a_judges_vote_stands_until_the_answer_changes(tmp_path):
    [folder] = check_out(tmp_path, domain="numeric")
    work_in(folder, solver("numeric").reply)
    answer = folder / "answer.txt"
    answer.write_text(answer.read_text().replace(ANSWER_MARKER, "It is"))
    assert only_result(tmp_path).status == "unjudged"
    with Server(lambda request: "VERDICT: correct") as server:
        rulekeep.rescore(tmp_path / "run", server.settings())
    assert only_result(tmp_path).status == "passed"
    assert [row.status for row in rulekeep.open_run(tmp_path / "run").rows()] == ["unjudged", "passed"]
    answer.write_text("")
    assert only_result(tmp_path).status == "failed"


def test_given_the_run_each_agent_is_judged_in_its_own_copy(tmp_path):
    [folder] = check_out(tmp_path, domain="numeric")
    for agent in "ab":
        work_in(shutil.copytree(tmp_path / "work", tmp_path / agent) / folder.name, solver("numeric").reply)
        verify(tmp_path / agent, tmp_path / "run", agent)
    assert verify(tmp_path / "run", agent="b").results[folder.name].status == "passed"


def test_a_repeat_of_an_outside_agents_bundle_has_its_trials(tmp_path):
    check_out(tmp_path, domain="numeric", trials=3)
    export(verify(tmp_path / "run").run.path, tmp_path / "bundle.zip")
    assert rulekeep.plan(tmp_path / "bundle.zip", workers=1).left.total() == 3
