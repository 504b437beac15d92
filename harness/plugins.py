"""Plug-ins: rule families, conditions, themes, domains, capabilities, scaffolds and models of the user's."""

import logging
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from rulekeep.agents.memory import Memory
from rulekeep.agents.model import Model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.scaffold import ScaffoldFactory
from rulekeep.agents.scaffolds import SCAFFOLDS
from rulekeep.agents.scaffolds.with_memory import as_factory
from rulekeep.compat import LATER_FAMILIES, LATER_SCAFFOLDS
from rulekeep.config.validation import validated
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.capabilities.capability import Capability
from rulekeep.tasks.dials import DIALS
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.library import Domain, builtin_library
from rulekeep.tasks.rules import Family
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.text.textfile import read_text

ENTRY_POINTS = "rulekeep.plugins"
MAX_PLUGIN_BYTES = 5_000_000
_OTHER_NAMES = """
agent dry_run grid help idle option out plugin port report suite to
arm changed damaged distance extra gap misplaced missing score strict_score
""".split()
"""Flags and columns that are neither keywords nor fields of a result."""

ModelFactory: TypeAlias = Callable[[ModelSettings], Model]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plugin:
    """What a plug-in adds. A file or a package holds one at its top level, under any name."""

    families: Sequence[Family] = ()
    """With any `FileCondition`, which `--family` names too."""
    domains: Sequence[Domain] = ()
    scaffolds: Mapping[str, ScaffoldFactory | type[Memory]] = field(default_factory=dict)
    """Each is then `--scaffold NAME`."""
    models: Mapping[str, ModelFactory] = field(default_factory=dict)
    """Each is then `--model plugin/NAME`."""
    capabilities: Sequence[Capability] = ()
    themes: Sequence[Theme] = ()


class _File(NamedTuple):
    path: str
    source: str


class Registry:
    """All that can be named in a run. It pickles as its sources, so a worker needs no copy of the files."""

    def __init__(self, files: Sequence[_File], objects: Sequence[Plugin], rules: Sequence[Any]) -> None:
        self._sources = files, objects, rules
        ours = builtin_library()
        self.library = replace(ours, families=_without(ours.families, LATER_FAMILIES))
        self.scaffolds = _without(SCAFFOLDS, LATER_SCAFFOLDS)
        self.models: dict[str, ModelFactory] = {}
        self.hashes: dict[str, str] = {}
        """Plug-in -> the SHA-256 of its source."""
        for name, digest, plugins in (*_installed(), *map(_execute, files)):
            if self.hashes.setdefault(name, digest) != digest:
                raise InputError(f"Two plug-ins are named {name}. Rename one.")
            for plugin in plugins:
                self._add(plugin, name)
        for plugin in objects:
            self._add(plugin, "passed from Python")
        self.declared = [_declare(rule, number) for number, rule in enumerate(rules, 1)]
        self.library = self.library.extended(families=self.declared)
        self.library = replace(self.library, families={**ours.families, **self.library.families})
        self.scaffolds = SCAFFOLDS | self.scaffolds

    def __reduce__(self) -> tuple[Any, ...]:
        return Registry, self._sources

    def open_model(
        self, settings: ModelSettings, spec: Spec | None = None, on_throttle: Callable[[], None] | None = None
    ) -> Model:
        """Any `PROVIDER/NAME`. A built-in model serves one cell, and needs its `spec`."""
        from rulekeep.agents.builtin.in_agent import InAgent
        from rulekeep.agents.builtin.models import builtin_model
        from rulekeep.agents.models.providers import adapt, open_model, wrapped

        if settings.provider == "plugin":
            if not self.models:
                raise InputError(f"No plug-in offers {settings.name}. Load it with --plugin FILE.py.")
            if settings.model not in self.models:
                raise unknown("plug-in model", settings.model, self.models)
            return wrapped(self.models[settings.model](settings), settings)
        if settings.provider == "builtin" and spec is not None:
            domain, families = self.library.domain(spec.domain), self.library.catalogue(spec)
            program = adapt(builtin_model(settings.model, domain, families), settings)
            return InAgent(program) if spec.form in ("files", "shell") else program
        return open_model(settings, on_throttle)

    def _add(self, plugin: Plugin, origin: str) -> None:
        try:
            for family in plugin.families:
                _check_family(family)
            for capability in plugin.capabilities:
                _check_capability(capability)
            self.library = self.library.extended(plugin.domains, plugin.families, plugin.capabilities)
            if plugin.themes:
                self.library = self.library.with_themes(plugin.themes)
            for family in plugin.families:
                self.library.domain(family.domain)
            _extend(self.scaffolds, {n: as_factory(one) for n, one in plugin.scaffolds.items()}, "scaffolds")
            _extend(self.models, plugin.models, "models")
        except InputError as error:
            raise InputError(f"The plug-in {origin}: {error}") from None
        except (AttributeError, TypeError) as error:
            raise InputError(
                f"The plug-in {origin} is malformed: {error}. `families`, `domains`, `capabilities` and "
                "`themes` are lists of instances, and `scaffolds` and `models` map a name to a class."
            ) from error


