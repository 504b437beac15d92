"""docs/plugins.md, docs/gallery.md and the example package do what they say."""

import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import rulekeep
from rulekeep.cli import main
from rulekeep.tasks.library import builtin_library
from rulekeep.validity import audit, rebuilds

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "triage-plugin"
PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
SHORT = {
    "sequence.py": "tasks/fs/office",
    **dict.fromkeys(["conditions.py", "bakery.py", "relapse.py"], "examples"),
}
COMMANDS = re.findall(r"^rulekeep (.+)$", PAGE, re.MULTILINE)


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setattr(audit, "rebuilt_elsewhere", rebuilds._fingerprints)


def test_the_tutorial_shows_the_example_package_which_is_short():
    assert {"office.toml", "triage.py", "test_triage.py", "extras.py", *SHORT} == FILES.keys()
    for name, folder in SHORT.items():
        assert FILES[name] == (ROOT / folder / name).read_text(encoding="utf-8")
    for name in ("triage.py", "test_triage.py"):
        assert FILES[name] == (EXAMPLE / name).read_text(encoding="utf-8")
    assert len(FILES["triage.py"].splitlines()) <= 30


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_of_the_tutorial_succeeds(command, tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    assert main([*shlex.split(command), "--samples", "1", "--seed", "1", "--workers", "1"]) == 0


def test_the_package_passes_the_audit_at_depth_20_and_5_edits_by_its_entry_point(tmp_path, monkeypatch):
    shutil.copy(EXAMPLE / "triage.py", tmp_path)
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    ((group, points),) = project["entry-points"].items()
    (record := tmp_path / "rulekeep_triage-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: rulekeep-triage\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(f"[{group}]\ntriage = {points['triage']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    grid = {"family": "triage", "condition": "zero-distance", "depth": 20, "edits": 5}
    result = rulekeep.audit(**grid, samples=1, seed=1, workers=1)
    assert result.breaches == []
    assert [rates["solver"].passed for rates in result.rates.values()] == [1, 1]


def test_the_gallery_is_current_and_shows_every_family_at_work():
    page = runpy.run_path(str(ROOT / "docs" / "gallery.py"))["page"]()
    assert (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8") == page, "Run: python docs/gallery.py"
    sections = dict(re.findall(r"### (\S+)\n(.*?)(?=\n##)", page, re.DOTALL))
    assert sections.keys() == builtin_library().families.keys()
    assert [name for name, section in sections.items() if "` |" not in section] == []


def test_the_episode_that_opens_the_readme_is_current():
    readme = runpy.run_path(str(ROOT / "docs" / "opening.py"))["readme"]()
    assert (ROOT / "README.md").read_text(encoding="utf-8") == readme, "Run: python docs/opening.py"
    assert "the verdict is `passed`. With one left out, it is `failed`" in readme
