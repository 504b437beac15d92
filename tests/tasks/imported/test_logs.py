"""Reading agents' logs, and what their calls did to files."""

import json

import pytest

from rulekeep.cli import main
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.imported import logs
from rulekeep.tasks.imported.logs import Logs, read_logs
from rulekeep.tasks.imported.sessions import record_logs
from rulekeep.tasks.imported.sources import read_source
from rulekeep.tasks.imported.turns import LoggedCall, Turn
from support import logs as sample

CHAT = sample.chat()
SAVED = {
    "chat": json.dumps(CHAT, indent=2).encode(),
    "request": json.dumps({"model": "m", "messages": CHAT}).encode(),
    "lines": sample.lines(CHAT).encode(),
    "bom and crlf": sample.lines(CHAT).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "utf-16": sample.lines(CHAT).encode("utf-16"),
    "torn within a character": (sample.lines(CHAT) + '{"role": "user", "content": "é').encode()[:-1],
    "each request": sample.lines({"messages": CHAT[:end]} for end in range(1, len(CHAT) + 1, 2)).encode(),
    "responses": json.dumps({"input": sample.responses()}).encode(),
    "wrapped responses": sample.lines(
        {"type": "item", "payload": one} for one in sample.responses()
    ).encode(),
    "anthropic": json.dumps({"system": "Be brief.", "messages": sample.anthropic()}).encode(),
    "wrapped anthropic": sample.lines(
        {"type": one["role"], "message": one} for one in sample.anthropic()
    ).encode(),
    "atif": json.dumps(sample.atif()).encode(),
    "atif retyped": json.dumps(sample.atif())
    .replace('"agent"', '" Agent"')
    .replace("\\u00e9", "e\u0301")
    .encode(),
    "atif lines": sample.lines(sample.atif()["steps"]).encode(),
    "swe-agent": json.dumps(sample.swe_agent()).encode(),
    "swe-agent actions": json.dumps(sample.swe_agent(function_calling=False)).encode(),
}


def done(recording):
    return [" ".join(operation[:3]).strip() for step in recording.steps for operation in step.operations]


