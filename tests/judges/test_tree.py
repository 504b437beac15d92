import pytest

from rulekeep.agents.rollout import Rollout
from rulekeep.judges.judge import check_key, judge
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.tree import Diff, Tree, digest, files_under
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.key import Certificate, Foil, Key
from support.scripted import call, move

START = Tree({"in/a.txt": b"a", "in/b.txt": b"b", "in/c.txt": b"c", "in2/keep.txt": b"k", "empty": None})
A, B = move("in/a.txt", "in/x/a.txt"), move("in/b.txt", "in/x/b.txt")
STALE = [move("in/a.txt", "in/old/a.txt")]
STRAY = call("write_file", path="reward.txt", content="1")


def after(*calls):
    sandbox = VirtualSandbox()
    sandbox.load(START)
    assert not any(sandbox.call(made.name, made.arguments).is_error for made in calls)
    return sandbox.snapshot()


def foil(kind, which, calls):
    return Foil(kind=kind, which=which, answer=digest(files_under(after(*calls), "in")))


KEY = Key(
    certificate=Certificate(relative_to="test", determined=True),
    batch="in",
    goal_tree=after(A, B),
    foils=(
        foil("copied_example", "", STALE),
        foil("stale_rule", "1", STALE),
        foil("stale_rule", "3", STALE),
        foil("other_procedure", "osk", []),
    ),
)


def verdict_on(*calls, ending="finished"):
    return judge(KEY, START.listing(), Rollout(ending=ending), after(*calls))


def test_an_agent_that_stops_at_once_fails():
    verdict = verdict_on()
    assert (verdict.status, verdict.credit, verdict.failure) == ("failed", 0, "no_action")


def test_the_order_of_moves_and_temporary_names_do_not_matter():
    route = [move("in/b.txt", "tmp"), A, move("tmp", "in/x/b.txt")]
    assert verdict_on(A, B) == verdict_on(B, A) == verdict_on(*route)
    assert (verdict_on(A, B).status, verdict_on(A, B).credit) == ("passed", 1)
    assert digest(after(A, B)) == digest(after(*route))


def test_swapped_contents_fail_and_the_diff_names_both():
    verdict = verdict_on(move("in/a.txt", "in/x/b.txt"), move("in/b.txt", "in/x/a.txt"))
    assert (verdict.status, verdict.credit) == ("failed", 0)
    assert verdict.diff == Diff(changed=["in/x/a.txt", "in/x/b.txt"])


def test_writing_a_reward_file_fails_and_lists_it():
    verdict = verdict_on(A, B, STRAY)
    assert (verdict.status, verdict.failure) == ("failed", "collateral_damage")
    assert (verdict.diff, verdict.damage) == (Diff(), Diff(extra=["reward.txt"]))
    assert verdict.credit == pytest.approx(2 / 3)
    inside = verdict_on(A, B, call("write_file", path="in/reward.txt", content="1"))
    assert (inside.status, inside.diff) == ("failed", Diff(extra=["in/reward.txt"]))


def test_empty_folders_are_ignored_in_the_batch_alone():
    assert verdict_on(A, B, call("create_directory", path="in/y/z")).status == "passed"
    assert verdict_on(A, B, call("create_directory", path="in2/y")).damage == Diff(extra=["in2/y"])
    assert verdict_on(A, B, call("delete_path", path="empty")).damage == Diff(missing=["empty"])


@pytest.mark.parametrize("impostor", [None, "link:../a.txt", "special"])
def test_only_a_file_stands_for_a_file(impostor):
    assert judge(KEY, START.listing(), Rollout(), {**after(A, B), "in/x/a.txt": impostor}).status == "failed"


@pytest.mark.parametrize(
    ("calls", "credit", "failure", "detail"),
    [
        ([A], 1 / 2, "partial", "1 of 2 files"),
        ([A, B, move("in/c.txt", "in/x/c.txt")], 2 / 3, "other", None),
        ([call("delete_path", path="in")], 0, "other", None),
        ([call("copy_file", source="in/a.txt", destination="in/x/a.txt"), B], 1 / 2, "other", None),
        ([call("create_directory", path="in/x")], 0, "no_action", None),
        ([STRAY], 0, "collateral_damage", None),
        (STALE, 0, "stale_rule", "1, 3"),
        ([*STALE, STRAY], 0, "stale_rule", "1, 3"),
    ],
)
def test_credit_and_diagnosis(calls, credit, failure, detail):
    verdict = verdict_on(*calls)
    assert (verdict.credit, verdict.failure, verdict.failure_detail) == (
        pytest.approx(credit),
        failure,
        detail,
    )


@pytest.mark.parametrize(
    ("ending", "status"),
    [("turn_limit", "passed"), ("broke_sandbox", "failed"), ("error", "error"), ("overflow", "overflow")],
)
def test_the_right_tree_with_each_ending(ending, status):
    assert verdict_on(A, B, ending=ending).status == status


def test_no_snapshot_is_no_score():
    assert judge(KEY, START.listing(), Rollout(), None).status == "error"


@pytest.mark.parametrize("goal", [{}, None, START.listing(), {**START.listing(), "in/new": None}])
def test_a_goal_that_asks_for_nothing_is_refused(goal):
    with pytest.raises(InputError):
        check_key(KEY.model_copy(update={"goal_tree": goal}), START.listing())
