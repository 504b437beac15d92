"""The look of tables in a terminal. Every cell is plain text, never markup."""

from collections.abc import Iterable, Sequence
from textwrap import TextWrapper
from typing import TypeAlias

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rulekeep.report.stats import Estimate
from rulekeep.report.words import percent, printable, span

Cell: TypeAlias = str | Text

_NARROWEST = 8
"""For a column of words."""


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
    body = [[*map(plain, row)] for row in rows]
    for row in body:
        table.add_row(*row)
    console.print()
    widths = [
        max(map(_width, (plain(head), *(row[n] for row in body if n < len(row)))))
        for n, head in enumerate(heads)
    ]
    least = sum(min(width, _NARROWEST) if n in words else width for n, width in enumerate(widths))
    if least + 2 * (len(heads) - 1) <= console.width:
        console.print(table)
        return
    # Columns would cut the numbers, so each gets a line.
    say(console, heads[0].replace("\n", " "), "bold")
    for first, *rest in body:
        say(console, first.plain.strip())
        for head, cell in zip(heads[1:], rest, strict=False):
            say(console, " ".join(f"{head}: {cell.plain}".split()), margin=2, indent=2)


def _width(text: Text) -> int:
    return max(map(cell_len, text.plain.split("\n")))
