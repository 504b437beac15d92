"""The calls that test for a silent cut ask the budget, and never cost the reply that they test."""

import pytest

from rulekeep.budget.ledger import spent_in
from support.runs import rows, run_tiny
from support.server import Server

LONG = {"samples": 1, "condition": "full", "length": 4000, "concurrency": 1}


def compact(text):
    """So few tokens that the count is tested."""
    return len(text) // 8


def run(folder, server, **more):
    return run_tiny(folder, server.settings(max_retries=0, max_output=50), **LONG | more)


def replies(server):
    return sum(request.body["max_tokens"] == 50 for request in server.requests)


def billed(server):
    return sum(usage.input + usage.output for usage in server.usages)


@pytest.mark.parametrize("fault", ["500", "401"])
def test_a_fault_in_the_test_keeps_the_reply(tmp_path, fault):
    with Server(count=compact, states_window=False, faults=[None, fault]) as server:
        assert not run(tmp_path, server).complete
        assert run(tmp_path, server).complete
    assert (replies(server), rows(tmp_path)[-1]["status"]) == (1, "failed")
    assert spent_in(tmp_path).tokens == billed(server)


def test_a_test_that_the_budget_cannot_cover_waits_for_the_resume(tmp_path):
    with Server(states_window=False) as server:
        run(tmp_path / "first", server)
        size = server.usages[0].input
    # The count lies just under the window, and the budget holds one call.
    with Server(states_window=False) as server:
        model = server.settings(max_output=50, window=size + 10)
        limit = int(size * 1.9)
        assert not run_tiny(tmp_path / "run", model, max_tokens=limit, **LONG).complete
        assert 0 < billed(server) <= limit
        assert run_tiny(tmp_path / "run", model, **LONG).complete
    assert replies(server) == 1
    assert spent_in(tmp_path / "run").tokens == billed(server)


def test_a_reply_to_a_cut_prompt_is_not_scored_once_the_host_has_more_context(tmp_path):
    answers = iter(["Cut.", "", "Whole.", ""])
    host = Server(lambda request: next(answers), window=2048, cuts_silently=True, faults=[None, "500"])
    with host as server:
        assert not run(tmp_path, server).complete
        server.window = 100_000
        assert run(tmp_path, server).complete
    assert replies(server) == 2 and rows(tmp_path)[-1]["prompt_tokens"] > 2048
    assert spent_in(tmp_path).tokens == billed(server)
