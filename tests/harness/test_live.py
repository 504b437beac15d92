"""Several scored requests in one conversation: how they are delivered, judged, stored and resumed."""

import csv
import json
import threading
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import pytest

import rulekeep
from rulekeep import Environment, InputError
from rulekeep.adapters.record import judged
from rulekeep.agents.history import EARLIER
from rulekeep.agents.loop import work
from rulekeep.agents.model import ModelError, Overflow, Reply, Request, Usage
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.scaffolds.plain import Full
from rulekeep.budget.ledger import spent_in
from rulekeep.cli import main
from rulekeep.report.live_section import retention
from rulekeep.report.scores import read_scores
from rulekeep.runs.plan import make_plan
from rulekeep.runs.rederive import rederive
from rulekeep.runs.rescore import rescore
from rulekeep.sandbox.replay import ReplayMismatch
from rulekeep.store.manifest import AttemptId
from rulekeep.tasks.feedback import is_feedback
from rulekeep.tasks.messages import Message, from_chat, render, to_chat, tool_from_chat
from rulekeep.tasks.text.tokens import get_tokenizer
from support.hosted_solver import hosted_solver
from support.live import GRID, live, number_of, solver_but
from support.runs import offering, rows, run_tiny, says, start, wait_until
from support.scripted import USAGE, Responder, Scripted, call
from support.server import PROTOCOLS, Server

BACKENDS = ["virtual", pytest.param("docker", marks=pytest.mark.docker)]
WRONG = "【Answer】 -987654"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "not-a-key")


def statuses(verdicts):
    return [verdict.status for verdict in verdicts]


def played(episode, model, scaffold=None, **settings):
    with Environment(episode, **settings) as environment:
        return environment.play(model, scaffold or Full())


def run_live(out, model, **settings):
    return run_tiny(out, model, **GRID | settings)


@pytest.mark.parametrize("sandbox", BACKENDS)
def test_a_wrecked_workspace_fails_its_own_request_and_no_other(sandbox):
    episode = live()
    top = {path.partition("/")[0] for path in episode.requests[1].problem.tree}
    wreck = iter([[call("move_file", source=name, destination=f"{name}.old") for name in top]])
    model = solver_but(episode, {2: lambda request: next(wreck, "Done.")})
    environment = played(episode, model, sandbox=sandbox)
    assert statuses(environment.verdicts()) == ["passed", "failed", "passed"]
    assert any(".old" in path for path in environment.work[1].outcome)
    assert environment.judge().status == "failed"


@pytest.mark.docker
def test_a_container_really_replays_the_later_stretches():
    episode = live(condition="full", length="16k")
    messages = list((last := episode.requests[-1].problem).messages)
    place = next(n for n, message in enumerate(messages) if message.role == "tool")
    messages[place] = messages[place]._replace(content="Never printed.")
    forged = replace(episode.requests[-1], problem=replace(last, messages=tuple(messages)))
    with pytest.raises(ReplayMismatch, match="Never printed"):
        played(replace(episode, requests=(*episode.requests[:-1], forged)), Scripted(), sandbox="docker")


@pytest.mark.docker
def test_a_broken_container_fails_one_request_and_is_replaced():
    episode = live(tools="shell")
    cripple = "python3 -c 'import resource; resource.prlimit(1, resource.RLIMIT_NOFILE, (3, 3))'"
    environment = played(episode, solver_but(episode, {2: call("shell", command=cripple)}), sandbox="docker")
    assert statuses(environment.verdicts()) == ["passed", "failed", "passed"]
    assert environment.work[1].rollout.ending == "broke_sandbox"


def test_a_scaffold_gets_a_conversation_that_only_grows_and_keeps_its_state():
    class Notebook(list):
        def close(self):
            closed.append(self)

    class Watching:
        def run(self, session):
            session.keep("notebook", Notebook).append(session.problem)
            work(session)

    closed, episode = [], live(feedback="verdict")
    environment = played(episode, solver_but(episode, {}), Watching())
    [problems] = closed
    assert [one.request for one in problems] == [one.problem.request for one in episode.requests]
    for (before, after), done in zip(pairwise(problems), environment.work, strict=False):
        own = after.messages[len(before.messages) :][: len(done.rollout.messages)]
        assert after.messages[: len(before.messages)] == before.messages
        assert render(own) == render(done.rollout.messages)
        assert after.tokens == get_tokenizer().count(after.text)


