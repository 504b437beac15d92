"""Ways of managing what an agent remembers."""

import inspect
from collections.abc import Mapping
from functools import partial

from pydantic import ValidationError

from rulekeep.agents.presets import PRESETS, read_preset
from rulekeep.agents.scaffold import Scaffold, ScaffoldFactory, ScaffoldSettings
from rulekeep.agents.scaffolds.command import Command
from rulekeep.agents.scaffolds.libraries import LangGraph, LibraryMemory, Mem0, import_extra
from rulekeep.agents.scaffolds.lookup import Files, Retrieval
from rulekeep.agents.scaffolds.plain import Full, Window
from rulekeep.agents.scaffolds.written import Notes, Summary
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.problem import Form


def _third_party(extra: str, class_name: str) -> ScaffoldFactory:
    """A scaffold whose library is optional and slow to import."""

    def load() -> Scaffold:
        scaffold: Scaffold = getattr(import_extra(extra, extra.replace("-", "_")), class_name)()
        return scaffold

    load.__doc__ = f"The whole history, in the loop of the {extra} library."
    return load


def _preset(name: str) -> ScaffoldFactory:
    settings = read_preset(name)
    factory = partial(Command, **settings)
    factory.__doc__ = settings["description"]
    return factory


SCAFFOLDS: dict[str, ScaffoldFactory] = {
    "full": Full,
    "window": Window,
    "summary": Summary,
    "notes": Notes,
    "retrieval": Retrieval,
    "files": Files,
    "mem0": Mem0,
    "langgraph": LangGraph,
    "command": Command,
    **{name: _preset(name) for name in PRESETS},
    "openai-agents": _third_party("openai-agents", "OpenAIAgents"),
    "pydantic-ai": _third_party("pydantic-ai", "PydanticAI"),
}


def open_scaffold(settings: ScaffoldSettings, known: Mapping[str, ScaffoldFactory] = SCAFFOLDS) -> Scaffold:
    """The scaffold that the settings name. A bad setting or a missing extra is refused here."""
    factory = known.get(settings.name) or known.get(settings.name.lower())
    if factory is None:
        raise unknown("scaffold", settings.name, known)
    _check_names(settings, inspect.signature(factory).parameters)
    try:
        scaffold = factory(**settings.options)
    except ValidationError as error:
        faults = "; ".join(_fault(one["loc"], one["msg"]) for one in error.errors())
        raise InputError(f"Bad settings for the scaffold {settings.name!r}. {faults}.") from error
    if isinstance(scaffold, LibraryMemory):
        scaffold.library()
    return scaffold


def _fault(place: tuple[int | str, ...], message: str) -> str:
    cause = message.removeprefix("Value error, ").rstrip(".")
    return f"{'.'.join(map(str, place))}: {cause}" if place else cause


def _check_names(settings: ScaffoldSettings, parameters: Mapping[str, inspect.Parameter]) -> None:
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for option in sorted(settings.options.keys() - parameters.keys()):
        if not parameters:
            raise InputError(f"The scaffold {settings.name!r} takes no settings. Remove {option!r}.")
        raise unknown(f"{settings.name} setting", option, parameters)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in settings.options:
            raise InputError(f"The scaffold {settings.name!r} needs the setting {name!r}.")


def obstacle(scaffold: Scaffold, model: str, form: Form) -> str | None:
    """Why a scaffold cannot run with the model named `model` on episodes of this form, if it cannot."""
    if form == "completion" and not isinstance(scaffold, Full):
        return "options are scored on the whole prompt, so only the full scaffold applies"
    if isinstance(scaffold, Command) and form not in ("files", "shell"):
        return "an agent program works on files, and these episodes have none"
    if model.lower() == "builtin/solver" and type(scaffold) in (Summary, Notes):
        return None  # It knows their prompts, and writes a state of its own.
    if getattr(scaffold, "needs_language_model", False) and model.lower().startswith("builtin/"):
        return f"it needs a language model to write its memory, and {model} is a program"
    return None
