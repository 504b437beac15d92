"""What a call costs and what a model can hold: from the user's settings, the host or genai-prices."""

import re
import time
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rulekeep.agents.model import Usage
from rulekeep.agents.models.settings import ModelSettings, Price
from rulekeep.agents.models.windows import Window, stated_window
from rulekeep.sandbox.errors import InputError

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo

BATCH_SHARE = 0.5
_SECONDS_TO_TRUST = 10
_MILLION = 1_000_000
_SNAPSHOT = re.compile(r"-(\d{4}-\d\d-\d\d|\d{4,8})(?=-|$)")


def cost(settings: ModelSettings, usage: Usage, batch: bool = False) -> float | None:
    """US dollars for one call, or None if the price is unknown. Rates can rise with a call's size."""
    if usage.charged and not settings.price:
        return usage.charged
    price = settings.price or _listed_price(settings, usage.input)
    if price is None:
        return None
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
    total = (
        fresh * price.input
        + usage.cache_read * read
        + usage.cache_write * write
        + usage.output * price.output
    )
    return total / _MILLION * (BATCH_SHARE if batch else 1)


def window(settings: ModelSettings, ask: bool = False) -> int | None:
    """The model's context window in its own tokens, or None if it is unknown or has no limit.

    With `ask`, a server that the user runs is asked for its own.
    """
    if settings.window:
        return settings.window
    if ask and settings.preset.self_hosted:
        try:
            stated = served_window(settings)
        except ConnectionError:
            raise InputError(
                f"--fit needs the window of {settings.label}, but its server is down. Give --window."
            ) from None
        return stated.tokens if stated else None
    if settings.preset.protocol == "local":
        from rulekeep.agents.models.weights import listed_window

        return listed_window(settings.model)
    listing = _listing(settings.preset.price_list, settings.model)
    return listing.context_window if listing else None


def served_window(settings: ModelSettings) -> Window | None:
    """Raises `ConnectionError` if the server is down."""
    return _served_window(settings.model_dump_json(), int(time.monotonic()) // _SECONDS_TO_TRUST)


@lru_cache(maxsize=16)
def _served_window(settings_json: str, period: int) -> Window | None:
    """A plan asks for each cell, and a server may be restarted between two plans."""
    from rulekeep.agents.models.connection import Connection

    settings = ModelSettings.model_validate_json(settings_json)
    return stated_window(settings, Connection(settings).ask)


def input_cap(settings: ModelSettings) -> int | None:
    """A limit on the prompt alone, where the host has one below the window."""
    listing = _listing(settings.preset.price_list, settings.model)
    listed, share = (listing and listing.context_window) or 0, settings.quirks.output_share
    return listed - share if 0 < share < listed else None


def _listed_price(settings: ModelSettings, prompt_tokens: int) -> Price | None:
    if not settings.preset.hosted or settings.quirks.free:
        return Price(input=0, output=0)
    listing = _listing(settings.preset.price_list, settings.model)
    if listing is None:
        return None
    from genai_prices.types import calc_unit_price

    listed = listing.get_prices(datetime.now(UTC))
    rates = {
        name: float(calc_unit_price(rate, 1, prompt_tokens, 1))
        for name in Price.model_fields
        if (rate := getattr(listed, f"{name}_mtok")) is not None
    }
    return Price(**rates) if {"input", "output"} <= rates.keys() else None


@cache
def _listing(price_list: str | None, model: str) -> "ModelInfo | None":
    if price_list is None:
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, listing = get_snapshot().find_provider_model(model, None, price_list, None)
    except LookupError:
        return None
    # The list also matches by prefix, which would give a new version its predecessor's price.
    return listing if _version(model) == _version(listing.id) or _names(listing.match, model) else None


def _version(model: str) -> list[str]:
    numbers = re.findall(r"\d+", _SNAPSHOT.sub("", model))
    return numbers[:-1] if numbers[-1:] == ["0"] else numbers


def _names(match: "MatchLogic", model: str) -> bool:
    """Whether the listing gives this very name, as it does for an alias."""
    named: str = getattr(match, "equals", "")
    return named.lower() == model.lower() or any(_names(one, model) for one in getattr(match, "or_", ()))
