"""`inspect eval` beside `rulekeep run`, on one scripted model behind one HTTP server."""

import fcntl
import os
import subprocess
import sys

import pytest

import rulekeep
from rulekeep.agents.model import Reply
from rulekeep.cli import main
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.messages import Message, ToolCall
from support.dialects import Refused
from support.runs import fallible, solver
from support.server import Server

pytestmark = pytest.mark.extra("inspect_ai")

GRID = {"domain": "fs,numeric", "task": "retention,revision", "edits": 1, "length": "6k", "seed": 3}
TOO_LONG = Refused(
    "Over the maximum context length.", 400, "invalid_request_error", "context_length_exceeded"
)


def scripted():
    models = {True: fallible("fs"), False: fallible("numeric")}
    return lambda request: models[bool(request.tools)](request)


def verdicts(folder):
    fields = {"status", "credit", "failure", "strict", "ending", "turns"}
    return {row.episode: row.model_dump(include=fields) for row in rulekeep.open_run(folder).results()}


def evaluate(tmp_path, server, monkeypatch, grid, status="success", **options):
    import inspect_ai

    from rulekeep.adapters.inspect_entry import episodes

    monkeypatch.setenv("LOCAL_API_KEY", "unused")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    [log] = inspect_ai.eval(
        episodes(out=str(tmp_path / "theirs"), **grid),
        model="openai-api/local/scripted",
        model_base_url=server.url,
        log_dir=str(tmp_path / "logs"),
        display="none",
        ctl_server=False,
        **options,
    )
    assert log.status == status, log.error
    return log


def test_a_live_episode_is_refused_before_any_call():
    from rulekeep.adapters.inspect_task import make_task

    with pytest.raises(rulekeep.InputError, match="cannot take --requests"):
        make_task(None, None, None, {"requests": 2, "condition": "zero-distance", "samples": 1, "workers": 1})


def test_inspect_eval_gives_the_verdicts_of_rulekeep_run(tmp_path):
    from inspect_ai.log import read_eval_log

    grid = GRID | {"samples": 3, "workers": 1}
    with Server(scripted()) as server:
        rulekeep.run(
            out=tmp_path / "ours", report=False, model="compat/scripted", base_url=server.url, **grid
        )
        flags = [f"-T{name}={value}" for name, value in (grid | {"out": "theirs"}).items()]
        flags += ["--model=openai-api/local/scripted", f"--model-base-url={server.url}", "--display=plain"]
        subprocess.run(
            [sys.executable, "-m", "inspect_ai", "eval", "rulekeep/episodes", "--ctl-server=false", *flags],
            cwd=tmp_path,
            env=os.environ | {"LOCAL_API_KEY": "unused", "XDG_DATA_HOME": str(tmp_path)},
            check=True,
        )
    ours = verdicts(tmp_path / "ours")
    log = read_eval_log(str(next((tmp_path / "logs").glob("*.eval"))))
    letters = {"passed": "C", "failed": "I"}
    assert {s.id: s.scores["verdict"].value for s in log.samples} == {
        episode: letters[verdict["status"]] for episode, verdict in ours.items()
    }
    assert verdicts(tmp_path / "theirs") == ours
    assert len({(episode.partition("-")[0], one["status"]) for episode, one in ours.items()}) == 4
    assert main(["compare", str(tmp_path / "ours"), str(tmp_path / "theirs")]) == 0
    assert main(["replay", str(tmp_path / "theirs")]) == 0
    assert all(row.input_tokens > 4000 for row in rulekeep.open_run(tmp_path / "theirs").results())


def calling(name, arguments, stop="tools"):
    return lambda request: Reply(
        Message("assistant", tool_calls=(ToolCall("a", name, arguments),)), stop=stop
    )


@pytest.mark.parametrize(
    ("model", "faults", "ending"),
    [
        (calling("read_text_file", '{"path": "no such file"}'), [], "turn_limit"),
        (calling("write_file", '{"path": "a", "content": "b"}', "length"), [], "output_limit"),
        (calling("list_directory", '{"path": "."}'), [TOO_LONG] * 2, "overflow"),
    ],
)
def test_limits_end_an_attempt_as_they_do_in_a_run(tmp_path, monkeypatch, model, faults, ending):
    grid = {"condition": "zero-distance", "samples": 1, "seed": 1, "max_turns": 2, "workers": 1}
    with Server(model, faults=faults) as server:
        rulekeep.run(
            out=tmp_path / "ours", report=False, model="compat/scripted", base_url=server.url, **grid
        )
        ours = [request.body["messages"][-1]["content"] for request in server.requests]
        server.requests.clear()
        evaluate(tmp_path, server, monkeypatch, grid)
        assert [request.body["messages"][-1]["content"] for request in server.requests] == ours
    assert verdicts(tmp_path / "theirs") == verdicts(tmp_path / "ours")
    assert [verdict["ending"] for verdict in verdicts(tmp_path / "theirs").values()] == [ending]


