"""`rulekeep compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from rulekeep.cli.flags import Text
from rulekeep.report.compare import compare
from rulekeep.report.compare_view import as_json, print_comparison


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="One run's folder, or several.")],
    baseline: Annotated[
        Text,
        typer.Option(help="Compare each arm with this one alone. Name its model, its scaffold or its run."),
    ] = None,
    by: Annotated[str, typer.Option(metavar="DIALS", help="Compare within each length, task or so on.")] = "",
    condition: Annotated[Text, typer.Option(help="The condition to compare in.  [default: full]")] = None,
    across: Annotated[
        Text, typer.Option(metavar="DIAL", help="Compare its values, such as hops or variant, in each arm.")
    ] = None,
    machine: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
) -> None:
    """Compare the arms of one or more runs on the episodes that they share, with an exact paired test."""
    comparison = compare(*runs, baseline=baseline, by=by, condition=condition, across=across)
    if machine:
        print(json.dumps(as_json(comparison), indent=2))
    else:
        print_comparison(comparison, Console())
