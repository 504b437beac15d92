"""`rulekeep audit`."""

from typing import Annotated

import typer

from rulekeep.cli.flags import Settings, Text, flag, grid_flags, with_flags


@with_flags(grid=grid_flags)
def command(
    grid: Settings,
    episodes: Annotated[Text, flag("PATH", "In place of a grid, those of a FILE.jsonl or a run.")] = None,
) -> None:
    """Check a suite or a grid before paying for it. No model is called.

    Each certificate is derived again from the messages, and the solver and eight shortcuts attempt each
    episode. Exit status: 0 no breach, 1 a breach, 2 bad input.
    """
    from rich.console import Console

    from rulekeep.validity.audit import audit
    from rulekeep.validity.table import print_audit

    with Console(stderr=True).status("Planning") as status:
        result = audit(
            **grid,
            episodes=episodes,
            progress=lambda done, total: status.update(f"Audited {done:,} of {total:,}"),
        )
    print_audit(result, Console())
    raise typer.Exit(0 if result.ok else 1)
