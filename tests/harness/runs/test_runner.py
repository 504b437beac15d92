import gc
import threading
from collections import Counter

import pytest

import rulekeep
from rulekeep.agents.model import FatalModelError, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.runs import builders, preparation, runner
from rulekeep.runs.progress import FAILURES_IN_A_ROW
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.messages import ToolCall
from support.runs import TINY, offering, rows, run_tiny, says, solver, verdicts
from support.scripted import Responder, Scripted
from support.server import Server


def test_the_solver_passes_and_noop_fails_the_same_file_episodes(tmp_path):
    run = rulekeep.run(
        out=tmp_path, model="builtin/solver,builtin/noop", length="6k", samples=2, seed=1, report=False
    )
    results = run.results()
    assert run.complete and not run.problems
    assert Counter((r.model, r.status) for r in results) == {
        ("builtin/solver", "passed"): 2,
        ("builtin/noop", "failed"): 2,
    }
    assert len({r.episode for r in results}) == len(list((tmp_path / "histories").iterdir())) == 2
    passed = next(r for r in results if r.status == "passed")
    assert passed.length == 6000 >= passed.tokens == passed.prompt_tokens
    assert run.rollout(passed).messages[0].tool_calls
    files = {path: content for path, content in run.key(passed.episode).goal_tree.items() if content}
    assert files.items() <= run.outcome(passed).items()


def test_a_run_goes_sample_by_sample_across_cells_and_arms(tmp_path):
    run_tiny(
        tmp_path, "builtin/noop", scaffold="full,window", domain="numeric,string", samples=3, concurrency=1
    )
    assert [(row["index"], row["domain"], row["scaffold"]) for row in rows(tmp_path)] == [
        (index, domain, scaffold)
        for index in range(3)
        for domain in ("numeric", "string")
        for scaffold in ("full", "window")
    ]


def test_the_first_query_ends_before_the_others_start_together(tmp_path):
    together, events = threading.Barrier(3), []

    def respond(request):
        events.append("start")
        if len(events) > 1:
            together.wait(30)
        events.append("end")
        return says()

    model = Responder(respond)
    run = run_tiny(tmp_path, model, samples=1, queries=4)
    assert run.complete and events[:2] == ["start", "end"]
    assert all(request.reused for request in model.requests)
    assert len({tuple(request.messages[:-1]) for request in model.requests}) == 1
    assert len(list((tmp_path / "histories").iterdir())) == 1
    assert len({run.episode(result.episode).problem.request for result in run.results()}) == 4


@pytest.mark.parametrize(("settings", "most"), [({"concurrency": 3}, 3), ({"tokens_in_flight": 1}, 1)])
def test_what_is_in_flight_is_bounded(tmp_path, monkeypatch, settings, most):
    seen, wait = [], runner.Runner._wait
    monkeypatch.setattr(
        runner.Runner, "_wait", lambda r: (seen.append((len(r._running), len(r._live))), wait(r))
    )
    together = threading.Barrier(most)
    run = run_tiny(
        tmp_path, Responder(lambda request: (together.wait(30), says())[1]), samples=12, **settings
    )
    assert run.complete
    assert max(running for running, _ in seen) == most
    assert max(live for _, live in seen) == (1 if most == 1 else most + 2)


def test_a_finished_episode_leaves_memory(tmp_path):
    held = []

    def respond(request):
        if len(model.requests) in (10, 40):
            held.append(sum(type(one) is Episode and one.seed == 987 for one in gc.get_objects()))
        return says()

    run_tiny(tmp_path, model := Responder(respond), samples=40, seed=987, concurrency=1)
    assert len(held) == 2 and all(1 <= count <= 6 for count in held)


def test_endless_429s_are_errors_after_bounded_retries_and_are_redone_on_resume(tmp_path):
    with Server(solver("numeric"), faults=["429"] * 6) as server:
        run = run_tiny(tmp_path, server.settings(max_retries=2), samples=2, concurrency=1)
        assert [result.status for result in run.results()] == ["error", "error"]
        assert (len(server.requests), run.complete, run.left) == (6, False, 2)
        resumed = rulekeep.run(out=tmp_path, report=False)
    assert [result.status for result in resumed.results()] == ["passed", "passed"]


def test_a_stream_that_ends_early_is_retried_and_never_scored(tmp_path):
    with Server(solver("numeric"), faults=["cut", "empty"]) as server:
        run_tiny(tmp_path, server.settings(), samples=1)
    assert ([row["status"] for row in rows(tmp_path)], len(server.requests)) == (["passed"], 3)


def test_malformed_tool_arguments_are_the_models_own_failure(tmp_path):
    run = run_tiny(tmp_path, Scripted(ToolCall("c", "move_file", '{"source": ')), domain="fs", samples=1)
    [result] = run.results()
    assert (result.status, run.complete) == ("failed", True)
    assert run.rollout(result).messages[1].is_error