def test_another_solver_gets_the_tools_and_never_the_key_and_epochs_are_trials(tmp_path, monkeypatch):
    from inspect_ai.solver import generate

    grid = {"condition": "zero-distance", "samples": 2, "seed": 5, "workers": 1}
    with Server(solver()) as server:
        log = evaluate(tmp_path, server, monkeypatch, grid, solver=generate(), epochs=2)
    run = rulekeep.open_run(tmp_path / "theirs")
    assert sorted((row.index, row.trial) for row in run.results()) == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert sum(run.manifest.planned.values()) == 4
    assert {row.status for row in run.results()} == {"passed"}
    for sample in log.samples:
        assert not sample.target
        assert run.key(sample.id).evidence[0].rule not in str(sample.metadata)


def test_a_shell_is_refused():
    from rulekeep.adapters.inspect_entry import episodes

    with pytest.raises(rulekeep.InputError, match="rulekeep run"):
        episodes(tools="shell", condition="zero-distance", samples=1)


ONE = {"domain": "numeric", "condition": "zero-distance", "samples": 1, "seed": 5, "workers": 1}


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"message_limit": 2}, ("error", "error")),
        ({"token_limit": 100}, ("error", "error")),
        ({"turn_limit": 1}, ("failed", "turn_limit")),
    ],
)
def test_inspects_own_limits_are_named_and_scored_only_if_the_agent_met_them(
    tmp_path, monkeypatch, limit, expected
):
    with Server(solver()) as server:
        evaluate(tmp_path, server, monkeypatch, ONE | {"domain": "fs"}, **limit)
    [verdict] = verdicts(tmp_path / "theirs").values()
    assert (verdict["status"], verdict["ending"]) == expected


@pytest.mark.parametrize(("faults", "status"), [([], "passed"), ([TOO_LONG] * 3, "overflow")])
def test_another_solver_may_submit_its_answer_or_overflow(tmp_path, monkeypatch, faults, status):
    from inspect_ai.solver import basic_agent

    [episode] = rulekeep.generate(**ONE)
    with Server(
        calling("submit", f'{{"answer": "【Answer】 {episode.key.answer}"}}'), faults=faults
    ) as server:
        evaluate(tmp_path, server, monkeypatch, ONE, solver=basic_agent())
    assert verdicts(tmp_path / "theirs")[episode.id]["status"] == status


def test_a_suites_decoding_applies_unless_inspect_is_told_otherwise(tmp_path, monkeypatch):
    (suite := tmp_path / "suite.toml").write_text("[decoding]\nmax_output = 32000\ntemperature = 0.0")
    with Server(solver("numeric")) as server:
        for agent, own in (("a", {}), ("b", {"max_tokens": 99, "temperature": 0.5})):
            evaluate(tmp_path, server, monkeypatch, ONE | {"suite": str(suite), "agent": agent}, **own)
    assert [(r.body["max_tokens"], r.body["temperature"]) for r in server.requests] == [(32000, 0), (99, 0.5)]


def test_a_paid_sample_waits_for_the_lock(tmp_path, monkeypatch):
    flock, others = fcntl.flock, []

    def reply(request):
        others.append(RunWriter(tmp_path / "theirs"))
        return "No idea."

    def released_once_awaited(descriptor, operation):
        if others and operation == fcntl.LOCK_EX:
            others.pop().close()
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", released_once_awaited)
    with Server(reply) as server:
        evaluate(tmp_path, server, monkeypatch, ONE)
    assert (others, len(verdicts(tmp_path / "theirs"))) == ([], 1)


def test_another_eval_needs_its_own_label_and_a_retry_does_not(tmp_path, monkeypatch):
    import inspect_ai

    grid, replies = ONE | {"samples": 2}, iter([True, False])

    def reply(request):
        if next(replies, True):
            return "No idea."
        raise Refused("Not now.", 401, "authentication_error", "invalid_api_key")

    with Server(reply) as server:
        broken = evaluate(tmp_path, server, monkeypatch, grid, "error", max_samples=1)
        assert len(verdicts(tmp_path / "theirs")) == 1
        calls = len(server.requests)
        refused = evaluate(tmp_path, server, monkeypatch, grid, "error")
        assert "agent=LABEL" in refused.error.message
        assert len(server.requests) == calls
        [log] = inspect_ai.eval_retry(
            broken, log_dir=str(tmp_path / "logs"), display="none", ctl_server=False
        )
        assert log.status == "success", log.error
        evaluate(tmp_path, server, monkeypatch, grid | {"agent": "mine"})
    scaffolds = [row.scaffold for row in rulekeep.open_run(tmp_path / "theirs").rows()]
    assert scaffolds == ["inspect"] * 2 + ["inspect:mine"] * 2
