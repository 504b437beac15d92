"""`rulekeep replay`."""

from pathlib import Path
from typing import Annotated

import typer

from rulekeep.cli import printable
from rulekeep.cli.flags import Text, flag
from rulekeep.sandbox.errors import InputError


def command(
    source: Annotated[Path, typer.Argument(metavar="FILE.jsonl", help="From `generate`, or a run's folder.")],
    sandbox: Annotated[str, flag("BACKEND", "virtual (the default) or docker.")] = "virtual",
    image: Annotated[Text, flag("NAME", "The containers' image. It needs python3.")] = None,
) -> None:
    """Execute stored histories on a backend, and check every tool result and the end state.

    It needs no generator, plug-in or model. Exit status: 0 all match, 1 some do not, 2 bad input.
    """
    from rulekeep.runs.episode_files import replay

    matched = failed = calls = without = 0
    for replayed in replay(source, sandbox, image):
        if replayed.mismatch:
            failed += 1
            print(printable(f"{replayed.episode}: {replayed.mismatch}"), flush=True)
        elif replayed.calls is None:
            without += 1
        else:
            matched, calls = matched + 1, calls + replayed.calls
    if not (matched or failed or without):
        raise InputError(f"{source} holds no episode. Give a file from `rulekeep generate`.")
    if matched or failed:
        print(f"{matched:,} of {matched + failed:,} histories replay exactly, with {calls:,} tool calls.")
    if without:
        print(f"{without:,} episodes are text alone, with nothing to execute.")
    raise typer.Exit(1 if failed else 0)
