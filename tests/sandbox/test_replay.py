import pytest

from rulekeep.sandbox.protocol import Arrival, Call, Collection
from rulekeep.sandbox.replay import ReplayMismatch, replay
from rulekeep.sandbox.tree import Tree

FIRST = Tree({"notes": b"x" * 1000 + b"right"})
STEPS = [
    Arrival({"in/a": b"a", "in/b": b"b"}),
    Call("move_file", '{"source": "in/a", "destination": "kept/a"}'),
    Collection("in"),
    Call("read_text_file", '{"path": "notes"}'),
]
OUTPUTS = ["Moved.", "x" * 1000 + "right"]
END = Tree({**FIRST, "kept/a": b"a"})


def test_a_true_history_leaves_the_tree_of_the_final_request(sandbox):
    replay(sandbox, FIRST, STEPS, OUTPUTS, END.digest())
    assert sandbox.snapshot() == END.listing()


def test_a_wrong_result_is_shown_where_it_differs(sandbox):
    with pytest.raises(ReplayMismatch, match=r"Call 2 of 2, 'read_text_file.*xright.* records .*xwrong"):
        replay(sandbox, FIRST, STEPS, ["Moved.", "x" * 1000 + "wrong"], END.digest())


def test_a_wrong_end_state_is_caught(sandbox):
    with pytest.raises(ReplayMismatch, match="ends with digest"):
        replay(sandbox, FIRST, STEPS, OUTPUTS, FIRST.digest())


def test_a_missing_result_is_caught(sandbox):
    with pytest.raises(ReplayMismatch, match="2 calls but 1 recorded"):
        replay(sandbox, FIRST, STEPS, OUTPUTS[:1], END.digest())
