import errno
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

import rulekeep
from rulekeep.agents.loop import work
from rulekeep.agents.model import Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget.gate import BudgetGate, Claim, ModelCall, OverBudget
from rulekeep.budget.ledger import Spend, spent_in
from rulekeep.store.checkpoints import Checkpoints
from support.runs import offering, rows, run_tiny, says, solver
from support.scripted import Responder, as_reply, call
from support.server import Server

CALL = ModelCall("m", Spend(60, 0.6))


def costly(request):
    """As much as a call may cost: the whole prompt, and output to the limit."""
    return says(usage=Usage(request.tokens, request.max_output))


@pytest.mark.parametrize(
    ("limit", "flag"), [({"max_tokens": 20_000}, "tokens"), ({"max_cost": 0.02}, "cost")]
)
def test_a_budget_counts_calls_in_flight_and_holds_across_resumes(tmp_path, limit, flag):
    model, settings = (
        Responder(costly),
        {"samples": 12, "price": {"input": 1, "output": 1}, "max_output": 2000},
    )
    run = run_tiny(tmp_path, model, **settings, **limit)
    used = sum(row["input_tokens"] + row["output_tokens"] for row in rows(tmp_path))
    assert 15_000 < used <= 20_000 and used == spent_in(tmp_path).tokens
    assert not run.complete and run.problems[0].startswith(f"Stopped at --max-{flag}")
    assert sorted(row["index"] for row in rows(tmp_path)) == list(range(len(model.requests)))

    paid = len(model.requests)
    assert not run_tiny(tmp_path, model, **settings, **limit).complete and len(model.requests) == paid
    assert run_tiny(tmp_path, model, **settings).complete and len(model.requests) == 12


class Forgiving:
    def run(self, session):
        with suppress(Exception):
            work(session)


@pytest.mark.parametrize("scaffold", ["full", "forgiving"])
def test_an_attempt_that_the_budget_cuts_short_is_never_scored(tmp_path, scaffold):
    def endless(request):
        return replace(as_reply(call("list_directory", path=".")), usage=Usage(request.tokens, 4000))

    model = Responder(endless)
    plugins = [offering(endless=model), rulekeep.Plugin(scaffolds={"forgiving": Forgiving})]
    settings = {"domain": "fs", "scaffold": scaffold, "samples": 1, "max_tokens": 50_000}
    run = run_tiny(tmp_path, "plugin/endless", plugins=plugins, **settings)
    assert len(model.requests) > 1 and rows(tmp_path) == [] and run.left == 1
    assert 40_000 < spent_in(tmp_path).tokens <= 50_000


def test_a_budget_is_not_shared_among_more_attempts_than_it_can_finish(tmp_path):
    def slow(request):
        turns = sum(message.role == "assistant" for message in request.messages[request.past :])
        step = as_reply(call("list_directory", path=".")) if turns < 19 else says()
        return replace(step, usage=Usage(request.tokens, 10))

    run = run_tiny(tmp_path, Responder(slow), domain="fs", samples=8, max_tokens=200_000)
    kept = sum(row["input_tokens"] + row["output_tokens"] for row in rows(tmp_path))
    assert not run.complete and 100_000 < kept <= spent_in(tmp_path).tokens
    assert Checkpoints(tmp_path).count() <= 1, "Only the last to start may wait for a resume."


def test_a_reply_is_kept_when_the_budget_cannot_pay_its_judge(tmp_path):
    referee = Responder(lambda request: says("VERDICT: correct"))
    judge = ModelSettings(name="plugin/judge", max_output=1_000_000)
    settings = {"judge_model": judge, "judge_always": True, "max_tokens": 100_000}
    run = run_tiny(tmp_path, samples=1, plugins=[offering(judge=referee)], **settings)
    assert ([result.status for result in run.results()], referee.requests) == (["passed"], [])


