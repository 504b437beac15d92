"""`rulekeep report`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from rulekeep.report.export import write_csv, write_json
from rulekeep.report.page import default_path, write_report
from rulekeep.report.table import print_summary
from rulekeep.report.terminal import plain
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import LEDGER, MANIFEST, RESULTS, Run, open_run


def command(
    folder: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder, or an exported bundle.")],
    by: Annotated[
        str, typer.Option(metavar="DIALS", help="Split the table, as in task,length or family.")
    ] = "",
    out: Annotated[Path | None, typer.Option(help="Write the page here, not as RUN/report.html.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the results as CSV.")] = None,
    json: Annotated[Path | None, typer.Option(help="Also write the results as JSON.")] = None,
) -> None:
    """Print a run's table and write its HTML report. The run may be unfinished, or still going."""
    run, console = open_run(folder), Console()
    writers: list[tuple[Path | None, Callable[[Run, Path], object]]] = [
        (out or default_path(run), write_report),
        (csv, write_csv),
        (json, write_json),
    ]
    targets = [(path, write) for path, write in writers if path]
    for path, _ in targets:
        _check_target(path, run)
    print_summary(run, console, by)
    console.print()
    for path, write in targets:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write(run, path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Give another path.") from error
        console.print(plain(f"Wrote {path}"), soft_wrap=True)


def _check_target(path: Path, run: Run) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    real = path.resolve()
    record = real.name.lower() in (MANIFEST, RESULTS, LEDGER) and (real.parent / MANIFEST).exists()
    if record or real == run.path.resolve():
        raise InputError(f"{path} is a run's own record, and would be lost. Give another name.")
