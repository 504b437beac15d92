"""These tests hold rulekeep to what commit 927cb80 promised its users.

They use only the command line, the root names, the documented import paths and the test server.
"""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from rulekeep.cli import main

RELEASED = Path(__file__).parents[1] / "fixtures" / "927cb80"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for provider in ("ANTHROPIC", "OPENAI", "DEEPSEEK", "COMPAT"):
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy")


@pytest.fixture
def stored():
    """Copies a fixture to the working folder, and gives its path there."""

    def copy(name):
        if (archive := RELEASED / f"{name}.tar.gz").exists():
            subprocess.run(["tar", "-xzf", archive], check=True)
        else:
            (shutil.copytree if (RELEASED / name).is_dir() else shutil.copy)(RELEASED / name, name)
        return Path(name)

    return copy


@pytest.fixture
def cli(capsys):
    """Runs a command, checks its exit status, and gives all that it printed."""

    def run(command, status=0):
        capsys.readouterr()
        found = main(shlex.split(command))
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run
