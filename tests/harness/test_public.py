"""The public surface: what the root holds, and what it does not."""

import inspect
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

import rulekeep
from rulekeep.compat import MOVED
from rulekeep.config import overrides
from rulekeep.config.keywords import GridKeywords, RunKeywords
from rulekeep.config.run_options import Options
from rulekeep.tasks.library import builtin_library

ROOT = Path(__file__).parents[2]


def test_every_root_name_imports_and_stands_on_the_api_page():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in rulekeep.__all__ if inspect.ismodule(getattr(rulekeep, name))] == []
    assert set(rulekeep.__all__) - set(re.findall(r"`(\w+)", page)) == set()


def test_the_typed_keywords_are_the_settings_that_are_accepted():
    dials = overrides.dial_names(builtin_library())
    accepted = dials | overrides.ARMS | overrides._OF_MODELS | overrides._OF_SUITE | overrides._OTHERS
    assert RunKeywords.__annotations__.keys() == {*accepted, *Options.model_fields, "dials"}
    assert dials <= GridKeywords.__annotations__.keys()


@pytest.mark.parametrize("folder", ["docs", "tests", "benchmarks", "examples", "harness"])
def test_no_other_folder_of_the_checkout_can_be_imported(folder):
    assert find_spec(f"rulekeep.{folder}") is None


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_an_old_path_gives_the_very_same_module(old, new):
    assert __import__(old, fromlist=["_"]) is __import__(new, fromlist=["_"])


def test_the_environment_page_runs_and_prints_what_it_says(capsys):
    [program] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "environment.md").read_text("utf-8"), re.DOTALL
    )
    exec(program, {})
    assert capsys.readouterr().out == program.rpartition("# ")[2]


def test_the_docs_name_only_files_that_exist_and_quote_the_example_as_it_is():
    pages = {page.name: page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md")}
    named = re.findall(r"`((?:sandbox|tasks|agents|judges|harness|tests)/[\w/.]+)`", "".join(pages.values()))
    assert named and [path for path in named if not (ROOT / path).exists()] == []
    assert (ROOT / "examples" / "relapse.py").read_text("utf-8") in pages["capabilities.md"]
