import re
from dataclasses import replace

import pytest

from rulekeep.agents.model import ModelError, Reply, Usage
from rulekeep.agents.scaffolds.written import Notebook, Notes, Summary
from rulekeep.agents.session import roll_out
from rulekeep.agents.tool import ToolError
from rulekeep.cli import main
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.store.reader import open_run
from rulekeep.tasks.messages import Message, transcript
from support.scripted import EVIDENCE, Responder, Scripted, call, drafts, make_problem, move, size
from support.server import Server

PROBLEM, _ = drafts()
BOTH = pytest.mark.parametrize(
    "scaffold", [Summary(budget=2000), Notes(budget=2000)], ids=["summary", "notes"]
)


def diligent(request):
    """Keeps the evidence whenever it is in view."""
    if PROBLEM.request in request.messages or len(request.messages) > 2:
        return "Done."
    kept = EVIDENCE if EVIDENCE in request.messages[1].content else "nothing"
    return call("write_note", title="vexil", text=kept) if request.tools else kept


def shown(requests):
    found = (re.search(r"<conversation>\n(.*)</conversation>", r.messages[1].content, re.S) for r in requests)
    return "".join(
        match[1] for match, r in zip(found, requests, strict=True) if match and len(r.messages) == 2
    )


@BOTH
def test_the_whole_history_is_read_in_order_before_the_request(scaffold):
    model = Responder(diligent)
    rollout = roll_out(PROBLEM, model, scaffold)
    *reading, final = model.requests
    assert shown(reading) == transcript(PROBLEM.history)
    assert not any(PROBLEM.request.content in transcript(request.messages) for request in reading)
    assert EVIDENCE in final.messages[1].content
    assert EVIDENCE not in transcript(final.messages[2:])
    assert final.messages[-2] == PROBLEM.history[-1]
    assert len(rollout.calls) == len(reading) + 1
    assert sum(message.role == "assistant" for message in rollout.memory) == len(reading)


@BOTH
def test_memory_is_built_alike_for_every_request(scaffold):
    models = [Scripted(), Scripted()]
    for model, request in zip(models, ["Go.", "Go on, and take care. " * 9], strict=True):
        roll_out(make_problem(PROBLEM.history, request), model, scaffold)
    assert models[0].requests[:-1] == models[1].requests[:-1] != []


@BOTH
def test_one_passage_longer_than_the_budget_is_read_in_parts(scaffold):
    problem = make_problem([Message("user", " ".join(f"word{n}" for n in range(3000)))], "Which?")
    model = Scripted()
    roll_out(problem, model, scaffold)
    assert shown(model.requests) == transcript(problem.history)
    assert max(map(size, model.requests)) <= 2000


@BOTH
def test_the_workspace_is_out_of_reach_while_reading(scaffold):
    sandbox = VirtualSandbox()
    sandbox.load(PROBLEM.tree)
    rollout = roll_out(PROBLEM, Scripted(move("notes.txt", "gone.txt")), scaffold, sandbox)
    assert rollout.memory[1].is_error
    assert sandbox.snapshot() == PROBLEM.tree.listing()


@BOTH
def test_calls_made_before_a_failure_still_count(scaffold):
    rollout = roll_out(PROBLEM, Scripted("one", "two", ModelError("down")), scaffold)
    assert (rollout.ending, len(rollout.calls)) == ("error", 2)


def test_a_history_that_fits_is_not_summarised():
    model = Scripted()
    roll_out(PROBLEM, model, Summary())
    assert [tuple(request.messages) for request in model.requests] == [PROBLEM.messages]


def test_a_refusal_or_an_empty_reply_leaves_the_summary_standing():
    model = Scripted("the gist", Reply(Message("assistant", "I cannot."), stop="refusal"), *[""] * 50)
    roll_out(PROBLEM, model, Summary(budget=2000))
    assert "<summary>\nthe gist\n</summary>" in model.requests[-1].messages[1].content


@BOTH
def test_a_short_answer_limit_leaves_room_to_write_the_memory(scaffold):
    model = Scripted()
    roll_out(replace(PROBLEM, max_output=16), model, scaffold)
    first, *_, final = model.requests
    words_asked = int(re.search(r"(\d+) words", first.messages[1].content)[1])
    assert first.max_output > 2 * words_asked > final.max_output == 16


@pytest.mark.parametrize("reply", ["and so on " * 900, Reply(Message("assistant", "and so"), stop="length")])
def test_a_summary_that_is_too_long_is_marked_as_cut(reply):
    model = Scripted(reply)
    roll_out(PROBLEM, model, Summary(budget=2000))
    assert "[cut]\n</summary>" in model.requests[1].messages[1].content


def test_notes_are_replaced_deleted_and_bounded():
    notebook = Notebook(capacity=20, count=len)
    notebook.write_note("a", "first")
    notebook.write_note("b", "second")
    notebook.write_note("a", "new")
    with pytest.raises(ToolError, match="too long"):
        notebook.write_note("c", "one too many")
    assert str(notebook) == "a: new\nb: second"
    assert notebook.write_note("a", " ") == "Deleted."
    assert str(notebook) == "b: second"


def test_summary_calls_that_spend_their_output_on_reasoning_are_counted_and_shown(tmp_path, capsys):
    def think(request):
        return "Done." if request.tools else Reply(Message("assistant"), Usage(100, 4000), "length")

    with Server(think) as host:
        arm = ["--model", "compat/local", "--base-url", host.url, "--scaffold", "summary:4k"]
        main(["run", *arm, "--length", "8k", "--samples", "1", "--workers", "1", "--out", str(tmp_path)])
    [result] = open_run(tmp_path).results()
    assert result.memory_limits == {"output_limit": len(host.usages) - 1} != {"output_limit": 0}
    assert "output limit in memory" in " ".join(capsys.readouterr().out.split())
