"""Runs an agent's command inside the container, and ends all that it started. Standard library only."""

from __future__ import annotations

import os
import resource
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from rulekeep.sandbox import outputs
from rulekeep.sandbox.limits import MAX_COMMAND_BYTES, MAX_OUTPUT_BYTES, capped
from rulekeep.sandbox.paths import WORKSPACE, ToolError

_PR_SET_DUMPABLE = 4
_POLL_SECONDS = 0.02
_TAIL_BYTES = 4000


class Clock:
    """The time that a command has left."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def is_over(self) -> bool:
        return time.monotonic() >= self._deadline

    def stop(self) -> None:
        self._deadline = 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        left, self._deadline = self._deadline - time.monotonic(), float("inf")
        try:
            yield
        finally:
            self._deadline = time.monotonic() + left


class Output:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self.head = b""
        self.tail = b""

    def read_from(self, pipe: int) -> bool:
        chunk = os.read(pipe, 1 << 16)
        self.head += chunk[: MAX_OUTPUT_BYTES + 1 - len(self.head)]
        self.tail = (self.tail + chunk)[-_TAIL_BYTES:]
        return bool(chunk)


def shield() -> str | None:
    """Put this process out of the reach of commands, which share its user. Returns why not, if it cannot.

    As process 1 it receives only the signals that it has a handler for. Once it is not dumpable, no
    command can trace it or open its memory or its pipes, so none can answer the harness in its name.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if os.getpid() != 1:
        return "the tool process is not the container's first"
    if shutil.which("sh") is None:
        return "it has no `sh`"
    try:
        import ctypes
    except ImportError:
        return "its python3 has no `ctypes`"
    return "prctl was refused" if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) else None


def shell(command: str, seconds: float) -> tuple[str, bool]:
    """The `shell` tool: its output, and whether that is an error."""
    if "\0" in command:
        raise ToolError("A command cannot hold a NUL character.")
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"A command can be at most {MAX_COMMAND_BYTES} bytes long.")
    status, output = run(command, {"LC_ALL": "C"}, Clock(seconds))
    text = outputs.text(capped(output.head))
    if status == 0:
        return text, False
    ending = f"[timed out after {seconds:g} s]" if status is None else f"[exit {status}]"
    return text + "\n" * (not text.endswith("\n")) + ending, True


def run(command: str, environment: Mapping[str, str], clock: Clock) -> tuple[int | None, Output]:
    """The exit status, or None if the time ran out, and the output. No process is left behind."""
    limits = _own_limits()
    os.chmod(WORKSPACE, 0o755)
    process = subprocess.Popen(
        ["sh", "-c", command],
        cwd=WORKSPACE,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    output = Output()
    with process.stdout as pipe:
        status = _follow(process, pipe.fileno(), output, clock)
        _end_all(process)
        os.set_blocking(pipe.fileno(), False)
        with suppress(BlockingIOError):
            while output.read_from(pipe.fileno()):
                pass
    if _own_limits() != limits:
        raise RuntimeError("a command changed the resource limits of the tool process")
    return status, output


def _follow(process: subprocess.Popen[bytes], pipe: int, output: Output, clock: Clock) -> int | None:
    """Wait for the command itself, not for the end of its output: a background job may hold that open."""
    is_open = True
    while not clock.is_over():
        if not is_open:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
        elif select.select([pipe], [], [], _POLL_SECONDS)[0]:
            is_open = output.read_from(pipe)
        status = _reap(process)
        if status is not None:
            return status
    return None


def _reap(process: subprocess.Popen[bytes]) -> int | None:
    """The command's status if it has ended. Orphans are reaped too, or they would use up the processes."""
    while process.poll() is None:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if ended is None:
            return None
        if ended.si_pid != process.pid:
            os.waitpid(ended.si_pid, 0)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _end_all(process: subprocess.Popen[bytes]) -> None:
    if os.getpid() != 1:  # Anywhere else, the next line would end every process of the user's.
        raise RuntimeError("commands run only inside a container")
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    process.wait()
    with suppress(ChildProcessError):
        while True:
            os.wait()


def _own_limits() -> list[tuple[int, int]]:
    return [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if name[:7] == "RLIMIT_"]
