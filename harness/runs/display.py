"""What `rulekeep run` prints: the plan, the progress, and how it ended."""

import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from rulekeep.report.terminal import plain, print_table
from rulekeep.report.words import counted, dollars, printable, short_count
from rulekeep.runs.budget_stop import unlimited_resume
from rulekeep.runs.cells import describe
from rulekeep.runs.execution import Ended
from rulekeep.runs.plan import Plan
from rulekeep.runs.progress import RunProgress
from rulekeep.store.checkpoints import Checkpoints
from rulekeep.store.reader import MANIFEST
from rulekeep.store.writer import vanished

_LOG_SECONDS = 30
_LISTED = 12
_OUTAGE_SECONDS = 2
"""A shorter one is not worth a line."""


class _Lasting:
    """A stream whose reader may go, as `tee` does at Ctrl-C. Paid work must still be finished and stored."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


def lasting_console(stderr: bool = False) -> Console:
    return Console(file=cast(IO[str], _Lasting(sys.stderr if stderr else sys.stdout)), highlight=False)


def print_plan(plan: Plan, console: Console, dry_run: bool) -> None:
    """A dry run leaves nothing out."""
    selection, estimates = plan.selection, plan.estimates()
    arms = {(block.model, block.scaffold) for block in plan.blocks}
    size = f"{counted(len({block.cell for block in plan.blocks}), 'cell')}, {counted(len(arms), 'arm')}"
    tokens = sum(estimate.prompt_tokens for estimate in estimates.values())
    _say(console, f"Seed {selection.seed}. {size}.")
    work = counted(plan.left.total(), "episode")
    if (
        requests := sum(n * plan.workloads[arm].requests for arm, n in plan.left.items())
    ) > plan.left.total():
        work += f" of {requests:,} requests in all"
    _say(console, f"To run: {work}, with {tokens:,} tokens in their prompts.")
    paid = any(model.preset.hosted for model in selection.suite.models)
    if plan.left and (paid or dry_run):
        unknown = plan.unpredictable()
        rows = [
            (
                *(model, f"{one.episodes:,}", short_count(one.tokens), short_count(one.high_tokens)),
                *(dollars(one.cost), dollars(one.high_cost)),
            )
            if model not in unknown
            else (model, f"{one.episodes:,}", *["unknown"] * 4)
            for model, one in estimates.items()
        ]
        print_table(console, ("model", "episodes", "likely tokens", "high", "likely cost", "high"), rows)
        _say(
            console,
            "Estimates over all turns. High: one tool call a turn, to the limit, and no cache.\n",
            "dim",
        )
        for model, one in estimates.items():
            if one.memory_tokens and model not in unknown:
                cost = f" and {dollars(one.memory_cost)}" if one.memory_cost else ""
                share = f"{short_count(one.memory_tokens)} tokens{cost}"
                _say(console, f"{model} likely spends {share} of that on building memory.")
        if names := ", ".join(dict.fromkeys(name for names in unknown.values() for name in names)):
            advice = "Measure it with --samples 1, and bound it with --max-cost."
            _say(console, f"Under {names}, the agent decides how much it uses. {advice}", "yellow")
    for lines in _remarks(plan):
        shown = lines if dry_run else lines[:_LISTED]
        for line in shown:
            _say(console, line, "yellow")
        if len(shown) < len(lines):
            _say(console, f"... and {len(lines) - len(shown):,} more, which --dry-run lists.", "yellow")


def _remarks(plan: Plan) -> Iterator[list[str]]:
    selection = plan.selection
    yield [*selection.notes]
    yield selection.remarks()[len(selection.notes) :]
    yield [
        f"Fitted {describe(selection.cells[cell])} to {length:,}."
        for cell, length in selection.fitted.items()
    ]
    yield [
        f"Too long for the window of {model}: {cell}. --fit would shorten or skip it."
        for model, cells in plan.beyond_windows().items()
        for cell in cells
    ]
    if plan.spent.tokens and (plan.options.max_tokens or plan.options.max_cost):
        cost = f" and {dollars(plan.spent.cost)}" if plan.spent.cost > 0 else ""
        yield [f"The run has used {plan.spent.tokens:,} tokens{cost} so far, which count against its budget."]
    if plan.out and plan.left and (begun := Checkpoints(plan.out).count()):
        yield [f"{counted(begun, 'unfinished attempt')} will go on from the replies that are stored."]
    if warning := unlimited_resume(plan):
        yield [warning]
    if (samples := plan.samples_within_budget()) is not None:
        yield [f"The budget buys about {counted(samples, 'sample')} of every cell and arm."]


@contextmanager
def show_progress(plan: Plan, folder: Path, out: Console) -> Iterator[Callable[[RunProgress], None]]:
    """A bar on a terminal, and elsewhere a line now and then. Both go to stderr."""
    console, total = lasting_console(stderr=True), plan.left.total()
    columns = (
        BarColumn(min(40, console.width // 5)),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
    )
    bar = Progress(*columns, console=console, transient=True)
    task, logged, begun, warned = bar.add_task("", total=total), time.monotonic(), False, False

    down: set[str] = set()

    def watch(progress: RunProgress) -> None:
        nonlocal logged, begun, warned
        if not begun:
            begun = True
            _say(out, f"{'Resuming' if plan.previous else 'Writing to'} {folder}")
            if console.is_terminal:
                shown.enter_context(bar)
        ended = progress.statuses.total()
        bar.update(task, completed=ended, description=_state(progress))
        if progress.interrupted and progress.in_flight and not warned:
            warned, waiting = True, counted(progress.in_flight, "episode")
            _say(console, f"Finishing {waiting} in flight. Press Ctrl-C again to give them up.", "yellow")
        for model, outage in progress.outages.items():
            if model not in down and outage.seconds >= _OUTAGE_SECONDS:
                down.add(model)
                waiting = "Waiting for the host to come back. Ctrl-C stops, and keeps every reply."
                _say(console, f"{outage.cause} {waiting}", "yellow")
        down.intersection_update(progress.outages)
        if not console.is_terminal and not down and time.monotonic() - logged >= _LOG_SECONDS:
            logged = time.monotonic()
            _say(console, f"{ended:,}/{total:,}: {_state(progress)}")

    with ExitStack() as shown:
        yield watch


def _state(progress: RunProgress) -> str:
    parts = [f"{count:,} {status}" for status, count in sorted(progress.statuses.items())]
    tokens, cost = progress.spent
    parts += [f"{short_count(tokens)} tokens", *([dollars(cost)] if cost > 0 else [])]
    parts += [
        f"{printable(model)} down for {outage.seconds // 60:.0f}:{int(outage.seconds % 60):02}"
        for model, outage in progress.outages.items()
        if outage.seconds >= _OUTAGE_SECONDS
    ]
    return ", ".join([*parts, *([f"waiting for {progress.waiting_for}"] if progress.waiting_for else [])])


def print_ending(ended: Ended, console: Console, flags: Sequence[str]) -> None:
    """`flags` go in the command that resumes, since a run does not remember its budget."""
    from rulekeep.report.page import write_report
    from rulekeep.report.table import print_summary

    if not (ended.path / MANIFEST).exists():
        _say(console, vanished(ended.path), "red")
        return
    try:
        print_summary(ended, console)
        _say(console, f"\nReport: {write_report(ended)}")
    except OSError as error:
        _say(console, f"Cannot write the report: {error.strerror}. `rulekeep report` makes it later.", "red")
    finally:
        for problem in ended.problems:
            _say(console, problem, "red")
        if not ended.complete:
            resume = shlex.join(["rulekeep", "run", "--out", str(ended.path), *flags])
            _say(console, f"Incomplete: {counted(ended.left, 'episode')} left. To resume: {resume}", "red")


def _say(console: Console, text: str, style: str = "") -> None:
    # Unwrapped, so that a path or a command can be copied.
    console.print(plain(text, style), soft_wrap=True)
