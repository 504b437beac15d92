import tempfile

import pytest

from rulekeep.agents.scaffolds.lookup import Files, Retrieval
from rulekeep.agents.session import roll_out
from rulekeep.tasks.messages import Message, transcript
from support.scripted import EVIDENCE, Scripted, call, drafts, make_problem

PROBLEM, _ = drafts()


def result_of(scaffold, made, problem=PROBLEM):
    return roll_out(problem, Scripted(made), scaffold).messages[1]


@pytest.mark.parametrize("scaffold", [Retrieval(), Files()])
def test_no_history_is_in_view_until_it_is_looked_up(scaffold):
    model = Scripted()
    roll_out(PROBLEM, model, scaffold)
    assert [message.role for message in model.requests[0].messages] == ["system", "user", "user"]
    assert EVIDENCE not in transcript(model.requests[0].messages)


def test_search_puts_the_rare_word_first():
    found = result_of(Retrieval(), call("search_history", query="VEXIL memo")).content
    assert found.startswith("[job 1, part 1 of 1]\nUser: Run vexil on old/.")


def test_search_ranks_well_in_a_history_of_two_passages():
    problem = make_problem([Message("user", "plum and pear"), Message("user", "pear and pear")], "Which?")
    assert result_of(Retrieval(), call("search_history", query="plum pear"), problem).content.startswith(
        "[job 1,"
    )


def test_results_come_in_pages():
    second = result_of(Retrieval(budget=3000), call("search_history", query="agenda", page=2))
    assert "[page 2 of " in second.content
    beyond = result_of(Retrieval(budget=3000), call("search_history", query="agenda", page=99))
    assert beyond.is_error and "the last page is" in beyond.content


@pytest.mark.parametrize("history", [[], PROBLEM.history])
@pytest.mark.parametrize("text", ["zebra", "(a+)+$"])
def test_a_miss_is_no_error(history, text):
    problem = make_problem(history, "Go.")
    assert result_of(Retrieval(), call("search_history", query=text), problem).content == "(no match)"
    assert result_of(Files(), call("grep_history", text=text), problem).content == "(no match)"


def test_grep_names_the_file_to_read():
    assert result_of(Files(), call("grep_history", text="Vexil")).content.startswith(
        "history/00001.txt: User: Run vexil on old/.\n"
    )
    assert EVIDENCE in result_of(Files(), call("read_history", path="history/00001.txt")).content


def test_the_history_is_on_disk_for_as_long_as_the_attempt_lasts(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    on_disk = []

    class Peeking(Scripted):
        def reply(self, request):
            on_disk.extend(file.read_text() for file in tmp_path.glob("*/00001.txt"))
            return super().reply(request)

    roll_out(PROBLEM, Peeking(), Files())
    assert EVIDENCE in on_disk[0] and not any(tmp_path.iterdir())


def test_a_disk_that_cannot_take_the_history_is_an_error_before_any_call(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    rollout = roll_out(PROBLEM, Scripted(), Files())
    assert (rollout.ending, rollout.calls) == ("error", []) and "TMPDIR" in rollout.error


@pytest.mark.parametrize(
    "made",
    [call("read_history", path="notes.txt"), call("read_history"), call("grep_history", text="a", page=0)],
)
def test_a_bad_look_up_is_a_tool_error(made):
    assert result_of(Files(), made).is_error


def test_look_ups_are_free_of_the_turn_limit_up_to_their_own():
    problem = make_problem(PROBLEM.history, "Which?")
    searches = [call("search_history", query="vexil") for _ in range(4)]
    assert roll_out(problem, Scripted(*searches[:3], "That."), Retrieval(lookups=3)).answer == "That."
    assert roll_out(problem, Scripted(*searches, "That."), Retrieval(lookups=3)).ending == "turn_limit"
