import json
import re

import pytest

import rulekeep
from rulekeep.sandbox.protocol import Arrival, Call
from rulekeep.sandbox.tree import Tree, files_under
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.fs.calls import Act, rearrange, to_call
from rulekeep.tasks.fs.chores import MOST_FILES
from rulekeep.tasks.fs.files import File
from rulekeep.tasks.fs.meanings import MEANINGS
from rulekeep.tasks.messages import transcript
from support.episodes import episode, replayed


def test_a_long_history_replays_uses_every_tool_and_leaves_a_small_tree():
    built = episode(length=150_000)
    files = [held for held in replayed(built).snapshot().values() if held]
    assert len(set(files)) == len(files) <= MOST_FILES + 30
    used = {call.name for message in built.problem.messages for call in message.tool_calls}
    assert used == {tool.name for tool in built.problem.tools}


def test_nothing_is_left_of_earlier_batches():
    built = episode(task="revision", edits=2, length=16_000)
    inbox = built.key.batch.partition("/")[0]
    arrived = {path.split("/")[1] for _, e in built.events if isinstance(e, Arrival) for path in e.files}
    left = {"/".join(path.split("/")[:2]) for path in built.problem.tree if path.startswith(inbox + "/")}
    assert left == {built.key.batch} and len(arrived) > 5


def test_a_query_has_files_that_change_and_files_that_stay():
    for index in range(10):
        built = episode(index)
        before = files_under(built.problem.tree.listing(), built.key.batch).items()
        after = files_under(built.key.goal_tree, built.key.batch).items()
        assert len(before ^ after) >= 2 and before & after


def test_files_that_swap_places_go_through_a_spare_name():
    before = [File("a", "a"), File("b", "b"), File("c", "c")]
    after = [File("b", "a"), File("a", "b"), File("c", "c"), File("d/c", "c")]
    sandbox = VirtualSandbox()
    sandbox.load(Tree({"lot/a": b"1", "lot/b": b"2", "lot/c": b"3"}))
    sandbox.execute([Call(act.tool, json.dumps(act.arguments)) for act in rearrange("lot", before, after)])
    assert (
        sandbox.snapshot() == Tree({"lot/a": b"2", "lot/b": b"1", "lot/c": b"3", "lot/d/c": b"3"}).listing()
    )


def test_recorded_arguments_are_ordinary_json():
    arguments = {"path": 'é "q"\\\n', "head": 1}
    recorded = to_call(Act("read_text_file", arguments), False, "id").arguments
    assert recorded == json.dumps(arguments, ensure_ascii=False)


@pytest.mark.parametrize("condition", ["full", "zero-distance"])
def test_a_latent_request_names_no_procedure_as_the_history_does_and_has_four_rivals(condition):
    built = episode(cue="latent", condition=condition, length=12_000)
    (asked,) = re.findall('"(.+)"', built.problem.request.content)
    assert asked not in transcript(built.problem.history)
    assert built.key.evidence[0].name not in built.problem.request.content
    assert built.key.certificate.rivals >= 4 and "association" in built.key.certificate.relative_to


def test_a_batch_sorted_by_meaning_shares_no_telling_word_with_any_example():
    telling = {word for words in MEANINGS.values() for word in words}
    for index in range(3):
        built = episode(index, families=["meaning"])
        batch = " ".join(files_under(built.problem.tree.listing(), built.key.batch))
        new, seen = (
            telling.intersection(re.findall("[a-z]+", text.lower()))
            for text in (batch, transcript(built.problem.history))
        )
        assert new and seen and new.isdisjoint(seen)
        assert built.key.certificate.rivals >= 4 and "association" in built.key.certificate.relative_to


def test_a_sidecar_that_decides_nothing_does_not_narrow_the_gap_round_a_threshold():
    dials = {"tools": "none", "edits": 1, "revision": "announced", "complexity": 3}
    assert rulekeep.audit(condition="zero-distance", samples=2, seed=2025, workers=1, **dials).ok
