"""A share of benchmarks/backend_parity.py."""

import runpy
from pathlib import Path

import pytest

from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.sandbox.virtual import FakeDisk, VirtualSandbox
from support.sandboxes import container

PARITY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/backend_parity.py"))


@pytest.mark.docker
def test_random_calls_with_odd_paths():
    with container(tools=FILE_TOOLS) as sandbox:
        tally = PARITY["compare_calls"](VirtualSandbox(), sandbox, 0, 500)
    assert all(tally[tool.name, False] and tally[tool.name, True] for tool in FILE_TOOLS)


def test_the_comparison_notices_a_faulty_backend():
    faulty = VirtualSandbox()
    faulty.disk.write = lambda path, data: FakeDisk.write(faulty.disk, path, data.replace(b"\0", b""))
    with pytest.raises(AssertionError, match="The backends differ"):
        PARITY["compare_calls"](VirtualSandbox(), faulty, 0, 500)


@pytest.mark.docker
@pytest.mark.parametrize(
    ("index", "form"), [*((index, "files") for index in range(5)), (0, "shell"), (1, "shell")]
)
def test_episodes(index, form):
    assert PARITY["compare_episode"](index, form) > 0
