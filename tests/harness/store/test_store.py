import json
import resource

import pytest

import rulekeep
from rulekeep import InputError
from rulekeep.agents.model import OptionScore, Usage
from rulekeep.agents.rollout import Rollout, Work
from rulekeep.sandbox.tree import Diff
from rulekeep.store.writer import RunWriter, append
from rulekeep.tasks.messages import Message, ToolCall
from support.runs import run_tiny


@pytest.fixture
def run(tmp_path):
    return run_tiny(tmp_path, samples=1)


def test_episodes_come_back_whole_and_their_history_is_stored_once(run):
    episodes = list(rulekeep.generate(length="6k", samples=1, queries=3, seed=1, workers=1))
    with RunWriter(run.path) as writer:
        writer.add_episodes(episodes)
    assert [run.episode(episode.id) for episode in episodes] == episodes
    assert len(list((run.path / "histories").iterdir())) == 2
    last = episodes[-1]
    assert (run.key(last.id), run.start(last.id)) == (last.key, last.problem.tree.listing())


def test_the_last_row_counts_and_odd_bytes_survive(run):
    name = b"caf\xe9".decode(errors="surrogateescape")
    result = run.results()[0].model_copy(update={"status": "failed", "diff": Diff(extra=[name])})
    messages = [Message("assistant", name, (ToolCall("c", "t", "{"),), reasoning={"signature": "s"})]
    rollout = Rollout(
        messages, messages, [Usage(3, 2, 1)], "turn_limit", option_scores=[OptionScore(-1.5, 2)]
    )
    with RunWriter(run.path) as writer:
        writer.add(result, [Work(rollout, {name: "special"})])
    assert (run.results(), len(list(run.rows()))) == ([result], 2)
    assert (run.rollout(result), run.outcome(result)) == (rollout, {name: "special"})


def test_a_write_that_the_disk_cuts_short_leaves_no_half_row(tmp_path):
    path, limits = tmp_path / "rows", resource.getrlimit(resource.RLIMIT_FSIZE)
    append(path, b"first\n")
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            append(path, b"a second, longer row\n")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == b"first\n"


def test_a_damaged_row_is_named(run):
    results = run.path / "results.jsonl"
    results.write_bytes(results.read_bytes() + b"{oops\n")
    with pytest.raises(InputError, match=r"results\.jsonl, line 2"):
        run.results()


def test_a_newer_format_is_refused(run):
    (run.path / "run.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="has format 3"):
        rulekeep.open_run(run.path)


def test_a_run_cannot_point_outside_its_folder(run):
    [head] = (run.path / "episodes").iterdir()
    head.write_text(json.dumps(json.loads(head.read_text()) | {"past": "../other.json.gz"}))
    with pytest.raises(InputError, match="outside its folder"):
        run.episode(head.stem)
