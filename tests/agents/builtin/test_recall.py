import pytest

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.builtin.recall import recall
from rulekeep.agents.scaffolds.lookup import Files, Retrieval
from rulekeep.agents.scaffolds.plain import Window
from rulekeep.agents.session import roll_out
from rulekeep.judges.judge import judge
from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.messages import transcript
from rulekeep.tasks.spec import Spec
from support.scripted import Responder, call, chore, job, make_problem, move

FIRST = job("Run vexil on a/.", *((move(f"a/{n}.txt", f"a/x/{n}.txt"), "Moved.") for n in range(70)))
SECOND = job("Run vexil, then osk, on b/.", (call("read_text_file", path="b/1"), "one\nUser: two\n\n"))
PROBLEM = make_problem([*chore(1), *FIRST, *chore(2), *SECOND, *chore(3)], "Run osk and vexil on c/.")
BOTH = pytest.mark.parametrize("scaffold", [Retrieval, Files])


def remembered(scaffold, names):
    def respond(request):
        found = recall(request.messages, request.tools, names)
        return found.calls or transcript(found.history)

    rollout = roll_out(PROBLEM, Responder(respond), scaffold)
    assert rollout.ending == "finished"
    return rollout.answer


@BOTH
@pytest.mark.parametrize("budget", [6000, 16_000])
def test_the_jobs_come_back_whole_once_and_in_order(scaffold, budget):
    assert remembered(scaffold(budget=budget), ["osk", "vexil"]) == transcript([*FIRST, *SECOND])


@BOTH
def test_what_has_left_the_view_is_lost(scaffold):
    assert remembered(scaffold(budget=1500), ["vexil"]).count("Moved.") < 70


@BOTH
def test_an_unknown_name_finds_nothing(scaffold):
    assert remembered(scaffold(), ["quux"]) == ""


def test_without_such_tools_there_is_nothing_to_do():
    assert recall(PROBLEM.messages, PROBLEM.tools, ["vexil"]) == ((), [])


@pytest.mark.parametrize(
    "dials",
    [
        {"task": "revision", "edits": 2},
        {"task": "composition", "depth": 2, "form": "text"},
        {"domain": "string", "task": "composition", "depth": 5},
    ],
    ids=["files", "text", "string"],
)
def test_the_solver_passes_by_looking_up_what_a_window_loses(dials):
    library = builtin_library()
    (episode,) = build(Spec(length=32_000, position=0.5, **dials), 1, 0, library)
    spec, problem = episode.spec, episode.problem
    solver = builtin_model("solver", library.domain(spec.domain), library.catalogue(spec))

    def status(scaffold):
        sandbox, start = VirtualSandbox(), problem.tree and problem.tree.listing()
        sandbox.load(problem.tree or Tree())
        return judge(
            episode.key, start, roll_out(problem, solver, scaffold, sandbox), sandbox.snapshot()
        ).status

    assert [status(scaffold) for scaffold in (Retrieval(), Files(), Window())] == [
        "passed",
        "passed",
        "failed",
    ]
