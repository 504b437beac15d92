"""An audit, for the terminal."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from rich.console import Console

from rulekeep.report.terminal import Cell, plain, print_table, say
from rulekeep.validity.audit import Audit
from rulekeep.validity.baselines import SHORTCUTS, SOLVER, WORD_BASELINES
from rulekeep.validity.findings import Check
from rulekeep.validity.rates import Rate

_EXAMPLES_SHOWN = 3
_COLUMNS = 3
_MARKS = {"within": ("", ""), "unsure": (" ?", "yellow"), "breach": (" !", "bold red")}
_LEGEND = {
    "-": "- not run: there it is simply the right method, or has nothing to go on.",
    "?": "? over its bound, but within luck. More --samples would settle it.",
    "~": "~ too few samples to tell even a perfect score from luck. Raise --samples.",
    "!": "! a breach.",
}


def print_audit(audit: Audit, console: Console) -> None:
    selection, broken = audit.selection, Counter(breach.check for breach in audit.breaches)
    live = audit.requests > audit.episodes
    size = f"Episodes: {audit.episodes:,}." + f" Requests: {audit.requests:,}." * live
    say(console, f"Seed {selection.seed}. {size} Cells: {len(selection.cells):,}.")
    for note in selection.remarks():
        say(console, note)
    rows = [
        [check, f"{audit.checked[check]:,}", plain(f"{broken[check]:,}", "bold red" if broken[check] else "")]
        for check in dict.fromkeys([*get_args(Check), *audit.checked])
        if audit.checked[check] or broken[check]
    ]
    print_table(console, ["check", "requests" if live else "episodes", "breaches"], rows)
    _print_rates(audit, console)
    if rouges := audit.rouge:
        overlap = [[group.task, *(f"{value:.3f}" for value in rouge)] for group, rouge in rouges.items()]
        print_table(console, ["question against needle", "ROUGE-1", "ROUGE-2", "ROUGE-L"], overlap)
    say(console)
    for check in broken:
        for breach in [breach for breach in audit.breaches if breach.check == check][:_EXAMPLES_SHOWN]:
            console.print(plain(str(breach), "red"), soft_wrap=True)
    count = len(audit.breaches)
    say(console, f"FAILED: {count:,} breach{'es' * (count > 1)}." if count else "Passed: no breach.", "bold")


def _print_rates(audit: Audit, console: Console) -> None:
    marks = set()
    for domain, columns in _tables(audit):
        rows: list[list[Cell]] = []
        others = (model for each in columns.values() for model in each)
        for model in dict.fromkeys([SOLVER, *SHORTCUTS, *WORD_BASELINES, *others]):
            rates = [each.get(model) for each in columns.values()]
            if any(rates) or (
                model in SHORTCUTS and any("commonest-rule" in each for each in columns.values())
            ):
                limits = dict.fromkeys(_bound(rate) for rate in rates if rate)
                cells = [_cell(rate) for rate in rates]
                rows.append([model, " / ".join(limits) or "-", *cells])
                marks |= {str(cell)[-1] for cell in cells}
        print_table(console, [f"{domain}: passes", "bound", *columns], rows)
    rows = [[o.where, o.baseline, _bound(o.rate), _cell(o.rate, o.comparisons)] for o in audit.learned]
    if rows:
        print_table(console, ["episodes", "best guess", "bound", "right"], rows)
        marks |= {str(row[-1])[-1] for row in rows}
    if legend := [line for mark, line in _LEGEND.items() if mark in marks]:
        say(console, "\n" + "\n".join(legend), "dim")


def _tables(audit: Audit) -> Iterator[tuple[str, dict[str, dict[str, Rate]]]]:
    """Each domain's groups, as many at a time as fit in 80 columns."""
    for domain in dict.fromkeys(group.domain for group in audit.rates):
        columns = [(group.task, rates) for group, rates in audit.rates.items() if group.domain == domain]
        columns.sort(key=lambda column: column[0] == "zero-example")
        for start in range(0, len(columns), _COLUMNS):
            yield domain, dict(columns[start : start + _COLUMNS])


def _bound(rate: Rate) -> str:
    return "all" if rate.limit is None else f"{rate.limit:.0%}"


def _cell(rate: Rate | None, comparisons: int = 1) -> Cell:
    if rate is None:
        return "-"
    mark, style = _MARKS[rate.standing(comparisons)] if rate.can_fail else (" ~", "dim")
    return plain(f"{rate.passed:,}/{rate.tried:,} {rate.passed / rate.tried:5.1%}{mark}", style)
