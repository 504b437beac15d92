"""A leaderboard, laid out for the page and for the terminal."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from rich.console import Console

from rulekeep.report.accuracy import Tally, accuracy
from rulekeep.report.charts import Section, Table
from rulekeep.report.compare_view import difference_table
from rulekeep.report.labels import BOUNDS_NOTE, PROGRAM_NOTE, main_part
from rulekeep.report.latent_section import latent_groups_of, latent_section
from rulekeep.report.layout import frame, write_page
from rulekeep.report.leaderboard import Entry, Leaderboard
from rulekeep.report.length_section import length_section
from rulekeep.report.scores import Scores, joined
from rulekeep.report.sections import cost_section
from rulekeep.report.standing import headline
from rulekeep.report.study import mixtures
from rulekeep.report.terminal import print_table, say
from rulekeep.report.words import counted, dollars, listed, one_line, percent, short_count, span

_RANKS = (
    "An arm's rank is one more than the number that clearly beat it, on the cells that both ran. = marks a "
    "tie: the samples cannot tell them apart. Of several tasks, the effective length is the shortest."
)
_UNEVEN = (
    "The arms ran different cells, as with different windows, so their own accuracies and costs do not "
    "compare. Ranks do, and so does the accuracy on the cells that are common to all."
)


def _rank(board: Leaderboard, entry: Entry) -> str:
    rank = board.rank(entry)
    return (
        "-"
        if rank is None
        else "=" * (sum(board.rank(one) == rank for one in board.peers(entry)) > 1) + str(rank)
    )


def _right_answer(entry: Entry) -> str:
    """In tokens, where there is no price to tell arms apart."""
    if cost := entry.per_pass(entry.tally.cost):
        return dollars(cost)
    tokens = entry.per_pass(sum(row.used for row in entry.tally.scores.rows))
    return f"{short_count(tokens)} tokens" if tokens else "-"


def _row(board: Leaderboard, entry: Entry) -> dict[str, str]:
    tally, own, common = entry.tally, entry.tally.accuracy, accuracy(board.common(entry).rows)
    return {
        "rank": _rank(board, entry),
        "arm": entry.arm.name,
        **(
            {"delivery": one_line(entry.delivery)}
            if len({e.delivery for e in board.entries} - {""}) > 1
            else {}
        ),
        "accuracy": f"{percent(own.value)} ({span(own.low, own.high, 0)})" if own else "-",
        **({"common cells": percent(common.value) if common else "-"} if board.uneven else {}),
        "scored": f"{tally.scored:,} of {tally.planned:,}",
        "effective length": entry.reach.words if entry.reach else "-",
        "a right answer": _right_answer(entry),
    }


def _tables(board: Leaderboard) -> Iterator[Table]:
    """One for each generator."""
    several = len({entry.generator for entry in board.entries}) > 1
    for generator, entries in groupby(board.ranked, lambda entry: entry.generator):
        rows = [_row(board, entry) for entry in entries]
        words = list(rows[0]).index("accuracy")
        yield Table(
            f"Generator {generator}" * several, list(rows[0]), [list(row.values()) for row in rows], words
        )


def _headline(board: Leaderboard) -> str:
    if len({entry.generator for entry in board.entries}) > 1 or not board.differences:
        return f"{counted(len(board.entries), 'arm')} in {counted(len(board.members), 'run')}"
    return headline(board.differences)


def _pairing(board: Leaderboard) -> Iterator[str]:
    if apart := sum(not d.paired for d in board.differences):
        yield (
            f"Not paired: {apart} of {counted(len(board.differences), 'comparison')}, as the episodes "
            "differ. Those need more samples to tell a gap. Runs with the same seed and cells pair."
        )
    elif board.differences:
        yield "Every comparison is paired: the arms answered the same episodes."


def _caveats(board: Leaderboard) -> Iterator[str]:
    yield from mixtures(board.members)
    if board.uneven:
        yield _UNEVEN
    for entry in board.ranked:
        name, tally = entry.arm.name, entry.tally
        if strangers := [
            one.arm.name for one in board.peers(entry) if one.cells.keys().isdisjoint(entry.cells)
        ]:
            yield f"{name} shares no scored cell with {listed(strangers, 'or')}: they are not compared."
        if not tally.complete:
            yield f"{name} leaves out {tally.unscored}; bounds {span(*tally.bounds(), 0)}%."
    if not all(entry.tally.complete for entry in board.entries):
        yield BOUNDS_NOTE


def _notes(board: Leaderboard) -> str:
    return _RANKS + f" * {PROGRAM_NOTE}" * any(entry.arm.program for entry in board.entries)


def print_leaderboard(board: Leaderboard, console: Console) -> None:
    say(console, _headline(board), "bold")
    for table in _tables(board):
        if table.title:
            say(console, f"\n{table.title}", "bold")
        heads = [
            head.replace(" ", "\n") if head != "a right answer" else "a right\nanswer" for head in table.heads
        ]
        print_table(console, heads, table.rows, range(1, table.words))
    say(console, f"Brackets hold the 95% interval. {_notes(board)}", "dim")
    for sentence in _pairing(board):
        say(console, sentence)
    for caveat in _caveats(board):
        say(console, caveat, "yellow")


def _runs_table(board: Leaderboard) -> Table:
    rows = [
        [
            *(
                folder,
                main_part(scores)[1] or "full condition",
                str(run.manifest.seed),
                str(run.manifest.generator),
            ),
            *(run.manifest.created[:10], f"{len(run.manifest.cells):,}", dollars(Tally(scores).cost)),
        ]
        for run, folder, scores in board.members
    ]
    return Table("", ["run", "ranked on", "seed", "generator", "date", "cells", "cost"], rows, words=2)


def _cost_section(board: Leaderboard) -> Section:
    if not board.uneven:
        return cost_section(joined([entry.tally.scores for entry in board.entries]))
    common = [board.common(entry) for entry in board.entries]
    section = cost_section(Scores([row for part in common for row in part.rows], []))
    return replace(section, lead=f"On the cells that are common to all. {section.lead}")


def write_leaderboard(board: Leaderboard, path: Path) -> Path:
    everything = joined([member.scores for member in board.members])
    size = f"{counted(len(board.entries), 'arm')} in {counted(len(board.members), 'run')}"
    sections = [
        Section(
            "ranks", "Ranks", f"Brackets hold the 95% interval. {_notes(board)}", tables=list(_tables(board))
        ),
        _cost_section(board),
        length_section(everything),
        latent_section(latent_groups_of([(run, scores) for run, _, scores in board.members]), maps=False),
        Section(
            "compare",
            "Head to head",
            "In percentage points, by the strict score for text. p has Holm's correction.",
            tables=[difference_table("", board.differences)],
        ),
        Section("runs", "Runs", "Each has its own report, with every episode.", tables=[_runs_table(board)]),
    ]
    content = {
        "name": "Leaderboard",
        "folder": "",
        "source": f"rulekeep, the runs {listed([member.folder for member in board.members])}",
        "kicker": f"Leaderboard · {size}",
        "arms": everything.arms,
        "headline": _headline(board),
        "findings": list(_pairing(board)),
        "caveats": list(_caveats(board)),
    }
    return write_page("layout.html", content | frame(sections), path)
