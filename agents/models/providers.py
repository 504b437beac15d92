"""From settings to a model that is ready to call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rulekeep.agents.model import Model, OptionScore, Reply, Request, Scorer, Usage
from rulekeep.agents.models.presets import PROVIDERS
from rulekeep.agents.models.prompted import PromptedTools, WritesPromptedCalls
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.text_history import ReadsTextHistory, TextHistory
from rulekeep.sandbox.errors import InputError

__all__ = ["PROVIDERS", "adapt", "open_model", "wrapped"]


@dataclass(frozen=True)
class _Both:
    """Replies through the wrappers, and scores options without them."""

    model: Model
    scorer: Scorer

    def reply(self, request: Request) -> Reply:
        return self.model.reply(request)

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]:
        return self.scorer.score(prompt, options)


def open_model(settings: ModelSettings, on_throttle: Callable[[], None] | None = None) -> Model:
    """A client for any provider but `builtin/`. It makes no call, but needs its key.

    `hf/` and `compat/` models are also Scorers. `on_throttle` is called, from the caller's thread, each
    time the host says that it is rate limited or overloaded.
    """
    if settings.preset.protocol == "builtin":
        raise InputError(f"{settings.name} is a program. A language model is needed here.")
    if settings.preset.protocol == "plugin":
        raise InputError(f"{settings.name} comes from a plug-in, and this command loads none.")
    if settings.preset.protocol == "local":
        from rulekeep.agents.models.local import LocalModel

        local = LocalModel(settings)
        return _Both(wrapped(local, settings, prompted=True), local)

    from rulekeep.agents.models.completions import EchoScorer
    from rulekeep.agents.models.connection import Connection
    from rulekeep.agents.models.hosted import HostedModel

    connection = Connection(settings, on_throttle)
    model = wrapped(HostedModel(settings, connection), settings)
    return _Both(model, EchoScorer(settings, connection)) if settings.provider == "compat" else model


def adapt(program: Model, settings: ModelSettings) -> Model:
    """A built-in model, with `history` and `tool_calls` applied: it gets only what survives the text."""
    inner = program
    if settings.history == "text":
        inner = ReadsTextHistory(inner)
    if settings.tool_calls == "prompted":
        inner = WritesPromptedCalls(inner)
    model = wrapped(inner, settings)
    return _Both(model, program) if model is not program and isinstance(program, Scorer) else model


def wrapped(model: Model, settings: ModelSettings, prompted: bool = False) -> Model:
    if prompted or settings.tool_calls == "prompted":
        model = PromptedTools(model)
    return TextHistory(model) if settings.history == "text" else model
