"""A host that goes down, a reader that goes away, and a folder that does."""

import os
import shutil
import signal
import socket
import threading
import time
from itertools import chain, count, repeat

import pytest

from rulekeep.agents.models.connection import Connection
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget.ledger import spent_in
from rulekeep.cli import main
from rulekeep.runs import display, runner
from support.runs import rows, run_tiny, solver, start, wait_until
from support.server import Server

TINY = ["--domain=numeric", "--condition=zero-distance", "--seed=1", "--workers=1", "--model=compat/local"]


@pytest.fixture
def clock(monkeypatch):
    """Time passes only while a call waits to be tried again."""
    now = [0.0]
    monkeypatch.setattr(Connection, "_sleep", lambda _, seconds: now.append(now.pop() + seconds))
    monkeypatch.setattr("rulekeep.budget.outages.monotonic", lambda: now[0])
    return now


def down(clock, seconds, fault):
    yield None
    while clock[0] < seconds:
        yield fault


@pytest.mark.parametrize("fault", ["500", "529", "reset"])
def test_an_outage_of_ten_minutes_is_waited_out_and_costs_nothing(tmp_path, clock, fault):
    with Server(solver("numeric"), faults=down(clock, 600, fault)) as server:
        run_tiny(tmp_path, server.settings(retry_wait=1, max_outage=1200), samples=3, concurrency=1)
    assert [row["status"] for row in rows(tmp_path)] == ["passed"] * 3 and 600 <= clock[0] < 700
    assert spent_in(tmp_path).tokens == sum(usage.input + usage.output for usage in server.usages)


def test_a_call_that_was_sent_before_the_first_reply_waits_out_an_outage_too(tmp_path, clock, monkeypatch):
    pass_time = Connection._sleep

    def after_the_other_result(*arguments):
        while not rows(tmp_path):
            time.sleep(0.01)
        pass_time(*arguments)

    monkeypatch.setattr(Connection, "_sleep", after_the_other_result)
    with Server(solver("numeric"), faults=chain(["500"], down(clock, 600, "500"))) as server:
        run_tiny(tmp_path, server.settings(retry_wait=1, max_outage=1200), samples=2, concurrency=2)
    assert [row["status"] for row in rows(tmp_path)] == ["passed"] * 2


def test_a_host_that_stays_down_stops_its_model_and_leaves_the_other_episodes_untried(tmp_path, clock):
    with Server(solver("numeric"), faults=down(clock, 10**9, "500")) as server:
        run = run_tiny(tmp_path, server.settings(retry_wait=1, max_outage=1200), samples=9, concurrency=1)
    assert [row["status"] for row in rows(tmp_path)] == ["passed", "error", "error"]
    assert "Stopped calling compat/local" in run.problems[-1] and "--max-outage" in run.problems[-1]


def test_a_wrong_address_is_no_outage(tmp_path, clock):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        model = ModelSettings(name="compat/x", base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
        run = run_tiny(tmp_path, model, samples=3, concurrency=1)
    assert "Nothing answers at" in run.problems[0] and clock[0] < 5


def test_an_outage_gets_one_line_and_ctrl_c_does_not_wait_for_it(tmp_path, monkeypatch, capsys):
    ticks, look, over = count(), runner.Runner._look_at_hosts, threading.Event()

    def look_and_interrupt(self):
        look(self)
        if self._progress.outages and next(ticks) == 3:
            signal.raise_signal(signal.SIGINT)

    tries = count()
    monkeypatch.setattr(Connection, "_sleep", lambda *_: next(tries) > 3 and over.wait(60))
    monkeypatch.setattr(runner.Runner, "_look_at_hosts", look_and_interrupt)
    monkeypatch.setattr(display, "_OUTAGE_SECONDS", 0)
    with Server(solver("numeric"), faults=chain([None], repeat("500"))) as server:
        flags = [f"--base-url={server.url}", f"--out={tmp_path}", "--samples=3", "--concurrency=1"]
        assert main(["run", *TINY, *flags]) == 1
        over.set()
    assert capsys.readouterr().err.count("HTTP 500: Internal error. Waiting for the host") == 1
    assert [row["status"] for row in rows(tmp_path)] == ["passed"]


@pytest.mark.parametrize("stops", [[signal.SIGINT], [signal.SIGHUP] * 2])
def test_attempts_in_flight_are_finished_when_nobody_reads_the_output(tmp_path, stops):
    asked, answer, model = [], threading.Event(), solver("numeric")
    with Server(lambda request: (asked.append(1), answer.wait(60), model.reply(request))[2]) as server:
        flags = [f"--base-url={server.url}", f"--out={tmp_path}", "--samples=6", "--concurrency=2"]
        process = start("run", *TINY, *flags, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
        wait_until(lambda: len(asked) == 2, process)
        process.stdout.close()
        for stop in stops:
            os.kill(process.pid, stop)
            answer.wait(0.3)
        answer.set()
        assert process.wait(120) == 1
    assert len(rows(tmp_path)) == len(asked) < 6 and (tmp_path / "report.html").exists()


def test_a_folder_that_has_vanished_is_not_called_full(tmp_path, capsys):
    with Server(lambda request: shutil.rmtree(tmp_path / "run") or "5") as server:
        assert main(["run", *TINY, f"--base-url={server.url}", f"--out={tmp_path}/run", "--samples=1"]) == 1
    said = capsys.readouterr().out
    assert "has been moved or deleted" in said and "Make room" not in said
