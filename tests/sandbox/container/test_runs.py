"""Whole runs on the Docker backend."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rulekeep.cli import main
from rulekeep.runs.store import open_run
from rulekeep.sandbox.container import engine
from support.sandboxes import derive_image, eventually

pytestmark = pytest.mark.docker


def test_after_kill_9_no_container_is_left_and_a_resume_completes_the_run(tmp_path):
    image = derive_image("rulekeep-test:killed", f"LABEL folder={tmp_path}")
    out = tmp_path / "run"
    flags = [
        "run",
        "--sandbox",
        "docker",
        "--image",
        image,
        "--length",
        "8k",
        "--samples",
        "8",
        "--seed",
        "1",
    ]
    flags += ["--concurrency", "2", "--out", str(out)]
    results = out / "results.jsonl"

    with engine.connect() as client:

        def containers(**filters):
            return client.containers(all=True, filters={"label": f"folder={tmp_path}", **filters})

        with subprocess.Popen(
            [sys.executable, "-m", "rulekeep", *flags], stdout=subprocess.DEVNULL
        ) as harness:
            try:
                eventually(lambda: results.exists() and results.read_bytes() and containers(status="running"))
            finally:
                harness.send_signal(signal.SIGKILL)
        eventually(lambda: not containers(status="running"))
        before = open_run(out).results()
        assert 0 < len(before) < 8
        assert main(flags) == 0
        assert containers() == []
        client.remove_image(image)

    rows = list(open_run(out).rows())
    assert [(row.status, row.sandbox) for row in rows] == [("passed", "docker")] * 8
    assert rows[: len(before)] == list(before)


def test_the_built_in_solver_passes_through_an_agent_program(tmp_path):
    suite = Path(__file__).parents[3] / "examples/minimal-agent.toml"
    assert main(["run", str(suite), "--samples", "1", "--seed", "1", "--out", str(tmp_path / "run")]) == 0
    (result,) = open_run(tmp_path / "run").results()
    assert (result.status, result.scaffold, result.delivery) == ("passed", "minimal-agent", "one file")
    assert result.input_tokens > result.tokens
