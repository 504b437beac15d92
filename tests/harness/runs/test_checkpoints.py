"""A reply that has arrived is never paid for again."""

import json
import shlex

import pytest

import rulekeep
from rulekeep.agents.loop import work
from rulekeep.agents.model import FatalModelError, ModelError, Overflow, Request, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget.ledger import spent_in
from rulekeep.runs.checkpoint import Checkpoint
from rulekeep.store.checkpoints import Checkpoints
from rulekeep.store.manifest import AttemptId
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.messages import Message, ToolCall
from support.runs import offering, rows, run_tiny, says
from support.scripted import Responder, as_reply, call

ATTEMPT = AttemptId("cell", 0, 0, "model", "full", 0)
ASK = Request([Message("user", "Go.")])


def turn_of(request):
    return sum(message.role == "assistant" for message in request.messages[request.past :])


def failing_once(at, respond):
    model = Responder(
        lambda request: FatalModelError("Down.") if len(model.requests) == at else respond(request)
    )
    return model


def folders(request):
    return call("create_directory", path=f"d{turn_of(request)}") if turn_of(request) < 49 else "Done."


def test_a_failure_at_turn_40_of_50_goes_on_from_the_last_reply_in_the_same_tree(tmp_path):
    model, settings = failing_once(40, folders), {"domain": "fs", "samples": 1, "max_turns": 60}
    assert not run_tiny(tmp_path, model, **settings).complete
    run = run_tiny(tmp_path, model, **settings)
    [result] = run.results()
    assert (len(model.requests), result.turns, result.reused_replies) == (51, 50, 39)
    assert {f"d{turn}" for turn in range(49)} <= run.outcome(result).keys()
    assert result.input_tokens + result.output_tokens == spent_in(tmp_path).tokens == 50 * 110
    assert not run.problems and not (tmp_path / "checkpoints").exists()


def test_a_failure_among_the_summary_calls_goes_on_from_the_last_summary(tmp_path):
    def summarise(request):
        return f"Summary {len(request.messages[-1].content)}"

    settings = {"condition": "full", "length": "6k", "scaffold": "summary:1500", "samples": 1}
    run_tiny(tmp_path / "clean", clean := Responder(summarise), **settings)
    model = failing_once(len(clean.requests) - 2, summarise)
    assert not run_tiny(tmp_path / "run", model, **settings).complete
    assert run_tiny(tmp_path / "run", model, **settings).complete
    assert len(model.requests) - 1 == len(clean.requests) > 5


def test_the_judges_reply_is_kept_when_the_result_could_not_be_stored(tmp_path, monkeypatch):
    model, judge = Responder(lambda request: says()), Responder(lambda request: says("VERDICT: correct"))
    settings = {"samples": 1, "judge_model": ModelSettings(name="plugin/judge"), "judge_always": True}
    settings["plugins"] = [offering(model=model, judge=judge)]
    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "add", lambda *arguments: open(tmp_path))  # noqa: SIM115
        assert not run_tiny(tmp_path, "plugin/model", **settings).complete
    [result] = run_tiny(tmp_path, "plugin/model", **settings).results()
    assert (len(model.requests), len(judge.requests), result.signals["judge"]) == (1, 1, True)


@pytest.mark.parametrize("changed", ["prompt", "tree", "listing"])
def test_replies_are_not_reused_for_another_prompt_or_tree_and_the_resume_says_so(tmp_path, changed):
    plays = []

    class Unsteady:
        def run(self, session):
            plays.append(name := f"play{len(plays)}")
            if changed != "prompt":
                session.sandbox.call("create_directory", json.dumps({"path": name}))
            work(session, memory=name if changed == "prompt" else "")

    model = failing_once(4, (lambda _: call("list_directory", path=".")) if changed == "listing" else folders)
    plugins = [offering(model=model), rulekeep.Plugin(scaffolds={"unsteady": Unsteady})]
    settings = {"domain": "fs", "samples": 1, "max_turns": 5, "scaffold": "unsteady", "plugins": plugins}
    run_tiny(tmp_path, "plugin/model", **settings)
    run = run_tiny(tmp_path, "plugin/model", **settings)
    assert run.results()[0].reused_replies == {"prompt": 0, "tree": 1, "listing": 1}[changed]
    assert "could not go on from the last stored reply" in run.problems[0]


@pytest.mark.docker
@pytest.mark.parametrize(("command", "reused"), [("date +%N", 3), ("date +%N | tee now", 1)])
def test_a_command_that_prints_otherwise_is_replayed_if_it_leaves_the_same_tree(tmp_path, command, reused):
    model = failing_once(4, lambda request: call("shell", command=f"sh -c {shlex.quote(command)}"))
    settings = {"domain": "fs", "tools": "shell", "sandbox": "docker", "samples": 1, "max_turns": 5}
    run_tiny(tmp_path, model, **settings)
    run = run_tiny(tmp_path, model, **settings)
    [result] = run.results()
    first_output = run.rollout(result).messages[1].content
    assert result.reused_replies == reused
    assert (first_output == model.requests[1].messages[-1].content) == (reused == 3)


def test_replies_that_always_lead_to_an_error_are_given_up_so_that_the_run_can_finish(tmp_path):
    def respond(request):
        if len(model.requests) == 1:
            return call("list_directory", path="poison")
        return ModelError("Refused.") if turn_of(request) else "Done."

    model = Responder(respond)
    for _ in range(3):
        run_tiny(tmp_path, model, domain="fs", samples=1)
    assert [row["status"] for row in rows(tmp_path)] == ["error", "error", "failed"]


def test_each_answer_comes_back_exactly_and_in_its_turn_past_a_torn_line(tmp_path):
    odd = Message("assistant", "\udcff", (ToolCall("1", "f", "{"),), reasoning={"signed": [1, "\ud800"]})
    steps, files = [as_reply(odd), as_reply("second"), Overflow("Cut.", Usage(7))], Checkpoints(tmp_path)

    def play(model):
        checkpoint = Checkpoint(files, ATTEMPT)
        assert [checkpoint.reply("m", ASK, lambda: model.reply(ASK)) for _ in range(2)] == steps[:2]
        with pytest.raises(Overflow, match="Cut") as raised:
            checkpoint.reply("m", ASK, lambda: model.reply(ASK))
        assert raised.value.usage == Usage(7)

    play(model := Responder(lambda request: steps[len(model.requests) - 1]))
    [path] = (tmp_path / "checkpoints").iterdir()
    path.write_text(path.read_text() + '{"format":1,"requ')
    play(None)
    path.write_text('{"format": 2}\n')
    with pytest.raises(rulekeep.InputError, match="has format 2"):
        Checkpoint(files, ATTEMPT)
