"""`rulekeep generate`."""

import sys
from pathlib import Path
from typing import Annotated

from rulekeep.cli import printable
from rulekeep.cli.flags import Settings, flag, grid_flags, with_flags


@with_flags(grid=grid_flags)
def command(
    grid: Settings,
    out: Annotated[Path, flag("FILE.jsonl", "A name that ends in .gz is compressed; - is stdout.", "--out")],
) -> None:
    """Write episodes to a JSON Lines file, each with its key and all that `replay` needs.

    A LIST is one value, or several with commas. Every combination is a cell. Flags override the suite.
    """
    from rulekeep.api import choose, for_each_history
    from rulekeep.store.episode_files import lines_of, write_lines

    piped = str(out) == "-"

    def say(text: str) -> None:
        print(printable(text), file=sys.stderr if piped else sys.stdout, flush=True)

    selection = choose(grid.pop("suite", None), grid)
    say(f"Seed {selection.seed}.")
    for note in selection.remarks():
        say(note)
    histories = for_each_history(selection, lines_of, grid.get("workers"))
    lines = (line for history in histories for line in history)
    if piped:
        sys.stdout.buffer.writelines(lines)
    else:
        count = write_lines(out, lines)
        say(f"Wrote {count:,} episode{'s' * (count != 1)} to {out}.")
