"""`rulekeep report`."""

from collections.abc import Callable
from functools import partial
from itertools import product
from json import dumps
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from rulekeep.limit.outcome import LIMIT_FILE
from rulekeep.report.export import write_csv, write_json, write_records
from rulekeep.report.leaderboard import leaderboard
from rulekeep.report.leaderboard_view import print_leaderboard, write_leaderboard
from rulekeep.report.page import default_path, write_report
from rulekeep.report.table import print_summary
from rulekeep.report.terminal import plain
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import LEDGER, MANIFEST, RESULTS, Run, open_run


def command(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN...", help="A run's folder, or an exported bundle. Several make a leaderboard."
        ),
    ],
    by: Annotated[
        str, typer.Option(metavar="DIALS", help="Split the table, as in task,length or family.")
    ] = "",
    out: Annotated[
        Path | None, typer.Option(help="Write the page here, not as RUN/report.html or leaderboard.html.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the results as CSV.")] = None,
    json: Annotated[Path | None, typer.Option(help="Also write the results as JSON.")] = None,
) -> None:
    """Print a run's table and write its HTML report. The run may be unfinished, or still going.

    Of several runs, rank their arms and write a leaderboard. --csv and --json then hold its rows.
    """
    runs, console = [open_run(folder) for folder in folders], Console()
    writers: list[tuple[Path | None, Callable[[Path], object]]]
    if len(runs) == 1:
        show = partial(print_summary, runs[0], console, by)
        own = ((out or default_path(runs[0]), write_report), (csv, write_csv), (json, write_json))
        writers = [(path, partial(write, runs[0])) for path, write in own]
    elif by:
        raise InputError("--by splits the table of one run. For several, use `rulekeep compare --by`.")
    else:
        board = leaderboard(runs)
        show = partial(print_leaderboard, board, console)
        writers = [
            (out or Path("leaderboard.html"), partial(write_leaderboard, board)),
            (csv, partial(write_records, board.records())),
            (json, lambda path: path.write_text(dumps(board.records(), indent=2) + "\n", encoding="utf-8")),
        ]
    targets = [(path, write) for path, write in writers if path]
    for (path, _), run in product(targets, runs):
        _check_target(path, run)
    show()
    console.print()
    for path, write in targets:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Give another path.") from error
        console.print(plain(f"Wrote {path}"), soft_wrap=True)


def _check_target(path: Path, run: Run) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    real = path.resolve()
    record = (
        real.name.lower() in (MANIFEST, RESULTS, LEDGER, LIMIT_FILE) and (real.parent / MANIFEST).exists()
    )
    if record or real == run.path.resolve():
        raise InputError(f"{path} is a run's own record, and would be lost. Give another name.")
