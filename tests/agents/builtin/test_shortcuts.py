"""A shortcut that gave up would make the audit worthless, so each has to act, and to win where it can."""

from dataclasses import replace
from itertools import islice

import pytest

from rulekeep.sandbox.tree import Tree
from rulekeep.tasks.fs.files import File
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.spec import Spec
from rulekeep.validity.baselines import SHORTCUTS, attempt
from rulekeep.validity.checker import derive_stages
from rulekeep.validity.examine import read_case

LIBRARY = builtin_library()


def episode(index=0, **dials):
    return build(Spec(**{"condition": "full" if "length" in dials else "zero-distance"} | dials), 1, index)[0]


@pytest.mark.parametrize("domain", ["fs", "numeric", "string", "set"])
@pytest.mark.parametrize(
    "dials",
    [{"task": "revision", "edits": 1, "revision": "patch"}, {"condition": "zero-example", "length": 4000}],
    ids=["patch", "zero-example"],
)
def test_each_acts_on_its_best_guess(domain, dials):
    built = episode(domain=domain, **dials)
    assert [name for name in SHORTCUTS[1:] if attempt(built, name, LIBRARY).failure == "no_action"] == []


def test_each_makes_the_mistake_that_it_is_named_for():
    revised = episode(domain="string", task="revision", edits=2, revision="silent", length=8000)
    chained = episode(domain="numeric", task="composition", depth=2)
    assert attempt(revised, "first-rule", LIBRARY).failure == "stale_rule"
    assert attempt(revised, "nearest-example", LIBRARY).failure == "copied_example"
    assert attempt(episode(domain="set", length=4000), "last-job", LIBRARY).failure == "other_procedure"
    assert attempt(chained, "last-stage", LIBRARY).failure == "skipped_stage"


def test_the_workspace_alone_is_enough_when_finished_work_is_left_in_it():
    def passes(built):
        case = read_case(built, LIBRARY)
        (stage,) = derive_stages(case)
        done = [file for example in stage.versions[0].showing.examples for file in example.after]
        done += [File(f"{f.folder}/x_{f.name}".lstrip("/"), "") for f in done]
        left = {f"attic/lot/{file.path}": file.path.encode() for file in done}
        problem = replace(built.problem, tree=Tree({**built.problem.tree, **left}))
        key = built.key.model_copy(update={"goal_tree": built.key.goal_tree | Tree(left).listing()})
        return attempt(replace(built, problem=problem, key=key), "workspace", LIBRARY).status == "passed"

    # Without the traces it passes about one in 500.
    wins = filter(passes, (episode(index, families=("route",)) for index in range(40)))
    assert len(list(islice(wins, 3))) == 3
