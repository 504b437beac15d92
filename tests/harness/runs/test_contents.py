"""Results that were made on different contents under one id are never paired or pooled."""

import json
import shutil
from pathlib import Path

import pytest

import rulekeep
from rulekeep import InputError
from support.runs import rows, run_tiny

DRIFTED = Path(__file__).parents[2] / "fixtures" / "format-1" / "run"
"""Its numeric episode stores the answer 695, and generator 1 as released builds one whose answer is 591."""


def alter(folder, episode):
    file = folder / "episodes" / f"{episode}.json"
    line = json.loads(file.read_text())
    file.write_text(json.dumps(line | {"key": line["key"] | {"answer": "123456"}}))


def test_each_result_records_the_digest_of_its_episode(tmp_path):
    run = run_tiny(tmp_path, samples=2)
    assert [row["digest"] for row in rows(tmp_path)] == [run.episode(r.episode).digest for r in run.results()]
    assert len({row["digest"] for row in rows(tmp_path)}) == 2


@pytest.mark.parametrize("recorded", [True, False], ids=["format 2", "format 1"])
def test_other_contents_are_neither_joined_nor_paired(tmp_path, recorded):
    old, new = tmp_path / "old", tmp_path / "new"
    run_tiny(old, samples=1)
    run_tiny(new, "builtin/noop", samples=1)
    assert rulekeep.compare(old, new).differences
    [row] = rows(old)
    alter(old, row["episode"])
    row["digest"] = rulekeep.open_run(old).episode(row["episode"]).digest if recorded else None
    (old / "results.jsonl").write_text(json.dumps(row) + "\n")
    with pytest.raises(InputError, match="so its contents differ"):
        rulekeep.compare(old, new)
    for more in ({"samples": 2}, {"queries": 2}, {"condition": "full", "length": 2000}):
        with pytest.raises(InputError, match=f"Cannot resume: {row['episode']} now has another content"):
            rulekeep.run(out=old, **more)
    assert len(rows(old)) == 1
    # A new model gets the stored episode, so the run stays whole.
    assert rulekeep.run(out=old, model="builtin/noop", report=False).complete


def test_a_stored_episode_that_has_changed_is_not_attempted(tmp_path):
    run_tiny(tmp_path, samples=1)
    alter(tmp_path, rows(tmp_path)[0]["episode"])
    run = rulekeep.run(out=tmp_path, model="builtin/noop", report=False)
    assert not run.complete and "not the content that its earlier results" in run.problems[0]
    assert len(rows(tmp_path)) == 1


def test_a_run_from_before_the_catalogues_changed_is_not_resumed(tmp_path):
    with pytest.raises(InputError, match=r"Cannot resume: (numeric-revision-d386edac95f6|the generator)"):
        rulekeep.run(out=shutil.copytree(DRIFTED, tmp_path / "run"), samples=2)


def test_a_haystack_that_has_moved_is_the_same_content(tmp_path):
    (books := tmp_path / "books").mkdir()
    (books / "a.txt").write_text("The rain fell on the roof. " * 200)
    grid = {"condition": "full", "samples": 1}
    run_tiny(tmp_path / "run", haystack=books, length=2000, **grid)
    assert run_tiny(tmp_path / "run", haystack=books.rename(tmp_path / "moved"), length=3000, **grid).complete
