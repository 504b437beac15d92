"""What every scaffold owes its users. A new one needs only a line in `NAMES`."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from rulekeep.agents.model import FatalModelError, ModelError, Overflow, Reply
from rulekeep.agents.presets import PRESETS
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import SCAFFOLDS, open_scaffold
from rulekeep.agents.session import roll_out
from rulekeep.judges.judge import judge
from rulekeep.sandbox.errors import SandboxBroken, SandboxError
from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.messages import Message, ToolCall
from support.scripted import USAGE, Responder, call, drafts, make_problem, move, size

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "scaffold_plugin.py"))["Relevant"]
BOUNDED = ["window:2k", "summary:2k", "notes:2k", "retrieval:2k", "files:2k", "relevant:budget=2000"]
NAMES = [
    "full",
    *BOUNDED,
    pytest.param("openai-agents", marks=pytest.mark.extra("agents")),
    pytest.param("pydantic-ai", marks=pytest.mark.extra("pydantic_ai")),
]
PROBLEM, KEY = drafts()


def scaffold_named(name):
    return open_scaffold(ScaffoldSettings.model_validate(name), SCAFFOLDS | {"relevant": EXAMPLE})


@pytest.fixture(params=NAMES)
def scaffold(request):
    return scaffold_named(request.param)


def agent(*steps, problem=PROBLEM):
    """Plays its steps once it has seen the final request, and is wordy while it builds memory."""
    remaining = iter(steps)

    def respond(request):
        if problem.request in request.messages:
            return next(remaining, "Done.")
        if request.tools:
            return call("write_note", title=f"note {len(request.messages)}", text="keep this " * 60)
        return "keep this " * 2000

    return Responder(respond)


def attempt(scaffold, model, problem=PROBLEM, sandbox=None, **limits):
    sandbox = sandbox or VirtualSandbox()
    sandbox.load(problem.tree)
    rollout = roll_out(problem, model, scaffold, sandbox, **limits)
    return rollout, judge(KEY, PROBLEM.tree.listing(), rollout, sandbox.snapshot())


def solve():
    return move("new/a_draft.txt", "new/review/a_draft.txt")


def assert_well_formed(request):
    assert request.messages[0].role == "system"
    assert request.messages[1].role == "user"
    unanswered = []
    for message in request.messages:
        if message.role == "tool":
            unanswered.remove(message.tool_call_id)
        else:
            assert not unanswered
            unanswered = [made.id for made in message.tool_calls]
    assert not unanswered


def test_every_scaffold_with_a_loop_of_its_own_is_listed():
    listed = {(name if isinstance(name, str) else name.values[0]).split(":")[0] for name in NAMES}
    # The command scaffold needs a container, and is tested with the Docker backend.
    # The memory libraries send prompts of their own, and are tested in test_libraries.py.
    assert set(SCAFFOLDS) - listed <= {"command", *PRESETS, "mem0", "langgraph"}


def test_the_right_move_passes_and_is_recorded(scaffold):
    model = agent(solve())
    rollout, verdict = attempt(scaffold, model)
    assert (verdict.status, rollout.ending, rollout.served) == ("passed", "finished", "scripted")
    assert [(m.role, m.content) for m in rollout.messages] == [
        ("assistant", ""),
        ("tool", "Moved."),
        ("assistant", "Done."),
    ]
    assert rollout.calls == [USAGE] * len(model.requests)
    for request in model.requests:
        assert_well_formed(request)
        assert request.tokens == size(request)
    last = model.requests[-1]
    assert (last.messages[0], last.messages[last.past]) == (PROBLEM.prefix, PROBLEM.request)
    assert {tool.name for tool in PROBLEM.tools} <= {tool.name for tool in last.tools}


def test_stopping_at_once_fails(scaffold):
    assert attempt(scaffold, agent())[1].failure == "no_action"


def test_the_calls_of_one_reply_run_in_order(scaffold):
    hops = ["new/a_draft.txt", *(f"new/hop{n}" for n in range(8)), "new/review/a_draft.txt"]
    assert attempt(scaffold, agent(list(map(move, hops, hops[1:]))))[1].status == "passed"


@pytest.mark.parametrize(
    "bad",
    [
        ToolCall("bad", "move_file", '{"source": '),
        ToolCall("bad", "move_file", "[1]"),
        ToolCall("bad", "move_file", '{"source": "nowhere", "destination": "x"}'),
        ToolCall("bad", "shell", '{"command": "ls"}'),
    ],
    ids=["malformed", "not an object", "no such file", "no such tool"],
)
def test_a_bad_call_is_answered_and_the_agent_goes_on(scaffold, bad):
    model = agent(bad, solve())
    rollout, verdict = attempt(scaffold, model)
    assert verdict.status == "passed"
    assert [m.role for m in rollout.messages] == ["assistant", "tool", "assistant", "tool", "assistant"]
    assert rollout.messages[1].is_error
    assert rollout.messages[1] in model.requests[-1].messages


def test_a_host_may_give_every_call_the_same_id(scaffold):
    there, back = move("notes.txt", "n"), move("n", "notes.txt")
    steps = [made._replace(id="call_0") for made in (there, back, there, back, solve())]
    rollout, verdict = attempt(scaffold, agent(*steps))
    assert verdict.status == "passed"
    assert [m.content for m in rollout.messages if m.role == "tool"] == ["Moved."] * 5


def test_the_turn_limit_is_the_same_for_all(scaffold):
    model = agent(*(call("get_file_info", path="new") for _ in range(99)))
    rollout, verdict = attempt(scaffold, model, max_turns=12, max_output=77)
    assert (rollout.ending, verdict.status) == ("turn_limit", "failed")
    assert [m.role for m in rollout.messages] == ["assistant", "tool"] * 12
    assert {request.max_output for request in model.requests} == {77}


@pytest.mark.parametrize(
    ("steps", "ending", "status"),
    [
        ([Reply(Message("assistant", tool_calls=(solve(),)), stop="length")], "output_limit", "failed"),
        ([Reply(Message("assistant", "No."), stop="refusal")], "refusal", "failed"),
        ([Overflow("too long")], "overflow", "overflow"),
        ([call("list_directory", path="."), Overflow("too long")], "outgrew_window", "failed"),
        ([solve(), ModelError("529")], "error", "error"),
    ],
)
def test_endings(scaffold, steps, ending, status):
    rollout, verdict = attempt(scaffold, agent(*steps))
    assert (rollout.ending, verdict.status) == (ending, status)


@pytest.mark.parametrize(("fault", "status"), [(SandboxError, "error"), (SandboxBroken, "failed")])
def test_a_sandbox_fault_ends_the_attempt(scaffold, fault, status):
    class Faulty(VirtualSandbox):
        def call(self, name, arguments):
            raise fault("gone")

    rollout, verdict = attempt(scaffold, agent(solve()), sandbox=Faulty())
    assert (verdict.status, rollout.error) == (status, "gone")


@pytest.mark.parametrize("error", [FatalModelError("bad key"), LookupError("the caller's own")])
def test_what_must_stop_a_run_passes_through(scaffold, error):
    with pytest.raises(type(error)):
        attempt(scaffold, agent(solve(), error))


def test_reasoning_is_passed_back(scaffold):
    thoughtful = Message("assistant", "Moving it.", (solve(),), reasoning={"signature": "abc"})
    model = agent(thoughtful)
    attempt(scaffold, model)
    assert model.requests[-1].messages[-2] == thoughtful


def test_a_question_in_words(scaffold):
    problem = make_problem([Message("user", f"Passage {n}. " * 100) for n in range(9)], "What is it?")
    rollout = roll_out(problem, agent("【Answer】 5", problem=problem), scaffold)
    assert (rollout.ending, rollout.answer) == ("finished", "【Answer】 5")


def test_one_instance_serves_episodes_at_once(scaffold):
    with ThreadPoolExecutor(4) as pool:
        attempts = pool.map(lambda n: attempt(scaffold, agent(*[solve()][: n % 2])), range(4))
    assert [verdict.status for _, verdict in attempts] == ["failed", "passed"] * 2


@pytest.mark.parametrize("name", BOUNDED)
def test_no_prompt_exceeds_the_budget_or_parts_a_call_from_its_result(name):
    problem = replace(PROBLEM, tree=Tree({**PROBLEM.tree, "big.txt": b"a long line of prose\n" * 900}))
    steps = [[call("read_text_file", path="big.txt") for _ in range(1 + n % 3)] for n in range(25)]
    model = agent(*steps, solve())
    rollout, _ = attempt(scaffold_named(name), model, problem, max_turns=30)
    assert rollout.ending == "finished"
    for request in model.requests:
        assert request.tokens == size(request) <= 2000
        assert_well_formed(request)


@pytest.mark.parametrize("name", BOUNDED)
def test_a_budget_too_small_for_the_request_costs_nothing(name):
    model = agent()
    rollout, verdict = attempt(scaffold_named(name), model, make_problem([], "Do it. " * 900, PROBLEM.tree))
    assert (verdict.status, model.requests) == ("overflow", [])
    assert "at least" in rollout.error
