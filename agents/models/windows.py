"""Asks a server for the context that it really has, which is often less than its model's."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import Json

Ask = Callable[[str, Json | None], Json]
"""Gets a path below the server's root, or posts a body to it. A server that has no such path gives `{}`.

It raises `ConnectionError` if the server is down or busy.
"""


class Window(NamedTuple):
    tokens: int
    cuts: bool
    """The server cuts a longer prompt, where another would refuse it."""
    fix: str = ""


def stated_window(settings: ModelSettings, ask: Ask) -> Window | None:
    if settings.base_url or settings.preset.self_hosted:
        for source in (_ollama, _vllm):
            with suppress(LookupError, TypeError, ValueError, AttributeError):
                if window := source(settings.model, ask):
                    return window
    return None


def _ollama(model: str, ask: Ask) -> Window | None:
    def loaded() -> Window | None:
        for one in ask("/api/ps", None)["models"]:
            if one["name"].lower() in (model.lower(), f"{model.lower()}:latest"):
                return Window(
                    int(one["context_length"]), True, "Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH"
                )
        return None

    # It chooses the context as it loads a model, which a request with no prompt makes it do.
    return loaded() or (loaded() if ask("/api/generate", {"model": model}) else None)


def _vllm(model: str, ask: Ask) -> Window | None:
    """SGLang answers in the same way."""
    listed = ask("/v1/models", None)["data"]
    [one] = listed if len(listed) == 1 else [one for one in listed if one["id"] == model]
    return Window(int(one["max_model_len"]), False)
