"""The look of tables in a terminal. Every cell is plain text, never markup."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rulekeep.report.stats import Estimate
from rulekeep.report.words import percent, printable, span

Cell: TypeAlias = str | Text


def plain(text: Cell, style: str = "") -> Text:
    return text if isinstance(text, Text) else Text(printable(text), style)


def estimated(estimate: Estimate | None) -> Cell:
    if estimate is None:
        return "-"
    interval = f"({span(estimate.low, estimate.high, 0)})"
    return Text.assemble((percent(estimate.value), "bold"), " ", (f"{interval:>8}", "dim"))


def say(console: Console, text: str = "", style: str = "") -> None:
    console.print(plain(text, style))


def print_table(
    console: Console, heads: Sequence[str], rows: Iterable[Sequence[Cell]], words: Sequence[int] = (0,)
) -> None:
    """The columns in `words` are set left and may wrap. The rest hold numbers, and are never cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, head in enumerate(heads):
        left = number in words
        table.add_column(plain(head), justify="left" if left else "right", no_wrap=not left, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console.print()
    console.print(table)
