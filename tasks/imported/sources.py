"""Tells a repository from logs, and reads either."""

from pathlib import Path

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.imported.git import NoRepository, read_repository
from rulekeep.tasks.imported.logs import SUFFIXES, read_logs
from rulekeep.tasks.imported.recording import Recording
from rulekeep.tasks.imported.sessions import record_logs


def read_source(
    source: Path, kind: str | None = None, last: int | None = None, contents: bool = False
) -> Recording:
    """Without a `kind`, a folder that git tracks is a repository, and anything else holds logs."""
    if not source.exists():
        raise InputError(
            f"There is no {source}. Give a git repository on this machine, a log, or a folder of logs."
        )
    why = ""
    if source.is_dir() and kind != "logs":
        try:
            recording = read_repository(source, last, contents)
        except NoRepository as error:
            why = f"{error} "
        else:
            if not kind and all(path.lower().endswith(SUFFIXES) for path in recording.files.paths):
                recording.remarks["This is the folder's git history. For logs in it, give --from logs"] = 0
            return recording
    if kind == "git" or last or contents:
        raise InputError(
            f"{why}--from git, --last and --contents need a repository, and {source} is not one."
        )
    try:
        logs = read_logs(source)
    except InputError as error:
        raise InputError(f"{why}{error}") from None
    recording = record_logs(logs, str(source))
    recording.remarks.update({remark.removesuffix("."): 0 for remark in logs.remarks})
    return recording
