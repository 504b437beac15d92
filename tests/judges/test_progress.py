from itertools import pairwise

import pytest

from rulekeep import Environment, InputError
from rulekeep.judges.progress import tree_reward
from support.episodes import episode

START = {"other": None, "other/x": "x", **{f"batch/{n}": str(n) for n in range(8)}}


def moved(numbers, folder="out"):
    places = {f"batch/{n}": f"batch/{folder}/{n}" for n in numbers}
    return {places.get(path, path): held for path, held in START.items()}


def graded(outcome):
    return tree_reward(START, moved(range(4)), outcome, "batch", graded=True)


@pytest.mark.parametrize(
    "outcome",
    [START, moved(range(8)), moved(range(4), "wrong"), START | moved(range(8)), {}, moved(range(4, 8))],
    ids=["nothing", "every file", "elsewhere", "copies", "delete all", "the others"],
)
def test_farming_earns_nothing(outcome):
    assert graded(outcome) == 0


def test_each_step_towards_the_goal_earns_more_and_only_the_goal_earns_1():
    assert [graded(moved(range(n))) for n in range(5)] == [0, 0.25, 0.5, 0.75, 1]
    assert all(a > b for a, b in pairwise(graded(moved(range(n))) for n in range(4, 9)))
    assert 0 < graded(moved(range(4)) | {"other/litter": "new"}) < 1
    assert tree_reward(START, moved(range(4)), moved(range(3)), "batch", graded=False) == 0


@pytest.mark.parametrize("reward", ["binary", "graded"])
def test_the_environment_pays_for_part_of_the_work_only_if_asked(reward):
    built = episode(families=("delete",))
    gone = [path for path, held in built.problem.tree.items() if held and path not in built.key.goal.tree]
    call = {"function": {"name": "delete_path", "arguments": {"path": gone[0]}}}
    with Environment(built, reward=reward) as env:
        env.reset()
        env.step({"role": "assistant", "tool_calls": [call]})
        assert env.step({"role": "assistant"}).reward == (1 / len(gone) if reward == "graded" else 0)
    with pytest.raises(InputError, match="graded"):
        Environment(built, reward="grade")
