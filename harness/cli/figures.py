"""`rulekeep figures`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from rulekeep.report.charts import Table
from rulekeep.report.export import Flat, write_records
from rulekeep.report.figures import figures, tables
from rulekeep.report.labels import PROGRAM_NOTE, UNEVEN_NOTE
from rulekeep.report.scores import joined
from rulekeep.report.study import mixtures, side_by_side
from rulekeep.report.terminal import plain, say
from rulekeep.report.typeset import draw, latex, require_matplotlib
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.store.reader import open_run

_PICTURES = ("svg", "pdf", "png")
_FORMATS = (*_PICTURES, "csv", "tex")


def command(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="One run's folder or bundle, or several.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path("figures"),
    formats: Annotated[
        str, typer.Option("--format", metavar="LIST", help=f"Any of {', '.join(_FORMATS)}.")
    ] = "svg,pdf,csv,tex",
) -> None:
    """Write accuracy by length, depth and edits, the drop, and NoLiMa's table: whichever the runs hold."""
    wanted = dict.fromkeys(word.strip().lower().replace("latex", "tex") for word in formats.split(","))
    for word in sorted(wanted.keys() - set(_FORMATS)):
        raise unknown("format", word, _FORMATS)
    if pictures := [word for word in wanted if word in _PICTURES]:
        require_matplotlib()
    members, console = side_by_side([open_run(run) for run in runs]), Console()
    scores, drawings = joined([member.scores for member in members]), figures(members)
    cautions = [*mixtures(members), *[UNEVEN_NOTE] * scores.uneven("arm")]
    notes = [*cautions, *[f"* {PROGRAM_NOTE}"] * any(arm.program for arm in scores.arms)]
    data = [(figure.name, figure.table(), figure.records()) for figure in drawings]
    data += [(name, table, _records(table)) for name, table in tables(members)]
    if not data:
        raise InputError("There is nothing to draw: these runs vary neither length nor a dial such as depth.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        for figure in drawings if pictures else ():
            banded = any(record["low"] is not None for record in figure.records())
            paths = [out / f"{figure.name}.{word}" for word in pictures]
            draw(figure.charts, [*["Bands are 95% intervals."] * banded, *notes], paths)
        for name, table, records in data:
            if "csv" in wanted:
                write_records(records, out / f"{name}.csv")
            if "tex" in wanted:
                (out / f"{name}.tex").write_text(latex(table, notes), encoding="utf-8")
            written = [
                word for word in wanted if word not in pictures or name in (one.name for one in drawings)
            ]
            if written:
                console.print(plain(f"Wrote {out / name}.{', .'.join(written)}"), soft_wrap=True)
    except OSError as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}. Give another --out.") from error
    for caution in cautions:
        say(console, caution, "yellow")


def _records(table: Table) -> list[Flat]:
    return [
        {head: cell * (cell != "-") for head, cell in zip(table.heads, row, strict=True)}
        for row in table.rows
    ]
