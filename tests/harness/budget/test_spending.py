"""What a budget buys, and what the run says that it has spent."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import repeat

import pytest
from rich.console import Console

from rulekeep import write_report
from rulekeep.budget import prices
from rulekeep.budget.gate import BudgetGate, Claim, ModelCall
from rulekeep.budget.ledger import Spend, spent_in
from rulekeep.cli import main
from rulekeep.report.table import print_summary
from rulekeep.report.terminal import print_table
from rulekeep.report.words import dollars
from support.budgets import PRICE, run_on_a_budget
from support.runs import rows, run_tiny
from support.server import PROTOCOLS, Canned, Server

UPSTREAM = {"upstream_inference_cost": 5}


def test_what_is_started_is_finished_first_and_a_resume_throws_nothing_away(tmp_path):
    found = run_on_a_budget(tmp_path, PROTOCOLS[0], seed=1, limit=0.1, samples=6, turns=(3, 12))
    assert found.billed <= 0.1 and 2 <= found.results < 6 and found.unfinished <= 1
    assert found.asked_again == 0
    assert found.recorded_in_the_end == pytest.approx(found.billed_in_the_end, rel=0.02)


def test_a_later_attempt_waits_for_one_that_has_outgrown_its_reservation(tmp_path):
    gate, call = BudgetGate(tmp_path, 8, Spend(100, 1)), ModelCall("m", Spend(10))
    for attempt in (1, 2):
        assert gate.admit(attempt, Claim(Spend(15), Spend(95)))
    for attempt in (1, 2, 1):
        gate.enter(attempt, call)
        gate.leave(attempt, call, call.worst)
    with ThreadPoolExecutor() as pool:
        later = pool.submit(gate.enter, 2, call)
        waited = not wait([later], 0.1).done
        gate.release(1)
    assert waited and later.exception() is None


def test_retries_ask_the_budget_and_the_table_shows_what_broken_streams_cost(tmp_path):
    with Server(faults=repeat("cut")) as server:
        model = server.settings(price=PRICE, max_output=100, max_retries=2)
        run = run_tiny(tmp_path, model, samples=20, max_cost=0.03)
    spent = spent_in(tmp_path).cost
    assert 0 < sum(prices.cost(model, usage) for usage in server.usages) <= spent <= 0.03
    print_summary(run, console := Console(file=io.StringIO(), width=100))
    said = console.file.getvalue()
    assert "spent in all" in said and dollars(spent) in said and "free" not in said
    table = write_report(run).read_text(encoding="utf-8").partition('id="spent"')[2].partition("</table>")[0]
    assert "compat/local" in table and dollars(spent) in table


@pytest.mark.parametrize(
    ("name", "price", "said", "cost"),
    [
        ("openrouter/maker/unlisted", None, {"cost": 0.25}, 0.25),
        ("openrouter/maker/unlisted", None, {"cost": 0.25, "cost_details": UPSTREAM}, 0.25),
        ("openrouter/maker/unlisted", None, {"cost": 0.25, "cost_details": UPSTREAM, "is_byok": True}, 5.25),
        ("openrouter/maker/unlisted", None, {"cost": "much"}, None),
        ("openrouter/maker/unlisted", {"input": 1000, "output": 0}, {"cost": 0.25}, 1),
        ("compat/local", None, {"cost": 0.25}, None),
    ],
)
def test_the_cost_that_openrouter_reports_counts(tmp_path, name, price, said, cost):
    choice = {"message": {"content": "Done."}, "finish_reason": "stop"}
    reply = {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 2} | said}
    with Server(faults=[Canned(reply)]) as server:
        run_tiny(tmp_path, server.settings(name, price=price), samples=1)
    assert (rows(tmp_path)[0].get("cost"), spent_in(tmp_path).cost) == (cost, cost or 0)


def test_a_tiny_budget_is_shown_truly_and_a_resume_without_one_asks(tmp_path, capsys, monkeypatch):
    with Server() as server:
        run = run_tiny(tmp_path, server.settings(price=PRICE), samples=2, max_cost=0.001)
        assert "$0 of $0.0010 is spent" in run.problems[0]
        for stream in ("stdin", "stdout"):
            monkeypatch.setattr(getattr(sys, stream), "isatty", lambda: True, raising=False)
        for agreed in (False, True):
            monkeypatch.setattr("typer.confirm", lambda question, agreed=agreed: agreed)
            assert main(["run", f"--out={tmp_path}", "--workers=1"]) == (not agreed)
            assert "It has spent $0, and the 2 episodes left may take about $" in capsys.readouterr().out
            assert len(rows(tmp_path)) == 2 * agreed
    assert not (tmp_path / "budget-stop.json").exists()


@pytest.mark.parametrize("width", range(20, 90, 3))
def test_no_number_is_cut_in_a_narrow_terminal(width):
    row = ["anthropic/claude-opus-5-5", "1,200", "146M", "1.73B", "$170.73", "$6,475.70"]
    console = Console(file=io.StringIO(), width=width)
    print_table(console, ("model", "episodes", "likely tokens", "high", "likely cost", "high"), [row])
    said = console.file.getvalue()
    assert all(number in said.split() for number in row[1:]), said
