import genai_prices
import pytest

from rulekeep.agents.model import Usage
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget.prices import cost, window
from support.conversation import tool_request
from support.server import PROTOCOLS, Server

PRICE = {"input": 10, "output": 50, "cache_read": 1, "cache_write": 12.5}


def test_each_token_is_priced_once():
    settings = ModelSettings(name="qwen/x", price=PRICE)
    assert cost(settings, Usage(1000, cache_read=900)) == pytest.approx((100 * 10 + 900) / 1e6)
    usage = Usage(1000, 20, cache_read=900, cache_write=60, reasoning=15)
    assert cost(settings, usage) == pytest.approx((400 + 1000 + 900 + 750) / 1e6)
    assert cost(settings, usage, batch=True) == pytest.approx(1525 / 1e6)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_cached_tokens_are_priced_once_however_the_protocol_counts_them(name):
    with Server() as server:
        settings = server.settings(name, price={"input": 10, "output": 0, "cache_read": 1})
        model = open_model(settings)
        first, second = (cost(settings, model.reply(tool_request(30)).usage) for _ in range(2))
    assert first == pytest.approx(server.usages[0].input * 10 / 1e6)
    assert second == pytest.approx(first / 10)


@pytest.mark.parametrize("name", ["anthropic/claude-opus-5-5", "openai/gpt-6-sol", "minimax/MiniMax-M3"])
@pytest.mark.parametrize("tokens", [1000, 900_000])
def test_listed_prices_are_those_of_genai_prices_in_every_tier(name, tokens):
    settings = ModelSettings(name=name)
    usage = genai_prices.Usage(
        input_tokens=tokens, output_tokens=70, cache_read_tokens=600, cache_write_tokens=300
    )
    expected = genai_prices.calc_price(usage, settings.model, provider_id=settings.provider).total_price
    assert cost(settings, Usage(tokens, 70, 600, 300)) == pytest.approx(float(expected))


@pytest.mark.parametrize(
    "name",
    [
        "qwen/qwen3-max",
        "openai/unheard-of",
        "compat/gpt-6-sol",
        "anthropic/claude-opus-4-59",
        "deepseek/deepseek-v4-pro-2",
    ],
)
def test_unknown_stays_unknown_even_with_a_listed_relative(name):
    settings = ModelSettings(name=name, base_url="http://localhost:8000/v1")
    assert (cost(settings, Usage(1000, 10)), window(settings)) == (None, None)


def test_a_dated_snapshot_is_its_model():
    dated, plain = (ModelSettings(name=f"anthropic/claude-haiku-4-5{date}") for date in ("-20251001", ""))
    assert cost(dated, Usage(1000)) == cost(plain, Usage(1000)) > 0
    assert window(dated) == 200_000


def test_settings_come_first_and_programs_are_free():
    settings = ModelSettings(name="anthropic/claude-haiku-4-5", price=PRICE, window=5000)
    assert (cost(settings, Usage(1_000_000)), window(settings)) == (10, 5000)
    assert cost(ModelSettings(name="builtin/solver"), Usage(1000, 10)) == 0
