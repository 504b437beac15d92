"""What keeps the first release's programs working: old import paths, and the names that were free then."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "rulekeep.suite": "rulekeep.config.suite",
    "rulekeep.runs.episode_files": "rulekeep.store.episode_files",
    "rulekeep.runs.result": "rulekeep.store.result",
    "rulekeep.runs.store": "rulekeep.store.reader",
    "rulekeep.tasks.haystack": "rulekeep.tasks.text.haystack",
    "rulekeep.tasks.tokens": "rulekeep.tasks.text.tokens",
}
"""Each still gives the very same module."""

LATER_FAMILIES = frozenset({"sequence", "collision", "dispatch", "manifest"})
LATER_SCAFFOLDS = frozenset({"claude-code", "codex", "opencode", "mem0", "langgraph"})
"""A plug-in may have had one of these names before we did, so ours gives way to it."""


class _Moved:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


def install() -> None:
    sys.meta_path.append(_Moved())
