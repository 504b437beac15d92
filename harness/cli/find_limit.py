"""`rulekeep find-limit`."""

import shlex
from collections.abc import Sequence
from typing import Annotated

import typer
from rich.console import Console

from rulekeep.cli.flags import Settings, Text, flag, grid_flags, switch, with_flags
from rulekeep.cli.run import arm_flags, confirm_no_budget, pace_flags
from rulekeep.limit.curve import MOST_EPISODES
from rulekeep.limit.outcome import LIMIT_FILE, Outcome, outcomes
from rulekeep.limit.plan import Wanted, asked_for, plan_search
from rulekeep.limit.search import run_search
from rulekeep.report.limit_section import aim, estimate, interval, number
from rulekeep.report.page import write_report
from rulekeep.report.table import print_limits
from rulekeep.report.terminal import plain, print_table, say
from rulekeep.report.words import amount, dollars, short_count
from rulekeep.runs.budget_stop import lifted
from rulekeep.runs.display import lasting_console
from rulekeep.runs.execution import default_folder
from rulekeep.runs.plan import Plan


@with_flags(grid=grid_flags, arms=arm_flags, pace=pace_flags)
def command(
    *,
    dial: Annotated[Text, flag("NAME", "length (the default), depth, edits or any other number.")] = None,
    span: Annotated[Text, flag("LOW:HIGH", "Where to search, such as 8k:1M.", "--range")] = None,
    threshold: Annotated[float | None, flag("SHARE", "The share of the base score. Default 0.85.")] = None,
    accuracy: Annotated[float | None, flag("SCORE", "A fixed accuracy, in place of --threshold.")] = None,
    base: Annotated[
        Text, flag("VALUE", "Where the base score is. Default: zero distance, or the dial's least.")
    ] = None,
    precision: Annotated[
        float | None, flag("RATIO", "Stop when the interval's ends are this close. Default 2.")
    ] = None,
    max_episodes: Annotated[
        int, typer.Option(min=2, metavar="N", help="For each limit, resumes included.")
    ] = MOST_EPISODES,
    grid: Settings,
    arms: Settings,
    pace: Settings,
    out: Annotated[
        Text, flag("DIR", "The search's folder; an old one resumes. Default: new, in runs/.", "--out")
    ] = None,
    dry_run: Annotated[bool, switch("--dry-run", "Print the price of an episode, and call nothing.")] = False,
) -> None:
    """Search a dial for where accuracy falls to a threshold, spending episodes where they tell most.

    Exit status: 0 every limit decided, 1 not yet, 2 bad usage or input.
    """
    console, log = lasting_console(), lasting_console(stderr=True)
    wanted = Wanted(dial, span, base, threshold, accuracy, precision)
    plan = plan_search(grid.pop("suite", None), out, wanted, grid | arms | pace, dry_run)
    _print_plan(plan, console, max_episodes, dry_run)
    if dry_run:
        return
    if lifted(plan):
        spent = amount(plan.spent.cost) if plan.spent.cost else f"{plan.spent.tokens:,} tokens"
        say(console, f"A budget stopped this search, and now it has none. It has spent {spent}.", "yellow")
        confirm_no_budget()
    folder = plan.out or default_folder("limit")
    say(console, f"{'Resuming' if plan.previous else 'Writing to'} {folder}")

    def watch(found: Sequence[Outcome]) -> None:
        states = "; ".join(estimate(one) if interval(one) == "-" else interval(one) for one in found)
        tokens = short_count(sum(one.tokens for one in found))
        say(log, f"{sum(one.scored for one in found):,} scored, {tokens} tokens: {states}", "dim")

    ended = run_search(plan, folder, max_episodes, watch)
    print_limits(ended, console)
    console.print(plain(f"\nWrote {folder / LIMIT_FILE}\nReport: {write_report(ended)}"), soft_wrap=True)
    for problem in ended.problems:
        say(console, problem, "red")
    searched = (one for one in outcomes(ended) if asked_for(plan, one.ladder))
    if undecided := [one for one in searched if one.limit.status == "undecided"]:
        flags = [f"--{name.replace('_', '-')}" + f"={v}" * (v is not True) for name, v in pace.items()]
        capped = any(one.scored >= max_episodes for one in undecided)
        flags += [f"--max-episodes={max_episodes * (1 + capped)}"] * (capped or max_episodes != MOST_EPISODES)
        resume = shlex.join(["rulekeep", "find-limit", "--out", str(folder), *flags])
        console.print(plain(f"Undecided. To go on: {resume}", "red"), soft_wrap=True)
        raise typer.Exit(1)


def _print_plan(plan: Plan, console: Console, most: int, dry_run: bool) -> None:
    search = plan.manifest.search
    assert search
    say(
        console,
        f"Seed {plan.selection.seed}. Searching {search.dial} from {number(search.low)} to "
        f"{number(search.high)} for {aim(search)}, to within a factor of {search.precision:g}.",
    )
    paid = any(model.preset.hosted for model in plan.selection.suite.models)
    ladders = [ladder for ladder in search.ladders if asked_for(plan, ladder)]
    if paid or dry_run:
        rows = []
        for ladder in ladders:
            _, foot, *_ = cells = list(ladder.cells)
            for cell in dict.fromkeys([cells[0], foot, cells[len(cells) // 2], cells[-1]]):
                load, value = plan.workloads[cell, ladder.model, ladder.scaffold], ladder.cells[cell]
                name = f"{ladder.model} + {ladder.scaffold}, {ladder.title}" * (cell == cells[0])
                tokens, cost = load.likely()
                where = "base" if cell == cells[0] else number(value)
                rows.append([name, where, short_count(tokens), dollars(cost if load.priced else None)])
        print_table(console, ["one episode", search.dial, "likely tokens", "likely cost"], rows)
        say(
            console,
            "A sharp fall takes about a hundred episodes to find, and a slow one a thousand or more.\n",
            "dim",
        )
    if paid and not (plan.options.max_cost or plan.options.max_tokens):
        say(
            console,
            f"No budget: it may take {most * len(ladders):,} episodes. --max-cost or --max-tokens sets one.",
            "yellow",
        )
    for ladder in ladders:
        values = [value for value in ladder.cells.values() if value >= search.low]
        if (ends := (values[0], values[-1])) != (search.low, search.high):
            name = f"{ladder.model} + {ladder.scaffold} ({ladder.title})"
            say(console, f"{name} can be tested only from {' to '.join(map(number, ends))}.", "yellow")
    for remark in plan.selection.remarks():
        say(console, remark, "yellow")
