import pytest

from rulekeep.agents.builtin.recall import recall
from rulekeep.agents.scaffolds.lookup import Files, Retrieval
from rulekeep.agents.session import roll_out
from rulekeep.tasks.messages import transcript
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
