"""`rulekeep verify`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from rulekeep.adapters.record import verdict_in_words
from rulekeep.adapters.verify import verify
from rulekeep.cli import printable
from rulekeep.cli.flags import Text, flag
from rulekeep.report.page import write_report
from rulekeep.report.table import print_summary
from rulekeep.report.words import counted


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A checkout, or one episode's folder in it.")],
    run: Annotated[
        Path | None, flag("RUN", "The run with its keys. Default: found in runs/.", "--run", "--out")
    ] = None,
    agent: Annotated[
        Text, flag("NAME", "What results call the agent. Each name is an arm.", "--agent")
    ] = None,
) -> None:
    """Judge the folders that `checkout` wrote, as they now stand. It changes nothing in them.

    Exit status: 0 all were scored, passed or not; 1 some were not; 2 bad input.
    """
    verified = verify(folder, run, agent)
    for name, result in verified.results.items():
        print(printable(f"{name}  {verdict_in_words(result)}"))
    print()
    print_summary(verified.run, Console(highlight=False))
    print(f"\nReport: {printable(write_report(verified.run))}")
    if absent := verified.absent:
        print(f"Not scored: {counted(len(absent), 'folder')} missing from the checkout, such as {absent[0]}.")
    scored = all(result.status in ("passed", "failed") for result in verified.results.values())
    raise typer.Exit(0 if scored and not absent else 1)
