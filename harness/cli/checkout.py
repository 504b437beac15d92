"""`rulekeep checkout`."""

import shlex
from pathlib import Path
from typing import Annotated

from rulekeep.cli import printable
from rulekeep.cli.flags import Settings, Text, flag, grid_flags, with_flags


@with_flags(grid=grid_flags)
def command(
    to: Annotated[Path, flag("DIR", "A new or empty folder, for the agent.", "--to")],
    grid: Settings,
    out: Annotated[
        Path | None, flag("RUN", "The run, which keeps the keys. Default: new, in runs/.", "--out")
    ] = None,
    trials: Annotated[Text, flag("N", "Copies of each episode. Default 1.")] = None,
    episodes: Annotated[Text, flag("RUN", "Use the episodes of a run or a bundle, and no grid.")] = None,
) -> None:
    """Write episodes as folders, each with its prompt and workspace, for anyone or anything to work in.

    They hold no key and no seed. `rulekeep verify` judges them afterwards.
    """
    from rulekeep.adapters.checkout import PROMPT, check_out
    from rulekeep.adapters.record import choose, remarks
    from rulekeep.report.words import counted
    from rulekeep.runs.execution import default_folder

    selection = choose(grid.pop("suite", None), grid | {"trials": trials, "episodes": episodes})
    to, out = to.expanduser(), out.expanduser() if out else default_folder(selection.suite.name)
    for remark in remarks(selection):
        print(printable(remark), flush=True)
    index = check_out(selection, to, out)
    lines = (
        f"Wrote {counted(len(index.handouts), 'episode')} to {to}.",
        f"The keys are in {out}, which the agent must not read.",
        f"Give each folder to a fresh agent, with: Read {PROMPT}, and do what it says.",
        f"Then: {shlex.join(['rulekeep', 'verify', str(to), '--run', str(out)])} --agent NAME",
    )
    print(printable("\n".join(lines)))
