"""The summary of a run in the terminal. It fits 80 columns, and stays short however big the grid."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.console import Console

from rulekeep.report import spending
from rulekeep.report.accuracy import Tally, choices_by_group
from rulekeep.report.activity import delivery_notes
from rulekeep.report.advice import advice
from rulekeep.report.evidence import ever_out_of_view, failures_by_view
from rulekeep.report.labels import (
    BOUNDS_NOTE,
    PROGRAM_NOTE,
    UNEVEN_NOTE,
    check_dials,
    describe,
    describe_skipped,
    kept_apart,
    main_part,
)
from rulekeep.report.latent_section import base_table, latent_groups
from rulekeep.report.scores import Scores, read_scores
from rulekeep.report.splits import print_splits
from rulekeep.report.terminal import Cell, estimated, plain, print_table, say
from rulekeep.report.words import clip, counted, dollars, one_line, span, tallied
from rulekeep.store.reader import Run

_APART = ("error", "overflow", "unjudged")
_SKIPPED_SHOWN = 3


class _Group(NamedTuple):
    arm: str
    part: str
    tally: Tally


def print_summary(run: Run, console: Console, by: str | Sequence[str] = ()) -> None:
    """Print each arm's score. With `by`, print it for each combination of those dials, and no other split."""
    scores = read_scores(run)
    by = check_dials(scores, by)
    if run.manifest.search:
        from rulekeep.report.limit_section import ADAPTIVE_NOTE

        print_limits(run, console)
        say(console, f"\n{ADAPTIVE_NOTE}\n", "dim")
    whole = Tally(scores)
    title = f"{run.manifest.name or run.path.resolve().name}, seed {run.manifest.seed}"
    say(console, f"{title}: {whole.scored:,} of {whole.planned:,}{' requests' * scores.live} scored", "bold")
    if not scores.arms:
        return
    controls = [name for name in kept_apart(scores) if name not in by]
    _print_scores(console, _groups(scores, [*controls, *by]))
    if any(arm.program for arm in scores.arms):
        say(console, f"* {PROGRAM_NOTE}", "dim")
    if scores.uneven("arm"):
        say(console, UNEVEN_NOTE, "yellow")
    for note in delivery_notes(scores):
        say(console, note, "yellow")
    _print_unscored(console, _groups(scores, controls))
    _print_errors(console, scores)
    for line in advice(run, scores):
        say(console, line, "yellow")
    if built := spending.memory_rows(scores):
        print_table(console, spending.MEMORY_HEADS, built)
        say(console, spending.MEMORY_NOTE, "dim")
    if spent := spending.spending_rows(run, scores):
        print_table(console, spending.HEADS, spent)
        say(console, spending.NOTE, "dim")
    main, name = main_part(scores)
    note = f" ({name})" if name else ""
    if not by and (left := print_splits(console, main, name)):
        say(console, f"Also varied: {', '.join(left)}. To split by one:", "dim")
        command = f"  rulekeep report {shlex.quote(str(run.path))} --by {left[0]}"
        console.print(plain(command, "dim"), soft_wrap=True)
    if scores.live:
        _print_retention(console, scores)
    _print_latent(console, run, scores)
    _print_failures(console, main, note)
    _print_skipped(console, run)


def print_limits(run: Run, console: Console) -> None:
    """What `find-limit` found. Only a search pays for importing the fit."""
    from rulekeep.limit.outcome import outcomes
    from rulekeep.report import limit_section as limit

    found, arms = outcomes(run), read_scores(run).arms
    table = limit.limit_table(found, arms)
    print_table(console, table.heads, table.rows, range(table.words))
    if any(arm.program for arm in arms):
        say(console, f"* {PROGRAM_NOTE}", "dim")
    console.print()
    for sentence in limit.limit_findings(found, arms):
        say(console, sentence, "bold")
    for caveat in limit.limit_caveats(found, arms):
        say(console, caveat, "yellow")


