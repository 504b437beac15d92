"""A memory is built once for a history, arm and trial. The calls are counted at a loopback host."""

import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import rulekeep
from rulekeep.budget.ledger import spent_in
from rulekeep.cli import main
from rulekeep.store.checkpoints import Checkpoints
from support.hosted_solver import hosted_solver
from support.runs import run_tiny
from support.scripted import Responder
from support.server import Server

GRID = {"domain": "numeric", "length": "6k", "samples": 1, "seed": 1, "workers": 1, "report": False}


def run(host, out, **settings):
    arm = {"model": "compat/local", "base_url": host.url, "price": {"input": 3, "output": 15}}
    return rulekeep.run(out=out, max_retries=0, **{"scaffold": "summary:2k"} | GRID | arm | settings)


def building(host):
    """How often each prompt that builds a memory was received."""
    prompts = (json.dumps(request.body["messages"]) for request in host.requests if request.body)
    # The host numbers its calls, which would tell two trials apart.
    prompts = (re.sub(r"served_\d+", "", prompt) for prompt in prompts)
    return Counter(prompt for prompt in prompts if "The next part of the conversation" in prompt)


def assert_counted_once(ended, host):
    results, billed = ended.results(), sum(usage.input + usage.output for usage in host.usages)
    assert ended.complete and len({ended.rollout(result).recalled for result in results}) == 1
    assert sum(r.input_tokens + r.output_tokens for r in results) == billed == spent_in(ended.path).tokens
    assert sum(result.cost for result in results) == pytest.approx(spent_in(ended.path).cost)


@pytest.mark.parametrize("scaffold", ["summary:2k", "notes:2k"])
def test_five_queries_build_it_once_in_each_trial(tmp_path, scaffold):
    with Server(hosted_solver(domain="numeric")) as host:
        ended = run(host, tmp_path, scaffold=scaffold, queries=5, trials=2)
    assert len(building(host)) > 3 and set(building(host).values()) == {2}
    assert_counted_once(ended, host)
    paid = [result for result in ended.results() if result.memory_tokens]
    assert sorted((result.query, result.trial) for result in paid) == [(0, 0), (0, 1)]
    assert {r.shared_replies for r in ended.results() if r.query} == {len(building(host))}
    assert all(result.prompt_tokens > 300 for result in ended.results())


def test_queries_with_different_output_limits_share_it(tmp_path):
    with Server(lambda request: "Done." if request.tools else "The gist.") as host:
        ended = run(host, tmp_path, domain="fs", length="8k", scaffold="summary:4k", queries=5)
    assert len({ended.episode(result.episode).problem.max_output for result in ended.results()}) > 1
    assert len(host.usages) == len(building(host)) + 5


def test_the_next_query_goes_on_where_the_first_failed_and_a_resume_pays_nothing_twice(tmp_path):
    with Server(hosted_solver(domain="numeric"), faults=[None, None, "500"]) as host:
        first = run(host, tmp_path, queries=4)
        assert [result.query for result in first.results() if result.status == "error"] == [0]
        ended = run(host, tmp_path, queries=5)
    assert sorted(building(host).values())[-2:] == [1, 2], "Only the call that failed is sent again."
    assert_counted_once(ended, host)
    assert {result.query for result in ended.results() if result.memory_tokens} == {0, 1}


def test_a_live_episode_reads_each_part_once_and_resumes_in_the_middle(tmp_path):
    notes, live = (f"Note {number}." for number in range(99)), {"requests": 4, "length": "8k"}
    with Server(lambda request: next(notes), faults=[*[None] * 9, "500"]) as host:
        [stopped] = run(host, tmp_path, **live).results()
        assert stopped.requests[0].status == "failed" and stopped.status == "error"
        ended = run(host, tmp_path, **live)
    [result] = ended.results()
    assert len(host.requests) - sum(not request.body for request in host.requests) == len(host.usages) + 1
    assert result.input_tokens + result.output_tokens == spent_in(tmp_path).tokens
    assert result.memory_tokens == sum(request.memory_tokens for request in result.requests) < 2.5 * 8000
    assert len({ended.rollout(request).recalled for request in result.by_request()}) == 4


