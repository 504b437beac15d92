import json
import signal

import pytest

import rulekeep
from rulekeep.budget.ledger import spent_in
from rulekeep.runs.batching import Batching
from rulekeep.runs.execution import execute
from rulekeep.runs.runner import Runner
from support.runs import TINY, fallible, offering, rows, run_tiny, says, verdicts
from support.server import PROTOCOLS, Server

BATCHED = {"batch": True, "poll_seconds": 0, "samples": 4}


@pytest.fixture
def server():
    with Server(fallible("numeric")) as running:
        yield running


@pytest.mark.parametrize("name", PROTOCOLS[:2])
def test_a_batch_gives_the_live_verdicts_at_half_the_price(tmp_path, server, name):
    live = run_tiny(tmp_path / "live", server.settings(name), samples=4)
    batched = run_tiny(tmp_path / "batched", server.settings(name), **BATCHED)
    cost = sum(result.cost for result in batched.results())
    assert batched.complete and verdicts(batched.path) == verdicts(live.path)
    assert (len(server.batches.created), len(server.usages)) == (1, 8)
    assert cost == pytest.approx(sum(result.cost for result in live.results()) / 2)
    assert spent_in(batched.path).cost == pytest.approx(cost)


def test_a_resume_collects_a_batch_and_does_not_pay_again(tmp_path, server):
    server.batches.polls = 10**9
    plan = rulekeep.plan(model=server.settings(PROTOCOLS[0]), **TINY | BATCHED | {"poll_seconds": 1})
    ended = execute(
        plan,
        tmp_path,
        lambda progress: (
            progress.waiting_for and not progress.interrupted and signal.raise_signal(signal.SIGINT)
        ),
    )
    assert (ended.left, rows(tmp_path)) == (4, [])
    server.batches.polls = 1
    assert rulekeep.run(out=tmp_path, max_tokens=1, report=False).complete
    assert (len(server.batches.created), len(server.usages), len(rows(tmp_path))) == (1, 4, 4)


def test_only_the_requests_that_expired_are_sent_again(tmp_path, server):
    server.batches.expire_after = 3
    first = run_tiny(tmp_path, server.settings(PROTOCOLS[1]), **BATCHED)
    assert first.left == 1 and [row["status"] for row in rows(tmp_path)].count("error") == 1
    assert run_tiny(tmp_path, server.settings(PROTOCOLS[1]), **BATCHED).complete
    assert len(server.usages) == 4


def test_a_batch_that_was_never_confirmed_is_held_back_until_the_user_decides(tmp_path):
    with Server(fallible("numeric"), faults=["500"]) as server:
        for _ in range(2):
            run = run_tiny(tmp_path, server.settings(PROTOCOLS[0]), **BATCHED)
            assert run.left == 4 and "never confirmed" in run.problems[0] and len(server.requests) == 1
        [receipt] = (tmp_path / "batches").iterdir()
        assert json.loads(receipt.read_text())["id"] is None
        receipt.write_text(receipt.read_text().replace("null", '"unsent"'))
        run = run_tiny(tmp_path, server.settings(PROTOCOLS[0]), **BATCHED)
    assert run.complete and not receipt.exists()
    assert spent_in(tmp_path).cost == pytest.approx(sum(result.cost for result in run.results()))


def test_a_refused_batch_costs_nothing(tmp_path):
    with Server(faults=["401"]) as server:
        run = run_tiny(tmp_path, server.settings(PROTOCOLS[0]), **BATCHED)
    assert run.left == 4 and spent_in(tmp_path).tokens == 0 and not list((tmp_path / "batches").iterdir())


def test_a_budget_is_refilled_as_batches_turn_out_cheaper_than_their_worst(tmp_path, server):
    run = run_tiny(tmp_path, server.settings(PROTOCOLS[0]), **BATCHED, max_output=20_000, max_tokens=50_000)
    assert run.complete and len(server.batches.created) == 2


def test_a_run_with_nothing_to_batch_is_refused(server):
    with pytest.raises(rulekeep.InputError, match="single-turn"):
        rulekeep.plan(model=server.settings(PROTOCOLS[0]), **TINY | BATCHED | {"domain": "fs"})


def test_the_judge_gets_the_budget_that_a_batch_did_not_use(tmp_path, server):
    class Judge:
        calls = 0

        def reply(self, request):
            self.calls += 1
            return says("yes")

    judge = Judge()
    settings = {"judge_model": {"name": "plugin/j", "max_output": 20_000}, "judge_always": True}
    settings |= {"plugins": [offering(j=judge)], "max_output": 20_000, "max_tokens": 95_000, "concurrency": 1}
    run = run_tiny(tmp_path, server.settings(PROTOCOLS[0]), **BATCHED, **settings)
    assert run.complete and judge.calls == 4


def test_a_batch_that_is_collected_twice_is_settled_once(tmp_path, server, monkeypatch):
    def killed_on_collection(runner, jobs, run=Runner.run):
        if server.batches.created:
            raise KeyboardInterrupt
        run(runner, jobs)

    with monkeypatch.context() as patch:
        patch.setattr(Runner, "run", killed_on_collection)
        cut_short(tmp_path, server)
    settled = spent_in(tmp_path).cost
    run = rulekeep.run(out=tmp_path, report=False)
    cost = pytest.approx(sum(result.cost for result in run.results()))
    assert run.complete and settled == cost and spent_in(tmp_path).cost == cost


def test_a_kill_before_a_batch_is_sent_leaves_no_spend(tmp_path, server, monkeypatch):
    def killed(batching):
        raise KeyboardInterrupt

    monkeypatch.setattr(Batching, "send", killed)
    cut_short(tmp_path, server)
    assert (tmp_path / "spend.jsonl").exists() and spent_in(tmp_path).tokens == 0


def cut_short(folder, server):
    plan = rulekeep.plan(model=server.settings(PROTOCOLS[0]), **TINY | BATCHED)
    assert execute(plan, folder).left == 4
