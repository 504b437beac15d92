"""Flags, or keyword arguments of the same names, laid over a suite."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from rulekeep.agents.models.presets import PROVIDERS
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.presets import PRESETS, is_file, read_preset
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import SCAFFOLDS
from rulekeep.config.grid import grid_model, listed
from rulekeep.config.suite import Suite, Table, anchored, overlaid
from rulekeep.config.validation import validated
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.library import Library, builtin_library

ARMS = frozenset({"model", "scaffold", "agent_command"})
_SELF_HOSTED = {name for name, provider in PROVIDERS.items() if provider.self_hosted}
_OF_MODELS = frozenset(ModelSettings.model_fields) - {"name", "label"}
_OF_SUITE = frozenset(Suite.model_fields) - {"format", "grid", "models", "scaffolds", "judge"}
_OTHERS = frozenset({"judge_model", "judge_base_url", "image"})


def dial_names(library: Library) -> set[str]:
    """The settings that belong to a grid."""
    return {*grid_model(library).model_fields, "variant"}


def override(suite: Suite, settings: Mapping[str, Any], library: Library | None = None) -> Suite:
    """A dial replaces that of every grid in the suite, and a model's setting that of every model."""
    library = library or builtin_library()
    for name in sorted(
        settings.keys() - (valid := dial_names(library) | ARMS | _OF_MODELS | _OF_SUITE | _OTHERS)
    ):
        raise unknown("setting", name, valid)
    given = anchored(dict(settings), Path())
    table = suite.table() | {name: given[name] for name in _OF_SUITE & given.keys()}
    table["plugins"] = list(dict.fromkeys([*suite.plugins, *given.get("plugins", ())]))
    table["grid"] = [overlaid(_dials(grid, library), _dials(given, library)) for grid in suite.grid]
    table["scaffolds"] = _scaffolds(suite, given)
    if any(one["name"] in PRESETS or "preset" in one for one in table["scaffolds"]):
        table.setdefault("sandbox", "docker")
    if "models" not in suite.model_fields_set and all(g.get("domain") == ["latent"] for g in table["grid"]):
        given.setdefault("model", "builtin/overlap")  # The solver needs rules to search.
    table["models"] = _models(suite, given)
    if judge := _judge(suite, given, table["models"]):
        table["judge"] = judge
    elif table.get("judge_always"):
        raise InputError("--judge-always needs a judge. Name one with --judge-model.")
    if "image" in given:
        table["container"] = table.get("container", {}) | {"image": given["image"]}
    return validated(Suite, table)


def _dials(given: Table, library: Library) -> Table:
    dials = {name: given[name] for name in dial_names(library) & given.keys()}
    if "variant" in dials:
        dials["options"] = {**dials.get("options", {}), "variant": dials.pop("variant")}
    return validated(grid_model(library), dials).model_dump(exclude_unset=True)


def _chosen(value: object, labelled: Mapping[str, Any]) -> list[Any]:
    """A name that is a label in the suite picks that entry, with its settings."""
    names = cast(list[Any], listed(value))
    return [labelled.get(name, name) if isinstance(name, str) else name for name in names]


def _scaffolds(suite: Suite, given: Table) -> list[Table]:
    default = "command" if "agent_command" in given else suite.scaffolds
    chosen = _chosen(given.get("scaffold", default), {one.title: one for one in suite.scaffolds})
    tables = [validated(ScaffoldSettings, one, "scaffold").model_dump(exclude_unset=True) for one in chosen]
    for table in tables:
        if is_file(name := table["name"]):
            # The file's settings are stored with the run, so a resume does not need it.
            label = validated(ScaffoldSettings, table | {"name": Path(name).stem}).title
            table |= {"label": label} | read_preset(name) | table | {"name": "command"}
        # Ours are in lower case, and `Full` must not become a second arm on resume.
        table["name"] = table["name"].lower() if table["name"].lower() in SCAFFOLDS else table["name"]
        if table["name"] == "command" and "agent_command" in given:
            table |= {"command": given["agent_command"], "label": table.get("label") or "command"}
        if table["name"] == "command" and "command" not in table:
            raise InputError(
                "--scaffold command needs a program. Give --agent-command 'TEXT', "
                "or `command` in the suite's [[scaffolds]] table."
            )
    return tables


def _models(suite: Suite, given: Table) -> list[ModelSettings]:
    chosen = _chosen(given.get("model", suite.models), {model.label: model for model in suite.models})
    tables = [_model_table(one) for one in chosen]
    shared = {name: given[name] for name in _OF_MODELS & given.keys()}
    windows = shared.pop("window") if "=" in str(shared.get("window")) else None
    shared |= {name: parse_count(shared[name]) for name in ("window", "max_output") if name in shared}
    # The address of a local server must not receive the key of a vendor that it is compared with.
    local = any(_provider(table) in _SELF_HOSTED for table in tables)
    elsewhere = {name: value for name, value in shared.items() if name not in ("base_url", "api_key_env")}
    tables = [
        table | (elsewhere if local and _provider(table) not in _SELF_HOSTED else shared) for table in tables
    ]
    if windows:
        tables = _with_windows(tables, windows)
    if suite.decoding:
        tables = [suite.decoding.defaults(table) | table for table in tables]
    return [validated(ModelSettings, table) for table in tables]


def _with_windows(tables: list[Table], text: str) -> list[Table]:
    """`text` is `MODEL=N,MODEL=N`, with each model's label."""
    pairs = (piece.rpartition("=") for piece in cast(list[str], listed(text)))
    windows = {label.strip(): size for label, _, size in pairs}
    labels = [validated(ModelSettings, table).label for table in tables]
    for label in sorted(windows.keys() - set(labels)):
        raise unknown("model in --window", label, labels)
    return [
        table | ({"window": parse_count(windows[label])} if label in windows else {})
        for table, label in zip(tables, labels, strict=True)
    ]


def _judge(suite: Suite, given: Table, models: list[ModelSettings]) -> ModelSettings | None:
    judge = given.get("judge_model", suite.judge)
    if judge is None:
        return None
    table = _model_table(suite.judge if suite.judge and judge == suite.judge.label else judge)
    # As in `_models`, the address is a local server's if there is one. Its key goes with it.
    providers = {model.provider for model in models}
    addressed = providers & _SELF_HOSTED or providers
    beside = _provider(table) == "compat" or _provider(table) in addressed
    if "judge_base_url" in given:
        table["base_url"] = given["judge_base_url"]
    elif beside and "base_url" in given and not table.get("base_url"):
        table["base_url"] = given["base_url"]
        if "api_key_env" in given and not table.get("api_key_env"):
            table["api_key_env"] = given["api_key_env"]
    table |= {name: given[name] for name in ("max_retries", "max_outage", "timeout") if name in given}
    return validated(ModelSettings, table, "judge")


def _model_table(model: object) -> Table:
    if isinstance(model, ModelSettings):
        return model.model_dump(exclude_unset=True)
    return dict(model) if isinstance(model, Mapping) else {"name": model}


def _provider(table: Table) -> str:
    return str(table.get("name")).partition("/")[0].strip().lower()