def test_cached_tokens_are_priced_once_and_an_unknown_price_stays_unknown(tmp_path):
    model = Responder(lambda request: says(usage=Usage(input=1000, output=10, cache_read=900)))
    price = {"input": 10, "output": 100, "cache_read": 1}
    [priced] = run_tiny(tmp_path / "a", model, samples=1, price=price).results()
    [unpriced] = run_tiny(tmp_path / "b", model, samples=1).results()
    assert priced.cost == pytest.approx((100 * 10 + 900 * 1 + 10 * 100) / 1e6)
    assert (unpriced.cost, unpriced.input_tokens, unpriced.cache_read_tokens) == (None, 1000, 900)


def test_a_fatal_error_stops_that_model_and_no_other(tmp_path):
    refused = Responder(lambda request: FatalModelError("Bad key."))
    plugin = offering(refused=refused, fine=Responder(lambda request: says()))
    run = run_tiny(tmp_path, "plugin/refused,plugin/fine", plugins=[plugin], samples=4, concurrency=1)
    assert len(refused.requests) == 1
    assert Counter(result.model for result in run.results()) == {"plugin/refused": 1, "plugin/fine": 4}
    assert run.problems == ["Stopped calling plugin/refused. Bad key."]


def test_a_fault_in_a_plug_in_is_an_error_with_its_place_and_does_not_go_on_for_ever(tmp_path):
    run = run_tiny(tmp_path, Responder(lambda request: 1 / 0), samples=1, trials=40, concurrency=1)
    assert len(run.results()) == FAILURES_IN_A_ROW and run.left == 40
    assert run.results()[0].error.startswith("ZeroDivisionError: division by zero (test_runner.py, line")


def test_a_history_that_cannot_be_built_is_reported_and_the_rest_run(tmp_path, monkeypatch):
    build = preparation.build

    def failing(spec, seed, index, *rest):
        if index == 1:
            raise SearchFailed("novel", "no query is left")
        return build(spec, seed, index, *rest)

    monkeypatch.setattr(preparation, "build", failing)
    run = run_tiny(tmp_path, samples=3)
    assert (sorted(result.index for result in run.results()), run.left) == ([0, 2], 1)
    assert "sample 1" in run.problems[0] and "no query is left" in run.problems[0]


@pytest.mark.parametrize(("always", "asked"), [(None, 0), (True, 2)])
def test_the_judge_is_asked_and_paid_only_when_it_decides_or_is_told_to(tmp_path, always, asked):
    referee = Responder(lambda request: says("VERDICT: correct", Usage(1000, 0)))
    judge = ModelSettings(name="plugin/judge", price={"input": 1, "output": 1})
    run = run_tiny(
        tmp_path, samples=2, plugins=[offering(judge=referee)], judge_model=judge, judge_always=always
    )
    assert len(referee.requests) == asked
    assert sum(result.cost for result in run.results()) == pytest.approx(0.001 * asked)
    assert {result.judge for result in run.results()} == {"plugin/judge" if always else None}


def test_stored_episodes_are_repeated_on_another_model_with_no_generator(tmp_path, monkeypatch):
    first = run_tiny(tmp_path / "first", "builtin/noop", domain="fs,numeric", samples=2)
    monkeypatch.setattr("rulekeep.tasks.build.builder.Builder.__init__", None)
    again = rulekeep.run(out=tmp_path / "again", episodes=first.path, model="builtin/solver", report=False)
    assert verdicts(again.path).keys() == verdicts(first.path).keys()
    assert {result.status for result in again.results()} == {"passed"}
    with pytest.raises(rulekeep.InputError, match=r"are fixed\. Leave out --length"):
        rulekeep.plan(episodes=first.path, length="8k")


def test_worker_processes_build_the_same_episodes(monkeypatch):
    alone = list(rulekeep.generate(**TINY, samples=3))
    monkeypatch.setattr(builders, "SECONDS_BEFORE_PROCESSES", 0)
    monkeypatch.setattr(
        "rulekeep.tasks.build.builder.Builder.__init__", None
    )  # So this process cannot build.
    assert list(rulekeep.generate(**TINY | {"workers": 2}, samples=3)) == alone


@pytest.mark.docker
@pytest.mark.parametrize("tools", ["files", "shell"])
def test_the_solver_passes_in_containers(tmp_path, tools):
    run = run_tiny(tmp_path, domain="fs", tools=tools, sandbox="docker", samples=2)
    assert [(result.status, result.sandbox) for result in run.results()] == [("passed", "docker")] * 2
    assert all(image.startswith("sha256:") for image in run.manifest.images.values()) and run.manifest.images
    assert [replayed.mismatch for replayed in rulekeep.replay(tmp_path, "docker")] == [None, None]