@pytest.mark.parametrize("kind", ["none", "verdict", "correction"])
def test_play_and_step_deliver_the_same_feedback(kind):
    episode = live(domain="numeric", feedback=kind)
    played(episode, model := solver_but(episode, {1: WRONG}))
    told = [message.content for message in model.requests[-1].messages if is_feedback(message)]
    assert ["wrong" in text for text in told] == ([] if kind == "none" else [True, False])
    corrected = [one.correction in "".join(told) for one in episode.requests]
    assert corrected == [kind == "correction", False, False]

    with Environment(episode) as environment:
        (chats, tools), rewards = environment.reset(), []
        while not environment.over:
            sent = Request([*map(from_chat, chats)], [*map(tool_from_chat, tools)])
            step = environment.step(reply := to_chat(model.reply(sent).message))
            chats, rewards = [*chats, reply, *step.messages], [*rewards, step.reward]
    assert rewards == [0, 1, 1]
    assert sent.messages == model.requests[2].messages


def cut_short(stop):
    unfinished = call("move_file")._replace(arguments='{"source": "a')
    return Reply(Message("assistant", "No.", (unfinished,)), USAGE, stop)


@pytest.mark.parametrize(
    "protocol",
    [
        PROTOCOLS[0],
        *(pytest.param(name, marks=pytest.mark.slow) for name in (*PROTOCOLS[1:], "compat/mistral-large")),
    ],
)
def test_a_limit_fails_one_request_and_leaves_a_history_that_a_host_accepts(protocol):
    episode = live(requests=4, feedback="verdict")
    steps = {1: call("list_directory", path="."), 2: cut_short("length"), 3: cut_short("refusal")}
    with Server(solver_but(episode, steps), thinking=True, takes_bare_calls=True) as server:
        environment = played(episode, open_model(server.settings(protocol)), max_turns=6)
    assert [one.rollout.ending for one in environment.work[:3]] == ["turn_limit", "output_limit", "refusal"]
    assert statuses(environment.verdicts()) == ["failed", "failed", "failed", "passed"]
    roles = [message.role for message in environment.conversation().messages]
    assert ("tool", "user") not in pairwise(roles)


@pytest.mark.parametrize("protocol", PROTOCOLS[:2])
@pytest.mark.parametrize("domain", [pytest.param("fs", marks=pytest.mark.slow), "numeric"])
def test_each_request_reads_the_conversation_before_it_from_the_cache(protocol, domain):
    episode = live(domain=domain, condition="full", length="16k", feedback="verdict")
    with Server(solver_but(episode, {})) as server:
        environment = played(episode, open_model(server.settings(protocol)))
    for before, after in pairwise(one.rollout.calls[0] for one in environment.work):
        assert after.cache_read >= before.input > 1000


def test_an_overflow_in_the_middle_of_a_request_is_no_failure(tmp_path):
    def overflows(request):
        return call("list_directory", path=".") if request.messages[-1].role == "user" else Overflow("Full.")

    model = solver_but(live(), {2: overflows})
    run = run_live(tmp_path, model, domain="fs")
    [row] = run.results()
    assert (row.status, statuses(row.requests)) == ("overflow", ["passed", "overflow", "overflow"])
    assert [record["score"] for record in rulekeep.load_results(run)] == [1, None, None]
    assert 3 not in {number_of(live(), request) for request in model.requests}


