import pytest
from pydantic import ValidationError

from rulekeep.agents.models.settings import MAY_CHANGE_ON_RESUME, ModelSettings


def test_a_name_is_enough_and_case_is_forgiven():
    settings = ModelSettings.model_validate(" OpenRouter/Qwen/Qwen3 ")
    assert (settings.provider, settings.model, settings.label) == (
        "openrouter",
        "Qwen/Qwen3",
        "openrouter/Qwen/Qwen3",
    )
    settings = ModelSettings(
        name="compat/x", base_url="http://h:1/v1/chat/completions/", history="Text", thinking="OFF"
    )
    assert (settings.base_url, settings.history, settings.thinking) == ("http://h:1/v1", "text", False)


@pytest.mark.parametrize(
    ("provider", "thinking", "fields"),
    [
        ("anthropic", None, {}),
        ("anthropic", "max", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}),
        ("anthropic", 2000, {"thinking": {"type": "enabled", "budget_tokens": 2000}}),
        ("openai", False, {"store": False, "reasoning": {"effort": "none"}}),
        ("openai", "High", {"store": False, "reasoning": {"effort": "high"}}),
        ("deepseek", "off", {"thinking": {"type": "disabled"}}),
        ("doubao", True, {"thinking": {"type": "enabled"}}),
        ("qwen", 2000, {"enable_thinking": True, "thinking_budget": 2000}),
        ("hf", 0, {"chat_template_kwargs": {"enable_thinking": False}}),
    ],
)
def test_thinking_in_each_providers_words_and_after_storage(provider, thinking, fields):
    settings = ModelSettings(name=f"{provider}/x", thinking=thinking, max_output=4000)
    assert settings.request_fields() == fields
    assert ModelSettings.model_validate_json(settings.model_dump_json()).request_fields() == fields


def test_extra_fields_are_merged_in():
    settings = ModelSettings(
        name="openai/x", thinking="low", temperature=0, extra_body={"reasoning": {"summary": "auto"}}
    )
    assert settings.request_fields() == {
        "temperature": 0,
        "store": False,
        "reasoning": {"effort": "low", "summary": "auto"},
    }


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"name": "gpt-6"}, "not PROVIDER/NAME"),
        ({"name": "antropic/x"}, "Did you mean 'anthropic'"),
        ({"name": "compat/x"}, "--base-url"),
        ({"base_url": "localhost:8000"}, "not an address like"),
        ({"base_url": "http://h:port/v1"}, "Port"),
        ({"name": "anthropic/x", "temperature": 0}, "no temperature"),
        ({"thinking": "hihg"}, "Did you mean 'high'"),
        ({"thinking": -5}, "thinking"),
        ({"thinking": 100, "max_output": 200}, "It takes: on, off, an effort"),
        ({"name": "minimax/x", "thinking": False}, "Leave it out"),
        ({"name": "anthropic/x", "thinking": 8000, "max_output": 8000}, "max_output above it"),
        ({"extra_body": {"max_tokens": 5}}, "set max_output"),
        ({"extra_body": {"messages": []}}, "sets 'messages' itself"),
        ({"price": {"input": 1}}, "output"),
    ],
)
def test_bad_settings_are_refused_with_the_fix(given, said):
    with pytest.raises(ValidationError, match=said):
        ModelSettings(**{"name": "openai/x", **given})


@pytest.mark.parametrize(
    "given",
    [
        {"base_url": "https://me:secret@h/v1"},
        {"base_url": "https://h/v1?key=secret"},
        {"api_key_env": "sk-secret"},
    ],
)
def test_a_key_cannot_be_put_where_it_would_be_stored_or_shown(given):
    with pytest.raises(ValidationError) as raised:
        ModelSettings(name="openai/x", **given)
    assert "secret" not in str(raised.value)


def test_what_may_change_on_resume_is_never_sent_to_the_model():
    changes = {"base_url": "http://h", "api_key_env": "K", "max_retries": 1, "retry_wait": 2, "timeout": 3}
    changes |= {"cache": True, "price": {"input": 1, "output": 1}, "device": "cpu", "max_outage": 5}
    assert changes.keys() == MAY_CHANGE_ON_RESUME
    assert ModelSettings(name="qwen/x", **changes).request_fields() == {}
