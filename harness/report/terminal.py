"""The look of tables in a terminal. Every cell is plain text, never markup."""

from collections.abc import Iterable, Sequence
from textwrap import TextWrapper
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


def say(console: Console, text: str = "", style: str = "", margin: int = 0, indent: int = 0) -> None:
    """`margin` is before every line, and `indent` before the lines that wrapping makes."""
    console.print(plain(wrapped(console, text, margin, indent), style), soft_wrap=True)


def wrapped(console: Console, text: str, margin: int, indent: int = 0) -> str:
    """Broken at spaces alone, so that a path can be copied whole."""
    first, later = " " * margin, " " * (margin + indent)
    wrapper = TextWrapper(console.width, first, later, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(line) for line in printable(text).split("\n"))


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