def _groups(scores: Scores, dials: Sequence[str]) -> list[_Group]:
    return [
        _Group(arm.label, describe(dials, values, part) or "other" * bool(dials), Tally(part))
        for (arm, *values), part in scores.split("arm", *dials).items()
    ]


def _rows(groups: Sequence[_Group], cells: Callable[[Tally], list[Cell]]) -> Iterator[list[Cell]]:
    """An arm that is split stands as a heading over its parts."""
    for arm, own in groupby(groups, lambda group: group.arm):
        for number, group in enumerate(own):
            if group.part and not number:
                yield [plain(arm, "bold")]
            yield [f"  {group.part}" if group.part else arm, *cells(group.tally)]


def _print_scores(console: Console, groups: Sequence[_Group]) -> None:
    text = any(group.tally.strict for group in groups)

    def cells(tally: Tally) -> list[Cell]:
        scored = plain(f"{tally.scored} of {tally.planned}", "yellow" * (not tally.complete))
        cost = dollars(tally.cost) if tally.answered_any else "-"
        return [scored, estimated(tally.accuracy), *[estimated(tally.strict)] * text, cost]

    heads = ["arm", "scored", "accuracy\n(95% interval)", *["strict"] * text, "cost"]
    print_table(console, heads, _rows(groups, cells))


def _print_unscored(console: Console, groups: Sequence[_Group]) -> None:
    def cells(tally: Tally) -> list[Cell]:
        counts = [*(tally.statuses[status] for status in _APART), tally.not_run]
        return [*map(str, counts), span(*tally.bounds(), 0) + "%"]

    if short := [group for group in groups if not group.tally.complete]:
        print_table(console, ["not scored", *_APART, "not run", "bounds"], _rows(short, cells))
        say(console, BOUNDS_NOTE, "dim")


def _print_errors(console: Console, scores: Scores) -> None:
    errors = Counter(row.error for row in scores.rows if row.status == "error" and row.error)
    for error, count in errors.most_common(1):
        say(console, f"Commonest error ({count:,}): {clip(one_line(error), 300)}")


def _print_retention(console: Console, scores: Scores) -> None:
    """Only a live run pays for importing the fit."""
    from rulekeep.report.live_section import retention, retention_table

    if (table := retention_table(retention(scores))).rows:
        print_table(console, table.heads, table.rows, range(table.words))
        say(console, table.note, "dim")


def _print_latent(console: Console, run: Run, scores: Scores) -> None:
    table = base_table(latent_groups(run, scores))
    if table.rows:
        print_table(console, table.heads, table.rows, range(table.words))
    if table.note:
        say(console, table.note, "dim")


def _print_failures(console: Console, scores: Scores, note: str) -> None:
    tallies = {arm.name: Tally(part) for arm, part in scores.by("arm").items()}
    views = ever_out_of_view(scores)
    failures = [
        [
            name,
            tallied(tally.failures),
            *[tallied(failures_by_view(tally.scores)) or "-"] * views,
            tallied(tally.limit_hits) or "0",
        ]
        for name, tally in tallies.items()
        if (tally.failures and not tally.choices) or tally.limit_hits
    ]
    if failures:
        heads = [f"failures{note}", "kinds", *["evidence"] * views, "limit hits"]
        print_table(console, heads, failures, range(len(heads)))
    choices = [
        [name, group, tallied(kinds)]
        for group, chosen in choices_by_group(scores).items()
        for name, kinds in chosen.items()
    ]
    if choices:
        print_table(console, [f"options chosen{note}", "set", "kinds"], choices, range(3))


def _print_skipped(console: Console, run: Run) -> None:
    if skipped := run.manifest.skipped:
        say(console, f"\n{counted(len(skipped), 'cell')} skipped:")
        for cell in skipped[:_SKIPPED_SHOWN]:
            say(console, f"  {describe_skipped(cell)}")
        if len(skipped) > _SKIPPED_SHOWN:
            say(console, f"  and {len(skipped) - _SKIPPED_SHOWN} more, listed in the report")