def load_registry(
    plugins: Iterable[str | os.PathLike[str] | Plugin] = (), rules: Sequence[Mapping[str, Any]] = ()
) -> Registry:
    """Ours, every installed plug-in, these files or objects, and these `[[rules]]` tables."""
    plugins = list(plugins)
    named = (os.path.expanduser(plugin) for plugin in plugins if not isinstance(plugin, Plugin))
    paths = dict.fromkeys(map(os.path.abspath, named))
    files = [_File(path, read_text(path, MAX_PLUGIN_BYTES)) for path in paths]
    return Registry(files, [plugin for plugin in plugins if isinstance(plugin, Plugin)], rules)


def _check_family(family: Family) -> None:
    if isinstance(family, type):
        raise InputError(f"`families` takes instances. Write {family.__name__}(), with the brackets.")
    if not re.fullmatch(r"[A-Za-z][\w-]*", family.name):
        raise InputError(f"--family cannot spell the name {family.name!r}. Use letters, digits, - and _.")
    if not family.summary.strip():
        raise InputError(f"The family {family.name!r} needs a `summary`, which every prompt quotes.")


def _check_capability(capability: Capability) -> None:
    from rulekeep.config.keywords import RunKeywords
    from rulekeep.store.result import Result

    if isinstance(capability, type):
        raise InputError(f"`capabilities` takes instances. Write {capability.__name__}(), with the brackets.")
    if not re.fullmatch(r"[a-z][a-z0-9-]*", capability.name):
        raise InputError(f"--task cannot spell {capability.name!r}. Use small letters, digits and -.")
    taken = {*RunKeywords.__annotations__, *Result.model_fields, *Spec.model_fields, *_OTHER_NAMES}
    for dial in (dial for dial in capability.dials if dial not in DIALS):
        if dial.name in taken or not re.fullmatch(r"[a-z][a-z0-9_]*", dial.name):
            raise InputError(f"No dial can be named {dial.name!r}. Use small letters, and no name of ours.")


def _without(known: Mapping[str, Any], names: frozenset[str]) -> dict[str, Any]:
    return {name: value for name, value in known.items() if name not in names}


def _extend(known: dict[str, Any], more: Mapping[str, Any], kind: str) -> None:
    for name, factory in more.items():
        if known.setdefault(name, factory) is not factory:
            raise InputError(f"There are two {kind} named {name!r}. Rename one.")


def _declare(rule: Mapping[str, Any], number: int) -> Family:
    from rulekeep.tasks.fs.declared import DeclaredFamily, DeclaredRule

    return DeclaredFamily(validated(DeclaredRule, rule, f"rules[{number}]"))


@cache
def _execute(file: _File) -> tuple[str, str, list[Plugin]]:
    digest = sha256(file.source.encode()).hexdigest()
    module = ModuleType(f"rulekeep_plugin_{digest[:12]}")
    module.__file__ = file.path
    sys.modules[module.__name__] = module  # Dataclasses and pickle look a class's module up there.
    try:
        exec(compile(file.source, file.path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file.path]
        place = f", line {lines[-1]}" if lines else ""
        raise InputError(f"The plug-in {file.path}{place} fails: {type(error).__name__}: {error}") from error
    return Path(file.path).name, digest, _plugins_in(module, file.path)


def _plugins_in(found: object, origin: str) -> list[Plugin]:
    values = vars(found).values() if isinstance(found, ModuleType) else [found]
    if plugins := [value for value in values if isinstance(value, Plugin)]:
        return plugins
    raise InputError(f"{origin} registers nothing. Add a line like PLUGIN = rulekeep.Plugin(families=[...]).")


def _installed() -> Iterator[tuple[str, str, list[Plugin]]]:
    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name):
        try:
            plugins = _plugins_in(point.load(), point.value)
        except Exception as error:
            # One broken package must not stop the runs that do not use it.
            log.warning(
                "The installed plug-in %r is left out: %s: %s", point.name, type(error).__name__, error
            )
        else:
            yield point.name, _source_hash(point), plugins


def _source_hash(point: EntryPoint) -> str:
    """Over the Python files of the package that the entry point lies in, or of its lone module."""
    package = sys.modules[point.module.partition(".")[0]]
    folders = [Path(folder) for folder in getattr(package, "__path__", ())]
    files = [file for folder in folders for file in sorted(folder.rglob("*.py"))]
    sources = (file.read_bytes() for file in files or [Path(package.__file__ or os.devnull)])
    return sha256(b"\0".join(sources)).hexdigest()
