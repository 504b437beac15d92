"""The terminal's table of accuracy by dial, with a column for each arm."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from rulekeep.report.accuracy import Tally
from rulekeep.report.labels import describe, telling_dials
from rulekeep.report.scores import Arm, Scores
from rulekeep.report.terminal import Cell, plain, print_table, say
from rulekeep.report.words import percent, span

MOST_LINES = 40
_GAP = 2
_CORNER = 14
_POOLED = "Not every cell ran at every length, so the lengths pool different settings."


class _Line(NamedTuple):
    label: Text
    tallies: Mapping[Arm, Tally]


class _Layout(NamedTuple):
    """Counts that all the arms share get one column. Otherwise each cell holds its own."""

    lead: list[list[Text]]
    cells: dict[Arm, list[Text]]

    @property
    def shared(self) -> bool:
        return len(self.lead) > 1

    def room(self, width: int) -> int:
        return width - max(_CORNER, _width(self.lead[0])) - sum(_width(c) + _GAP for c in self.lead[1:])

    def blocks(self, width: int) -> list[list[Arm]]:
        """The arms, spread evenly over as few tables as hold them."""
        arms = list(self.cells)
        tables = -(-len(arms) // max(1, self.room(width) // (max(map(_width, self.cells.values())) + _GAP)))
        across = -(-len(arms) // tables)
        return [arms[start : start + across] for start in range(0, len(arms), across)]


def print_splits(console: Console, scores: Scores, name: str) -> list[str]:
    """Print as many splits as the lines allow, the most telling first. Return the dials left out."""
    lines: list[_Line] = []
    left, uneven = scores.varying(), False
    for dials in _splits(scores):
        more = [*lines, *_lines(scores, dials)]
        if len(more) * len(_lay_out(more, scores.arms).blocks(console.width)) <= MOST_LINES:
            lines, left = more, [dial for dial in left if dial not in dials]
            if dials[-1] == "length":
                uneven = any(part.uneven("length") for part in scores.split(*dials[:-1]).values())
    if lines:
        layout = _lay_out(lines, scores.arms)
        for arms in layout.blocks(console.width):
            width = max(layout.room(console.width) // len(arms) - _GAP, _width(layout.cells[arms[0]]))
            heads = [_folded(name, _CORNER), *["scored"] * layout.shared]
            heads += [_folded(arm.name, width) for arm in arms]
            rows: Iterator[Sequence[Cell]] = zip(*layout.lead, *(layout.cells[a] for a in arms), strict=True)
            print_table(console, heads, rows, [0, *range(len(layout.lead), len(heads))])
        say(console, f"Each cell: accuracy, 95% interval{', scored/planned' * (not layout.shared)}.", "dim")
        if uneven:
            say(console, _POOLED, "yellow")
    return left


def _splits(scores: Scores) -> list[tuple[str, ...]]:
    dials = telling_dials(scores)
    crossed = tuple(name for name in dials if name in ("task", "length"))
    if len(crossed) == 2 and len(scores.split(*crossed)) * -(-len(scores.arms) // 4) <= MOST_LINES * 2 // 3:
        return [crossed, *((name,) for name in dials if name not in crossed)]
    return [(name,) for name in dials]


def _lines(scores: Scores, dials: Sequence[str]) -> Iterator[_Line]:
    """Under the name of the dial or, for two dials, under each value of the first."""
    dial = dials[-1]
    for heading, whole in (scores.by(dials[0]) if dials[1:] else {dial: scores}).items():
        yield _Line(plain(heading, "bold"), {})
        for value, part in whole.by(dial).items():
            tallies = {arm: Tally(own) for arm, own in part.by("arm").items()}
            yield _Line(plain("  " + describe([dial], [value], part, bare=True)), tallies)


def _lay_out(lines: Sequence[_Line], arms: Sequence[Arm]) -> _Layout:
    counts = [[_counts(tally) for tally in line.tallies.values()] or [Text()] for line in lines]
    shared = all(count == row[0] for row in counts for count in row)
    cells = {arm: [_cell(line.tallies.get(arm), not shared) for line in lines] for arm in arms}
    return _Layout([[line.label for line in lines], *[[row[0] for row in counts]] * shared], cells)


def _counts(tally: Tally) -> Text:
    return plain(f"{tally.scored}/{tally.planned}", "dim" if tally.complete else "yellow")


def _cell(tally: Tally | None, with_counts: bool) -> Text:
    if tally is None:
        return Text()
    found = tally.accuracy
    value, interval = (percent(found.value, 0), span(found.low, found.high, 0)) if found else ("-", "")
    return Text.assemble(f"{value:>4} ", (f"{interval:>6}", "dim"), *(" ", _counts(tally)) * with_counts)


def _folded(name: str, width: int) -> str:
    """A head in several lines, broken after a slash where that helps."""
    return "\n".join(wrap(name.replace("/", "/ "), width)).replace("/ ", "/")


def _width(column: Sequence[Text]) -> int:
    return max(len("scored"), *map(len, column))
