from .api import generate, plan, run
from .plugins import Plugin
from .report.compare import compare
from .report.export import load_results
from .report.page import write_report
from .runs.rescore import rescore
from .sandbox.errors import InputError
from .store.episode_files import read_episodes, replay
from .store.reader import open_run
from .validity.audit import audit

__all__ = [
    "InputError",
    "Plugin",
    "audit",
    "compare",
    "generate",
    "load_results",
    "open_run",
    "plan",
    "read_episodes",
    "replay",
    "rescore",
    "run",
    "write_report",
]
