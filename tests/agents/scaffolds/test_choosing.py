import sys

import pytest
from pydantic import ValidationError

from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import obstacle, open_scaffold
from rulekeep.sandbox.errors import InputError


def opened(text):
    return open_scaffold(ScaffoldSettings.model_validate(text))


@pytest.mark.parametrize(
    ("given", "title"),
    [
        ("window", "window"),
        ("Window:4K", "window:4k"),
        ("window:budget=4000", "window:4k"),
        ({"name": "window", "budget": "1.5k"}, "window:1500"),
        ("retrieval:lookups=5:8k", "retrieval:8k:lookups=5"),
        ({"name": "window", "budget": 4000, "label": "small"}, "small"),
    ],
)
def test_settings_are_part_of_the_name(given, title):
    settings = ScaffoldSettings.model_validate(given)
    assert settings.title == title
    assert ScaffoldSettings.model_validate(settings.model_dump(mode="json")) == settings


def test_settings_reach_the_scaffold():
    assert opened("window").budget == 16_000
    assert dict(opened("files:8k:lookups=5")) == {"budget": 8000, "lookups": 5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("windw", "Did you mean 'window'"),
        ("retrieval:lookup=5", "Did you mean 'lookups'"),
        ("retrieval:lookups=many", "lookups: Input should be a valid integer"),
        ("full:4k", "takes no settings. Remove 'budget'"),
    ],
)
def test_bad_settings_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        opened(text)


@pytest.mark.parametrize("text", ["window:0", "window:big", "window:-4k", "window:"])
def test_a_bad_budget_is_refused(text):
    with pytest.raises(ValidationError, match="budget"):
        ScaffoldSettings.model_validate(text)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    monkeypatch.delitem(sys.modules, "rulekeep.agents.scaffolds.pydantic_ai", raising=False)
    with pytest.raises(InputError, match=r"pip install '\.\[pydantic-ai\]'"):
        opened("pydantic-ai")


def test_arms_that_cannot_run_say_why():
    for name in ("summary", "notes"):
        assert "needs a language model" in obstacle(opened(name), "builtin/noop", "files")
        assert obstacle(opened(name), "anthropic/claude", "files") is None
    assert obstacle(opened("retrieval"), "builtin/solver", "text") is None
    assert "only the full scaffold" in obstacle(opened("window"), "hf/gpt2", "completion")
    assert obstacle(opened("full"), "hf/gpt2", "completion") is None


@pytest.mark.parametrize(
    ("name", "value"),
    [("command", "KEY=private{} go"), ("api_key", "private{}"), ("host", "https://private{}.test")],
)
def test_a_title_tells_private_settings_apart_and_does_not_show_them(name, value):
    titles = {ScaffoldSettings(name="mine", seconds=5, **{name: value.format(n)}).title for n in (1, 2)}
    assert len(titles) == 2 and all("private" not in title and "seconds=5" in title for title in titles)
