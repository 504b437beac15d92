"""`rulekeep list`."""

import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, TypeAlias

import typer
from rich.console import Console

from rulekeep.agents.builtin.models import NAMES
from rulekeep.agents.models.presets import PROVIDERS
from rulekeep.cli.flags import Several, Text, flag
from rulekeep.config.suite import named_suites, read_suite
from rulekeep.plugins import Registry, load_registry
from rulekeep.report.terminal import print_table
from rulekeep.sandbox.errors import unknown
from rulekeep.tasks.domain import RuleDomain

Rows: TypeAlias = Iterator[tuple[str, ...]]


def command(
    kind: Annotated[
        Text,
        typer.Argument(
            metavar="KIND", help="suites, tasks, domains, families, models, scaffolds or plugins."
        ),
    ] = None,
    plugin: Annotated[Several, flag("FILE.py", "Load a plug-in. Repeatable.")] = None,
) -> None:
    """List what can be named in a run."""
    if kind is not None and kind.lower() not in _KINDS:
        raise unknown("kind", kind, _KINDS)
    registry, console = load_registry(plugin or ()), Console(highlight=False)
    for name in [kind.lower()] if kind else _KINDS:
        heads, rows = _KINDS[name]
        if (found := [*rows(registry)]) or kind:
            print_table(console, heads, found, words=range(len(heads)))


def _summary(thing: object) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0]


def _suites(registry: Registry) -> Rows:
    return ((name, read_suite(name).description) for name in sorted(named_suites()))


def _tasks(registry: Registry) -> Rows:
    for name, capability in registry.library.capabilities.items():
        yield name, _summary(capability), ", ".join(dial.name for dial in capability.dials)


def _domains(registry: Registry) -> Rows:
    for name, domain in registry.library.domains.items():
        yield name, ", ".join(domain.forms) if isinstance(domain, RuleDomain) else "text"


def _families(registry: Registry) -> Rows:
    return ((name, family.domain, family.summary) for name, family in registry.library.families.items())


def _models(registry: Registry) -> Rows:
    for name, provider in PROVIDERS.items():
        if name not in ("builtin", "plugin"):
            yield f"{name}/NAME", provider.summary, provider.key_variable or ""
    yield from ((f"builtin/{name}", "A program, not a language model", "") for name in NAMES)
    yield from ((f"plugin/{name}", _summary(factory), "") for name, factory in registry.models.items())


def _scaffolds(registry: Registry) -> Rows:
    return ((name, _summary(factory)) for name, factory in registry.scaffolds.items())


def _plugins(registry: Registry) -> Rows:
    return ((name, digest[:12]) for name, digest in registry.hashes.items())


_KINDS: dict[str, tuple[tuple[str, ...], Callable[[Registry], Rows]]] = {
    "suites": (("suite", ""), _suites),
    "tasks": (("task", "", "dials"), _tasks),
    "domains": (("domain", "forms"), _domains),
    "families": (("family", "domain", ""), _families),
    "models": (("model", "", "key"), _models),
    "scaffolds": (("scaffold", ""), _scaffolds),
    "plugins": (("plug-in", "SHA-256"), _plugins),
}
