"""Starts real model servers on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager

import httpx2
import pytest

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def serving(command, health, environment):
    with subprocess.Popen(command, env=environment) as server:
        try:
            _wait_until_up(server, health)
            yield
        finally:
            server.terminate()


def _wait_until_up(server, url):
    for _ in range(900):
        assert server.poll() is None, f"{server.args[0]} ended. Is all that it needs to serve installed?"
        try:
            httpx2.get(url, timeout=60, trust_env=False).raise_for_status()
            return
        except httpx2.HTTPError:
            time.sleep(1)
    pytest.fail(f"{server.args[0]} did not start")
