"""Reading git repositories."""

import os
import shutil
from random import Random

import pytest

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.imported import git as reader
from rulekeep.tasks.imported import recording as recordings
from rulekeep.tasks.imported.recording import Files
from rulekeep.tasks.imported.sources import read_source
from support.repositories import commit, git, listed, repository, text

A, B, C = (text(name, 30) for name in "abc")
MOVING = [{"a": A, "d/b": B}, {"d/a": A, "d/b": B}, {"d/a": A, "d/e/b": B + "more\n"}]


def last_step(recording):
    return [" ".join(operation[:3]).strip() for operation in recording.steps[-1].operations]


@pytest.mark.parametrize(
    ("before", "after", "done"),
    [
        ({"a": A}, {"b": A + "an edit\n"}, ["move a b"]),
        ({"a": A}, {"a": A, "b": A}, ["copy a b"]),
        ({"a": A}, {"b": A + "edit\n", "c": A}, ["move a c", "copy c b"]),
        ({"a": "1", "b": "2"}, {"a": "2", "b": "1"}, ["move b b.tmp", "move a b", "move b.tmp a"]),
        ({"a": A, "b": B}, {"a": B + "x\n", "b": A + "y\n"}, ["move b b.tmp", "move a b", "move b.tmp a"]),
        ({"a": "1", "b": "2"}, {"b": "1", "c": "2"}, ["move b c", "move a b"]),
        ({"a": A, "b": B}, {"b": A}, ["delete b", "move a b"]),
        ({"a": A, "b": B}, {"a": A, "b": A}, []),
        ({"a": A}, {"a": B}, []),
        ({"a": A}, {"a/b": A}, ["move a a.tmp", "move a.tmp a/b"]),
        ({"a/b": A}, {"a": A}, ["move a/b a.tmp", "move a.tmp a"]),
        ({"Read": A}, {"read": A, "READ": B}, ["move Read read", "write READ"]),
        ({"a": A}, {"a": ("120000", "b")}, ["delete a"]),
        ({"a": ("120000", "b")}, {"a": A}, ["write a"]),
        ({"a": ""}, {"a": "", "b": ""}, ["write b"]),
    ],
)
def test_a_commit_becomes_operations_that_can_be_done_in_order(tmp_path, before, after, done):
    folder = repository(tmp_path / "r", [before, after])
    recording = read_source(folder)
    assert last_step(recording) == done
    assert recording.files.paths == listed(folder)