@pytest.mark.parametrize("name", SAVED)
def test_every_format_and_spelling_is_the_same_log(tmp_path, name):
    (tmp_path / "one").write_bytes(SAVED[name])
    (tmp_path / "plain").write_bytes(SAVED["chat"])
    read = read_logs(tmp_path / "one")
    assert read.digest() == read_logs(tmp_path / "plain").digest()
    assert ["line 16, is cut short" in remark for remark in read.remarks] == [True] * name.startswith("torn")
    assert done(read_source(tmp_path / "one")) == [
        *("write notes/draft.md", "write notes/plan.md", "write café.txt"),
        *("move notes/draft.md notes/final.md", "move notes/plan.md old/plan.md"),
        *(
            "copy notes/final.md a copy.md",
            "move café.txt old/menu.txt",
            "move notes/final.md notes/report.md",
        ),
    ]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "holds no messages"),
        (b'{"name": "a package"}', "holds no messages"),
        (SAVED["chat"][:-40], "cut short.*line"),
        (SAVED["lines"].replace(b'"tool"', b'"tool', 1), "not JSON.*line 3"),
        (sample.lines(sample.anthropic()).encode("cp1252"), "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"role": "assistant", "tool_calls": [1]}', "unknown shape"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, saved, cause):
    (tmp_path / "log.json").write_bytes(saved)
    with pytest.raises(InputError, match=cause):
        read_logs(tmp_path / "log.json")


def test_an_accent_after_a_line_break_is_no_fault(tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(sample.chat([("echo '\n\u0303' > a.txt", "")])))
    assert done(read_source(tmp_path / "log.json")) == ["write a.txt"]


def test_a_home_that_does_not_exist_is_named(tmp_path, capsys):
    assert main(["import", "~nobody-here/logs", "--out", str(tmp_path / "out.jsonl")]) == 2
    assert "There is no ~nobody-here/logs" in capsys.readouterr().err


def test_a_folder_gives_each_log_its_own_files_within_a_limit(tmp_path, monkeypatch):
    for name in ("a.json", "deep/b.TRAJ", ".hidden/c.json", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(SAVED["chat"])
    assert {path.split("/")[0] for path in read_source(tmp_path).files.paths} == {"log1", "log2"}
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", len(SAVED["chat"]))
    with pytest.raises(InputError, match="over the limit"):
        read_logs(tmp_path)


def bash(command, result="", **more):
    return LoggedCall("bash", {"command": command}, result=result, **more)


PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: c.py\n@@\n*** Add File: n.py\n+x\n*** End Patch"
MOVE = {"source": "a.py", "destination": "error.py"}


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([bash("mv a.py b.py")], ["delete b.py", "move a.py b.py"]),
        ([bash("mv -f a.py b.py d")], ["move a.py d/a.py", "move b.py d/b.py"]),
        ([bash("cd d && mv x.py ..")], ["move d/x.py x.py"]),
        ([bash("mv d e"), bash("rm -r d")], ["delete d/x.py"]),
        ([bash("mv old.py new.py")], ["write old.py", "move old.py new.py"]),
        ([bash("cat > n.py <<'EOF'\nrm a.py\nEOF\nmv n.py m.py")], ["write n.py", "move n.py m.py"]),
        ([bash("rm a.py && pytest", "1 passed\nExit code: 0")], ["delete a.py"]),
        ([bash("cd d", "(Current directory: /workspace/d)"), bash("rm x.py")], ["delete d/x.py"]),
        (
            [LoggedCall("shell", {"command": ["bash", "-lc", "rm x.py"], "workdir": "d"}, result="")],
            ["delete d/x.py"],
        ),
        ([LoggedCall("mcp__fs__move_file", MOVE, result="Moved a.py to error.py")], ["move a.py error.py"]),
        ([LoggedCall("apply_patch", {"input": PATCH}, result="Success.")], ["move a.py c.py", "write n.py"]),
        ([LoggedCall("move_file", MOVE, result="Error: it is locked")], []),
        ([bash("mv a.py b.py \\\n  d")], ["move a.py d/a.py", "move b.py d/b.py"]),
        ([bash("rm a.py && git add . && rm b.py")], ["delete a.py"]),
        ([bash("git add . && rm b.py", "Exit code: 0")], ["delete b.py"]),
        ([bash("rm d/x.py && rmdir d"), bash("mv a.py d")], ["delete d/x.py"]),
        ([bash("mkdir -p e/f && rm -r e"), bash("mv a.py e/f")], []),
        ([bash("cd d"), bash("rm a.py")], []),
        ([bash("rm a.py", None)], []),
        ([bash("rm a.py", failed=True)], []),
        ([bash("rm a.py; true", "rm: it is busy\nExit code: 0")], []),
        ([bash("rm a.py && ls", "Exit code: 1")], []),
        *(
            ([bash(command)], [])
            for command in (
                *("mv *.py d/", "mv $A c.py", "mv -n a.py b.py", "mv a.py unknown", "true || rm a.py"),
                *("git rm --cached a.py", "if false\nthen\nrm a.py\nfi", "ls | xargs rm", "mv a.py 'c.py"),
                *("echo rm a.py && rm $(ls)", "mv a.py a.py", "mv a.py b.py/c.py", "rm a.py 2>/dev/null"),
                *("test -f c.py && mv a.py c.py", "cp --parents d/x.py e/", "mkdir e && cp -r d/. e"),
            )
        ),
    ],
)
def test_only_what_is_certain_is_replayed(calls, expected):
    start = bash("touch a.py b.py d/x.py", "(Current directory: /workspace)")
    recording = record_logs(Logs([[Turn("assistant", "", [start, *calls])]], []), "log")
    assert done(recording)[3:] == expected
    assert expected or "certainty" in str(recording.remarks)