def test_a_row_holds_each_request_and_adds_them_up(tmp_path, capsys):
    episode = live(domain="numeric", requests=4, feedback="correction")
    run = run_live(tmp_path / "run", solver_but(episode, {2: WRONG}), requests=4, feedback="correction")
    [row] = rows(run.path)
    assert (row["status"], row["turns"]) == ("failed", 4)
    assert row["input_tokens"] + row["output_tokens"] == spent_in(run.path).tokens
    assert row["requests"][1]["input_tokens"] == USAGE.input
    assert [one["status"] for one in row["requests"]] == ["passed", "failed", "passed", "passed"]
    assert [one["dials"] for one in row["requests"]][:2] == [one.dials for one in episode.requests[:2]]
    assert len({one.draw for one in read_scores(run).rows}) == 1

    assert main(["report", str(run.path), "--csv", str(tmp_path / "all.csv")]) == 0
    assert "4 of 4 requests scored" in capsys.readouterr().out
    records = csv.DictReader((tmp_path / "all.csv").read_text().splitlines())
    assert [(one["request"], one["score"]) for one in records] == [*zip("1234", "1011", strict=True)]

    assert main(["show", str(run.path), "--status", "failed"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "Request 2 of 4" in shown and WRONG in shown and episode.requests[1].correction in shown
    assert main(["show", str(run.path), "--request", "3", "--prompt"]) == 0
    prompt = capsys.readouterr().out
    assert WRONG in prompt and prompt.rstrip().endswith(episode.requests[2].problem.request.content.rstrip())

    assert main(["export", str(run.path), "--format", "sft", "--out", str(tmp_path / "sft.jsonl")]) == 0
    messages = json.loads((tmp_path / "sft.jsonl").read_text())["messages"]
    assert [one["weight"] for one in messages if "weight" in one] == [1, 0, 1, 1]


def test_kinds_of_feedback_are_told_apart_and_compared_request_by_request(tmp_path):
    run = run_live(tmp_path, "builtin/solver", feedback="none,correction", samples=2)
    assert [one.kind for one in retention(read_scores(run))] == [
        "retention, correction feedback",
        "retention, no feedback",
    ]
    [found] = rulekeep.compare(run, across="feedback").differences
    assert (found.paired, found.unit, found.episodes, found.draws) == (True, "request", 6, 2)


def test_requests_since_a_correction_count_by_rule_and_end_with_its_revision():
    asked = [("a", None), ("b", None), ("a", None), ("a", None), ("a", 0), ("a", 1), ("a", 2)]
    episode, wrong = live(domain="numeric", requests=7, feedback="correction"), (1, 4, 6)
    requests = [
        replace(request, dials={"procedure": name, "since_revision": since})
        for request, (name, since) in zip(episode.requests, asked, strict=True)
    ]
    ended = played(replace(episode, requests=requests), solver_but(episode, dict.fromkeys(wrong, WRONG)))
    manifest = SimpleNamespace(cells={"cell": episode.spec})
    row = judged(manifest, AttemptId("cell", 0, 0, "model", "full", 0), ended)
    assert [one.dials.get("since_correction") for one in row.requests] == [None, None, 0, 1, None, None, 0]


def test_replay_and_rescore_find_a_wrong_verdict_on_a_later_request(tmp_path):
    run_live(tmp_path / "run", solver_but(live(), {2: "Done."}), domain="fs")
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "run.zip")]) == 0
    assert [one[1:] for one in rederive(tmp_path / "run.zip")] == [("calls", None)]
    [row] = rows(tmp_path / "run")
    forged = row | {"status": "passed", "requests": [one | {"status": "passed"} for one in row["requests"]]}
    (tmp_path / "run" / "results.jsonl").write_text(json.dumps(forged) + "\n")
    assert next(rederive(tmp_path / "run")).mismatch.startswith("at request 2, its status")
    assert rescore(tmp_path / "run").statuses == {("passed", "passed"): 2, ("passed", "failed"): 1}
    assert rows(tmp_path / "run")[-1] == row


def test_an_error_loses_no_paid_request(tmp_path):
    steps = {3: ModelError("Down.")}
    model = solver_but(live(domain="numeric"), steps)
    [row] = run_live(tmp_path, model).results()
    assert (row.status, statuses(row.requests)) == ("error", ["passed", "passed", "error"])
    steps.clear()
    [row] = run_live(tmp_path, model).results()
    assert (row.status, [one.reused_replies for one in row.requests]) == ("passed", [1, 1, 0])
    assert len(model.requests) == 4


def test_a_budget_holds_over_all_requests_and_a_stop_in_the_middle_loses_nothing(tmp_path):
    model = Responder(lambda request: says(usage=Usage(9000, 0)))
    stopped = run_live(tmp_path, model, max_tokens=20_000)
    assert not stopped.results() and 0 < len(model.requests) < 3 and spent_in(tmp_path).tokens <= 20_000
    [row] = run_live(tmp_path, model, max_tokens=90_000).results()
    assert (len(row.requests), len(model.requests), row.input_tokens) == (3, 3, 27_000)


def test_a_judge_votes_once_on_each_request_that_needs_it(tmp_path):
    episode, judge = live(domain="numeric"), Responder(lambda request: says("VERDICT: correct"))
    wordy = f"I make it {episode.requests[1].key.answer}."
    [row] = run_live(tmp_path, solver_but(episode, {2: wordy})).results()
    assert (row.status, statuses(row.requests)) == ("unjudged", ["passed", "unjudged", "passed"])
    for _ in range(2):
        rescore(tmp_path, "plugin/judge", plugins=[offering(judge=judge)])
    [row] = rulekeep.open_run(tmp_path).results()
    assert (row.status, row.judge, len(judge.requests)) == ("passed", "plugin/judge", 1)


