"""A plug-in's memory: what it is handed, and what becomes of its faults."""

import runpy
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from rulekeep import InputError, Memory, Message, ModelError, Plugin, ToolError, jobs
from rulekeep.agents.conversation import as_history
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import open_scaffold
from rulekeep.agents.session import Session, roll_out
from rulekeep.plugins import load_registry
from support.scripted import EVIDENCE, Responder, Scripted, call, chore, drafts, size

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "memory_plugin.py"
PROBLEM, _ = drafts(chores=3)


def scaffold_of(memory, settings=""):
    known = load_registry([Plugin(scaffolds={"mine": memory})]).scaffolds
    return open_scaffold(ScaffoldSettings.model_validate("mine" + settings), known)


class Blank(Memory):
    def observe(self, job):
        pass

    def recall(self, request):
        return ""


def test_the_docs_show_the_example_in_about_20_lines():
    code = EXAMPLE.read_text().split('"""\n\n')[1]
    assert code in (ROOT / "docs" / "memory.md").read_text()
    assert len(code.splitlines()) <= 22


def test_the_example_recalls_what_the_model_wrote():
    def respond(request):
        return f"Run vexil on drafts: {EVIDENCE}" if EVIDENCE in request.messages[1].content else "A memo."

    model, diary = Responder(respond), runpy.run_path(str(EXAMPLE))["Diary"]
    rollout = roll_out(PROBLEM, model, scaffold_of(diary, ":keep=1:recent=false"))
    recalled = f"From your diary:\nRun vexil on drafts: {EVIDENCE}"
    assert model.requests[-1].messages == [PROBLEM.prefix, Message("user", recalled), PROBLEM.request]
    assert (rollout.recalled, rollout.held.count("A memo.")) == (recalled, 3)
    assert [request.builds_memory for request in model.requests] == [True] * 4 + [False]


def test_a_live_memory_observes_each_job_once_and_never_its_own_results():
    seen, closed = [], []

    class Watching(Blank):
        def observe(self, job):
            seen.append(list(job))

        def tools(self):
            return [self.peek]

        def peek(self) -> str:
            return "an old job"

        def close(self):
            closed.append(self)

    scaffold = scaffold_of(Watching)
    with closing(Session(PROBLEM, Scripted(call("peek"), "Done."), live=True)) as session:
        scaffold.run(session)
        assert session.rollout.messages[1].content == "an old job"
        more = [*as_history(session.rollout, 1), *(later := chore(9)), Message("user", "Again.")]
        session.begin(replace(PROBLEM, messages=(*PROBLEM.messages, *more)), later)
        scaffold.run(session)
    assert seen == [
        *map(list, jobs(PROBLEM.history)),
        [PROBLEM.request, Message("assistant", "Done.")],
        later,
    ]
    assert len(closed) == 1


@pytest.mark.parametrize("step", ["observe", "recall", "look"])
def test_a_crash_is_an_error(step):
    class Looking(Blank):
        def tools(self):
            return [self.look]

        def look(self) -> str:
            TypeAdapter(int).validate_python("not the agent's argument")

    crashing = type("Crashing", (Looking,), {} if step == "look" else {step: lambda *_: 1 / 0})
    rollout = roll_out(PROBLEM, Scripted(call("look")), scaffold_of(crashing))
    assert rollout.ending == "error" and f"The memory crashed in {step}." in rollout.error


def test_a_library_that_exits_is_an_error_too():
    leaving = type("Leaving", (Blank,), {"observe": lambda *_: sys.exit(3)})
    rollout = roll_out(PROBLEM, Scripted(), scaffold_of(leaving))
    assert rollout.ending == "error" and "SystemExit" in rollout.error


def test_a_crash_in_closing_keeps_the_work_that_was_paid_for(caplog):
    stuck = type("Stuck", (Blank,), {"close": lambda self: 1 / 0})
    rollout = roll_out(PROBLEM, Scripted("Done."), scaffold_of(stuck))
    assert (rollout.ending, rollout.answer) == ("finished", "Done.")
    assert "ZeroDivisionError" in caplog.text


def test_a_setting_that_one_attempt_changes_does_not_reach_the_next():
    class Seeded(Blank):
        def __init__(self, session, notes):
            self.notes = notes

        def recall(self, request):
            self.notes.append("seen")
            return " ".join(self.notes)

    known = load_registry([Plugin(scaffolds={"mine": Seeded})]).scaffolds
    scaffold = open_scaffold(ScaffoldSettings(name="mine", notes=["first"]), known)
    assert [roll_out(PROBLEM, Scripted(), scaffold).recalled for _ in range(2)] == ["first seen"] * 2


def test_a_tool_may_still_tell_the_agent_of_its_mistake():
    class Strict(Blank):
        def tools(self):
            return [self.look]

        def look(self, key: str) -> str:
            raise ToolError("no such key.")

    rollout = roll_out(PROBLEM, Scripted(call("look", key="a"), call("look")), scaffold_of(Strict))
    assert rollout.ending == "finished" and rollout.messages[1].is_error and rollout.messages[3].is_error


def test_a_fault_of_the_model_is_an_error_even_if_the_memory_swallows_it():
    class Swallowing(Blank):
        def observe(self, job):
            for _ in range(3):
                with suppress(Exception):
                    self.session.ask("Note this.")

    model = Scripted(ModelError("down"))
    rollout = roll_out(PROBLEM, model, scaffold_of(Swallowing))
    assert (rollout.ending, rollout.error, len(model.requests)) == ("error", "down", 1)


def test_too_long_a_recall_is_cut_to_the_budget():
    wordy, model = type("Wordy", (Blank,), {"recall": lambda *_: "word " * 9000}), Scripted()
    rollout = roll_out(PROBLEM, model, scaffold_of(wordy, ":2k"))
    assert rollout.ending == "finished" and rollout.recalled.endswith("[cut]")
    assert size(model.requests[0]) <= 2000


async def never_awaited(self, job):
    pass


@pytest.mark.parametrize(
    ("memory", "settings", "said"),
    [
        (type("Async", (Blank,), {"observe": never_awaited}), "", "Async.observe must be a plain method"),
        (type("Lazy", (Blank,), {"observe": lambda self, job: (yield)}), "", "must be a plain method"),
        (type("Bare", (Blank,), {"__init__": lambda self: None}), "", "Bare must take the session"),
        (Blank, ":resent=false", "Did you mean 'recent'"),
        (Blank, ":lookups=0", "lookups: Input should be greater than 0"),
        (type("Half", (Memory,), {"observe": print}), "", "Half needs a method recall"),
        (
            type("Sized", (Blank,), {"__init__": lambda self, session, size: None}),
            "",
            "needs the setting 'size'",
        ),
        (type("Own", (Blank,), {"__init__": lambda self, session, budget=1: None}), "", "Rename that of Own"),
    ],
)
def test_a_malformed_memory_or_setting_is_refused(memory, settings, said):
    with pytest.raises(InputError, match=said):
        scaffold_of(memory, settings)