def test_any_reshuffle_ends_in_the_tree_that_git_lists(tmp_path):
    rng, names, trees = Random(1), ["a", "b", "c", "a/a", "a/b", "b/a", "a/a/a", "a.tmp", "c/b/a"], []
    texts = [text(number, rng.choice([1, 30])) for number in range(7)]
    for _ in range(300):
        tree = {}
        for name in rng.sample(names, 7):
            if not any(f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/") for other in tree):
                tree[name] = rng.choice(texts) + rng.choice(["", "", "edit\n"])
        trees.append(tree)
    files = Files()
    for step in read_source(repository(tmp_path / "r", trees)).steps:
        for operation in step.operations:
            new = operation.source if operation.verb == "write" else operation.target
            assert not new or files.is_free(new)
            assert operation.verb == "write" or operation.source in files.paths
            files.do(operation)
        assert files.paths == trees[int(step.note.split()[-1]) - 1].keys()


def test_a_merge_is_one_step(tmp_path):
    history = [
        commit({"a": A, "b": B}, 1),
        commit({"x": A, "b": B}, 2, "side", start=1),
        commit({"y": A, "b": B}, 3, "side"),
        commit({"a": A, "c": B}, 4),
        commit({"y": A, "c": B}, 5, merge=3),
    ]
    recording = read_source(repository(tmp_path / "r", history))
    assert last_step(recording) == ["move a y"] and recording.counts["move"] == 2
    assert any(remark.startswith("Merges") for remark in recording.remarks)


def test_what_a_workspace_cannot_hold_is_respelt_or_left_out_and_counted(tmp_path):
    names = ["caf\udce9", "two\nlines", "a*", "a%2A", ":100644 x", "文 件, é.txt", "n" * 240]
    tree = {name: text(n) for n, name in enumerate(names)} | {"l": ("120000", "a"), "m": ("160000", "1" * 40)}
    recording = read_source(repository(tmp_path / "r", [tree]))
    assert recording.files.paths == {"caf%E9", "two%0Alines", "a%2A", "a%2A~", ":100644 x", "文 件, é.txt"}
    assert recording.remarks == {
        "Names in which an odd byte or character is spelt %XX": 3,
        "Symbolic links left out": 1,
        "Submodules left out": 1,
        "Files left out, as their paths are too long": 1,
    }


def test_bare_shallow_and_partial_clones_a_worktree_and_a_subfolder(tmp_path):
    folder = repository(tmp_path / "r", MOVING)
    whole = read_source(folder)
    git(folder, "config", "uploadpack.allowFilter", "true")
    for name, options in {"bare": [], "shallow": ["--depth=2"], "partial": ["--filter=blob:none"]}.items():
        git(tmp_path, "clone", "--bare", *options, folder.as_uri(), name)
    git(folder, "worktree", "add", "--detach", tmp_path / "tree")
    sha256 = repository(tmp_path / "sha", MOVING, "--object-format=sha256")
    assert {read_source(tmp_path / name).digest() for name in ("bare", "tree", sha256)} == {whole.digest()}

    shallow = read_source(tmp_path / "shallow")
    assert shallow.digest() == read_source(folder, last=1).digest() and "shallow" in str(shallow.remarks)
    assert (shallow.counts["move"], shallow.files.paths) == (1, listed(folder))

    stored = sorted((tmp_path / "partial").rglob("*"))
    partial = read_source(tmp_path / "partial")
    assert last_step(partial) == ["delete d/b", "write d/e/b"] and partial.counts["move"] == 1
    with pytest.raises(InputError, match="lacks the contents"):
        read_source(tmp_path / "partial", contents=True)
    assert sorted((tmp_path / "partial").rglob("*")) == stored

    inner = read_source(tmp_path / "tree" / "d")
    assert inner.files.paths == {"a", "e/b"} and last_step(inner) == ["move b e/b"]


def test_no_config_runs_anything_or_changes_the_result_and_nothing_is_written(tmp_path, monkeypatch):
    folder = repository(tmp_path / "r", [tree | {".gitattributes": "* diff=x filter=x\n"} for tree in MOVING])
    git(folder, "reset", "--hard")
    plain, program = read_source(folder, contents=True).digest(), tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    programs = "core.fsmonitor core.pager pager.log diff.external diff.x.textconv diff.x.command gpg.program"
    settings = dict.fromkeys([*programs.split(), "filter.x.smudge"], program)
    settings |= {"log.showSignature": "true", "diff.renames": "false", "log.showRoot": "false"}
    settings |= {"diff.orderFile": "absent", "i18n.logOutputEncoding": "UTF-16", "log.diffMerges": "cc"}
    git(folder, "replace", "--graft", "HEAD")
    for name, value in settings.items():
        git(folder, "config", name, value)
    shutil.copy(folder / ".git/config", tmp_path / ".gitconfig")
    for name, value in {"HOME": tmp_path, "GIT_EXTERNAL_DIFF": program, "GIT_DIR": tmp_path}.items():
        monkeypatch.setenv(name, str(value))

    def state():
        return {path: os.stat(path).st_mtime_ns for path in tmp_path.rglob("*")}

    before = state()
    assert read_source(folder, contents=True).digest() == plain
    assert state() == before
    git(folder, "show", "--textconv", "HEAD:d/a")
    assert (tmp_path / "ran").exists(), "the settings would have run the program"


def test_bad_sources_are_refused_with_the_cause(tmp_path, monkeypatch):
    folder = repository(tmp_path / "r", MOVING)
    (tmp_path / "plain").mkdir()
    causes = {"absent": "There is no", "plain": "not a git repository.*holds no logs", "empty": "no commits"}
    repository(tmp_path / "empty", [])
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_source(tmp_path / name)
    monkeypatch.setattr(reader, "MAX_COMMITS", 2)
    with pytest.raises(InputError, match=r"over 2 commits.*--last"):
        read_source(folder)
    assert read_source(folder, last=2).counts["move"] == 2
    monkeypatch.setattr(recordings, "MAX_ENTRIES", 3)
    with pytest.raises(InputError, match="over 3 files and folders"):
        read_source(folder)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="Install git"):
        read_source(folder)