def test_a_reply_that_a_host_never_takes_back_is_given_up_without_those_before_it(tmp_path):
    episode, replies = live(domain="numeric"), iter(["poison"])
    steps = {
        2: lambda request: next(replies, WRONG),
        3: lambda request: ModelError("Refused.") if "poison" in render(request.messages) else WRONG,
    }
    model = solver_but(episode, steps)
    for _ in range(3):
        run_live(tmp_path, model)
    assert [row["status"] for row in rows(tmp_path)] == ["error", "error", "failed"]
    assert [number_of(episode, request) for request in model.requests] == [1, 2, 3, 3, 2, 3]


def test_a_kill_at_request_7_of_10_resumes_there(tmp_path):
    episode, reached, killed = (
        live(domain="numeric", requests=10, feedback="correction"),
        [],
        threading.Event(),
    )
    solver = solver_but(episode, {2: WRONG})

    def respond(request):
        reached.append(number_of(episode, request))
        if reached[-1] == 7:
            killed.wait()
        return solver.reply(request)

    with Server(Responder(respond)) as server:
        flags = GRID | {"domain": "numeric", "requests": 10, "feedback": "correction", "out": tmp_path}
        flags |= {"model": "compat/local", "base-url": server.url}
        process = start("run", *(f"--{name}={value}" for name, value in flags.items()))
        wait_until(lambda: 7 in reached, process)
        process.kill()
        process.communicate()
        killed.set()
        assert rows(tmp_path) == []
        [row] = rulekeep.run(out=tmp_path, report=False, workers=1).results()
    assert reached == [1, 2, 3, 4, 5, 6, 7, 7, 8, 9, 10]
    assert [one.reused_replies for one in row.requests] == [1] * 6 + [0] * 4
    assert statuses(row.requests) == ["passed", "failed", *["passed"] * 8]


def test_under_window_the_solver_forgets_where_the_window_ends(tmp_path):
    budget = 3000
    grid = {"condition": "full", "length": "10k", "requests": 6, "samples": 8}
    run = run_live(tmp_path, "builtin/solver", scaffold=f"window:{budget}", **grid)
    kept, lost = [], []
    for row in run.results():
        episode, added = run.episode(row.episode), 0
        fixed = get_tokenizer().count(render([episode.problem.prefix, EARLIER]))
        for result, request in zip(row.by_request(), episode.requests, strict=True):
            start = min(evidence.tokens[0] for evidence in request.key.evidence)
            # All the agent's earlier turns may lie between the evidence and the request.
            if fixed + request.problem.tokens - start + added <= budget:
                kept.append(result)
            elif request.dials["distance"] > budget:
                lost.append(result)
            added += get_tokenizer().count(render(run.rollout(result).messages))
    assert min(len(kept), len(lost)) >= 8
    assert (set(statuses(kept)), set(statuses(lost))) == ({"passed"}, {"failed"})
    [found] = retention(read_scores(run))
    nearest, farthest = (
        pick(one.dials["distance"] for one in part) for pick, part in ((max, kept), (min, lost))
    )
    assert nearest * 0.97 <= found.decay.half_life.value <= min(farthest, budget * 1.1)


@pytest.mark.slow
def test_the_estimate_and_fit_count_every_request(tmp_path):
    with Server(hosted_solver(), window=64_000, keep_requests=False) as server:
        model = server.settings("compat/local", window=64_000)
        grid = GRID | {"condition": "full", "length": "64k", "requests": 5, "model": [model], "fit": True}
        [estimate] = make_plan(None, None, grid).estimates().values()
        [row] = rulekeep.run(out=tmp_path, report=False, **grid).results()
    assert row.tokens < 64_000 and row.status == "passed"
    assert estimate.tokens / 2 < spent_in(tmp_path).tokens < estimate.tokens * 1.2 < estimate.high_tokens


def test_a_way_in_that_cannot_go_on_says_so_first(tmp_path, capsys):
    flags = [f"--{name}={value}" for name, value in GRID.items()]
    assert main(["checkout", "--to", str(tmp_path / "to"), "--out", str(tmp_path / "run"), *flags]) == 2
    assert "cannot take --requests" in capsys.readouterr().err and not [*tmp_path.iterdir()]
    with Server() as server, pytest.raises(InputError, match="one request each"):
        make_plan(
            None, None, GRID | {"domain": "numeric", "batch": True, "model": [server.settings(PROTOCOLS[0])]}
        )


def test_a_request_before_any_edit_counts_under_no_kind_of_revision(tmp_path):
    run = rulekeep.run(**GRID, domain="numeric", edits=1, revision="silent", out=tmp_path, report=False)
    first, *_, last = (row.dials for row in read_scores(run).rows)
    assert (first.get("revision"), last["revision"]) == (None, "silent")
