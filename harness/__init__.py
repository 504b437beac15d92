"""rulekeep tests whether models and agents can infer a rule, keep it, chain it and revise it.

Each name is imported when it is first used, so that `rulekeep --help` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulekeep.api import generate as generate
    from rulekeep.api import plan as plan
    from rulekeep.api import run as run
    from rulekeep.plugins import Plugin as Plugin
    from rulekeep.report.compare import compare as compare
    from rulekeep.report.export import load_results as load_results
    from rulekeep.report.page import write_report as write_report
    from rulekeep.runs.episode_files import read_episodes as read_episodes
    from rulekeep.runs.episode_files import replay as replay
    from rulekeep.runs.rescore import rescore as rescore
    from rulekeep.runs.store import open_run as open_run
    from rulekeep.sandbox.errors import InputError as InputError
    from rulekeep.validity.audit import audit as audit

if __path__[0].endswith("harness"):
    # A plain editable install cannot find `agents/`, which has no `__init__.py`. It lies beside this folder.
    __path__.append(__path__[0].removesuffix("harness"))

_MODULES = {
    "generate": "api",
    "plan": "api",
    "run": "api",
    "audit": "validity.audit",
    "Plugin": "plugins",
    "read_episodes": "runs.episode_files",
    "replay": "runs.episode_files",
    "rescore": "runs.rescore",
    "compare": "report.compare",
    "load_results": "report.export",
    "write_report": "report.page",
    "open_run": "runs.store",
    "InputError": "sandbox.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