def test_a_budget_stop_keeps_the_part_that_was_built(tmp_path):
    with Server(hosted_solver(domain="numeric"), count=lambda text: len(text)) as host:
        assert not run(host, tmp_path, queries=2, max_tokens=30_000, max_output=500).results()
        assert building(host) and spent_in(tmp_path).tokens <= 30_000
        ended = run(host, tmp_path, queries=2, max_output=500)
    assert set(building(host).values()) == {1}
    assert_counted_once(ended, host)


def test_its_cost_is_shown_apart_and_show_prints_what_it_held(tmp_path, capsys):
    def printed(*arguments):
        capsys.readouterr()
        main([*map(str, arguments)])
        return " ".join(capsys.readouterr().out.split())

    with Server(hosted_solver(domain="numeric")) as host:
        ended = run(host, tmp_path, queries=2)
    paid, free = sorted(ended.results(), key=lambda result: result.query)
    assert 0 < paid.memory_cost < paid.cost and free.memory_cost == 0
    assert "building memory memories tokens cost" in printed("report", tmp_path)
    assert "Building memory" in (tmp_path / "report.html").read_text()
    held = " ".join(ended.rollout(free).recalled.split())
    assert "<summary>" in held and f"What its memory held {held}" in printed("show", tmp_path, free.episode)


def test_the_estimate_counts_it_once(capsys):
    def estimate(queries):
        settings = {name: value for name, value in GRID.items() if name != "report"}
        [one] = rulekeep.plan(scaffold="summary:2k", queries=queries, **settings).estimates().values()
        return one

    one, five = estimate(1), estimate(5)
    assert five.memory_tokens == pytest.approx(one.memory_tokens, abs=5) and one.memory_tokens > 6000
    assert five.tokens - five.memory_tokens == pytest.approx(5 * (one.tokens - one.memory_tokens), abs=9)
    main(["run", "--domain", "numeric", "--length", "6k", "--scaffold", "summary:2k", "--dry-run"])
    assert "tokens of that on building memory" in capsys.readouterr().out


class Tally(rulekeep.Memory):
    """It changes with each recall, and its prompt there holds the request."""

    def __init__(self, session):
        self.session, self.kept = session, []

    def observe(self, job):
        self.kept.append(int(self.session.ask(f"Number this: {rulekeep.transcript(job)}")))

    def recall(self, request):
        self.kept.append(self.session.ask(f"Repeat this: {request.content}"))
        return json.dumps(self.kept)


def numbering(*first):
    def respond(request):
        prompt = request.messages[1].content
        return next(replies, "7") if prompt.startswith("Number") else prompt

    replies = iter(first)
    return Responder(respond)


def run_tally(out, model, memory=Tally, **settings):
    plugin = rulekeep.Plugin(scaffolds={"tally": memory}, models={"test": lambda settings: model})
    return run_tiny(out, "plugin/test", plugins=[plugin], scaffold="tally", samples=1, **settings)


def test_nothing_of_one_query_reaches_another(tmp_path):
    ended = run_tally(tmp_path, model := numbering(), queries=3)
    for result in ended.results():
        *numbers, own = json.loads(ended.rollout(result).recalled)
        assert set(numbers) == {7} and own == f"Repeat this: {ended.request(result.episode)}"
    assert len(model.requests) == len(numbers) + 2 * 3


def test_a_memory_that_asks_from_several_threads_gets_each_reply_back(tmp_path, monkeypatch):
    class Parallel(rulekeep.Memory):
        def observe(self, job):
            pass

        def recall(self, request):
            with ThreadPoolExecutor(4) as pool:
                return "".join(pool.map(self.session.ask, "abcd"))

    read = Checkpoints.read_memory
    monkeypatch.setattr(Checkpoints, "read_memory", lambda *given: time.sleep(0.05) or read(*given))
    ended = run_tally(tmp_path, model := numbering(), Parallel, queries=2)
    assert [ended.rollout(result).recalled for result in ended.results()] == ["abcd"] * 2
    assert len(model.requests) == 4 + 2


def test_a_reply_that_crashes_the_memory_is_not_kept(tmp_path):
    model = numbering("seven")
    [crashed] = run_tally(tmp_path, model).results()
    assert crashed.status == "error" and "ValueError" in crashed.error
    assert run_tally(tmp_path, model).complete