def test_streams_that_broke_off_count_against_the_budget_and_refusals_do_not(tmp_path):
    with Server(solver("numeric"), faults=["cut", "429", "drop"]) as server:
        run_tiny(tmp_path / "retried", server.settings(), samples=1)
    assert len(server.usages) == 3
    assert spent_in(tmp_path / "retried").tokens == sum(one.input + one.output for one in server.usages)
    with Server(solver("numeric"), faults=["cut"]) as server:
        assert not run_tiny(tmp_path / "failed", server.settings(max_retries=0), samples=1).complete
    assert spent_in(tmp_path / "failed").tokens > server.usages[0].input


def test_a_torn_line_in_the_ledger_hides_no_later_call(tmp_path):
    model = Responder(lambda request: says(usage=Usage(100, 10)))
    run_tiny(tmp_path, model, samples=1)
    with (tmp_path / "spend.jsonl").open("a") as ledger:
        ledger.write('{"format": 1, "mod')
    run_tiny(tmp_path, model, samples=2)
    assert spent_in(tmp_path).tokens == 220


def test_a_call_that_cannot_be_entered_in_the_ledger_is_not_made(tmp_path, monkeypatch):
    def full(*arguments, **settings):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("rulekeep.budget.ledger.append", full)
    run = run_tiny(tmp_path, model := Responder(costly), samples=3)
    assert (model.requests, rows(tmp_path), run.left) == ([], [], 3)
    assert run.problems[0].endswith("Make room, then resume.")


def test_a_limit_on_cost_needs_a_price(tmp_path):
    with pytest.raises(rulekeep.InputError, match="needs the price of plugin/test"):
        run_tiny(tmp_path / "run", Responder(costly), max_cost=5)
    assert not (tmp_path / "run").exists()


def test_a_call_waits_for_room_that_calls_in_flight_may_give_back(tmp_path):
    gate = BudgetGate(tmp_path, 8, Spend(100, 1))
    assert gate.admit(1, Claim()) and gate.admit(2, Claim())
    gate.enter(1, CALL)
    assert not gate.admit(3, Claim(CALL.worst))
    with ThreadPoolExecutor() as pool:
        second = pool.submit(gate.enter, 2, CALL)
        gate.leave(1, CALL, Spend(10, 0.1))
        gate.release(1)
        second.result(30)
    gate.leave(2, CALL, CALL.worst)
    with pytest.raises(OverBudget):
        gate.enter(2, CALL)


def test_a_call_in_flight_at_a_kill_counts_at_its_worst(tmp_path):
    gate = BudgetGate(tmp_path, 8)
    gate.admit(1, Claim())
    gate.enter(1, CALL)
    assert BudgetGate(tmp_path, 8).spent() == CALL.worst


def test_rate_limits_halve_the_calls_at_once_and_successes_win_them_back(tmp_path):
    gate = BudgetGate(tmp_path, 8)
    gate.admit(1, Claim())
    for _ in range(8):
        gate.enter(1, CALL)
    for _ in range(8):
        gate.throttled("m")
    assert gate._paces["m"].allowed == 4
    entered = threading.Thread(target=gate.enter, args=(1, CALL), daemon=True)
    entered.start()
    for _ in range(4):
        gate.leave(1, CALL, Spend())
    assert gate._paces["m"].active == 4 and entered.is_alive()
    gate.enter(1, ModelCall("other", Spend()))
    gate.leave(1, CALL, Spend())
    entered.join(30)
    for _ in range(40):
        gate.leave(1, CALL, Spend())
        gate.answered(1, "m")
        gate.enter(1, CALL)
    assert gate._paces["m"].allowed == 8


def test_a_hosts_429_reaches_the_gate(tmp_path, monkeypatch):
    throttled = []
    monkeypatch.setattr(BudgetGate, "throttled", lambda gate, model: throttled.append(model))
    with Server(solver("numeric"), faults=["429", "500"]) as server:
        assert run_tiny(tmp_path, server.settings(), samples=1).complete
    assert throttled == ["compat/local"]
