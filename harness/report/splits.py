"""The terminal's table of accuracy by dial, with a column for each arm."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from rulekeep.report.labels import arm_names, describe, split_order
from rulekeep.report.scores import Arm, Scores
from rulekeep.report.tally import Tally
from rulekeep.report.terminal import plain, print_table, say
from rulekeep.report.words import percent, span

MOST_LINES = 40


class _Line(NamedTuple):
    label: Text
    cells: Mapping[Arm, Text]


def print_splits(console: Console, scores: Scores, name: str) -> list[str]:
    """Print as many splits as the lines allow, the most telling first. Return the dials left out."""
    lines: list[_Line] = []
    left: list[str] = []
    for dials in _splits(scores):
        more = [*lines, *_lines(scores, dials)]
        if len(more) * len(_blocks(more, scores.arms, console.width)) <= MOST_LINES:
            lines = more
        else:
            left += dials
    names = arm_names(scores.arms, brief=True)
    for arms in _blocks(lines, scores.arms, console.width) if lines else ():
        width = max(_cell_width(lines), (console.width - _label_width(lines)) // len(arms) - 2)
        corner = "\n".join(wrap(name, _label_width(lines)))
        heads = [corner, *("\n".join(wrap(names[arm], width)) for arm in arms)]
        rows = [[line.label, *(line.cells.get(arm, "") for arm in arms)] for line in lines]
        print_table(console, heads, rows, range(len(heads)))
    if lines:
        say(console, "Each cell: accuracy, 95% interval, scored/planned.", "dim")
    return left


def _splits(scores: Scores) -> list[tuple[str, ...]]:
    varying = split_order(scores.varying())
    crossed = tuple(name for name in varying if name in ("task", "length"))
    if len(crossed) == 2 and len(scores.split(*crossed)) * -(-len(scores.arms) // 3) <= MOST_LINES // 2:
        return [crossed, *((name,) for name in varying if name not in crossed)]
    return [(name,) for name in varying]


def _lines(scores: Scores, dials: Sequence[str]) -> Iterator[_Line]:
    """Under the name of the dial or, for two dials, under each value of the first."""
    dial = dials[-1]
    for heading, whole in (scores.by(dials[0]) if dials[1:] else {dial: scores}).items():
        yield _Line(plain(heading, "bold"), {})
        for value, part in whole.by(dial).items():
            cells = {arm: _cell(Tally(own)) for arm, own in part.by("arm").items()}
            yield _Line(plain("  " + describe([dial], [value], part, bare=True)), cells)


def _cell(tally: Tally) -> Text:
    counts = (f"{tally.scored}/{tally.planned}", "yellow" if tally.scored < tally.planned else "dim")
    if (found := tally.accuracy) is None:
        return Text.assemble(f"{'-':>4} {'':>6} ", counts)
    interval = (f"{span(found.low, found.high, 0):>6}", "dim")
    return Text.assemble(f"{percent(found.value, 0):>4} ", interval, " ", counts)


def _label_width(lines: Sequence[_Line]) -> int:
    return max([len("full condition"), *(len(line.label) for line in lines)])


def _cell_width(lines: Sequence[_Line]) -> int:
    return max((len(cell) for line in lines for cell in line.cells.values()), default=1)


def _blocks(lines: Sequence[_Line], arms: Sequence[Arm], width: int) -> list[Sequence[Arm]]:
    """The arms, as many to a table as fit side by side."""
    across = max(1, (width - _label_width(lines)) // (_cell_width(lines) + 2))
    return [arms[start : start + across] for start in range(0, len(arms), across)]
