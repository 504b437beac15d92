"""`rulekeep run`."""

import sys
from typing import Annotated

import typer

from rulekeep.cli.flags import Settings, Several, Text, flag, given, grid_flags, switch, with_flags
from rulekeep.sandbox.errors import InputError

_PRICE_FIELDS = ("input", "output", "cache_read", "cache_write")


def arm_flags(
    model: Annotated[Several, flag("LIST", "PROVIDER/NAME. Default builtin/solver, a program.")] = None,
    scaffold: Annotated[Several, flag("LIST", "Such as full (the default), window or window:4k.")] = None,
    trials: Annotated[Text, flag("N", "Attempts at each episode. Default 1.")] = None,
    base_url: Annotated[Text, flag("URL", "The models' address. Beside a local one, only its.")] = None,
    history: Annotated[Text, flag("HOW", "The past as native turns (the default), or as text.")] = None,
    tool_calls: Annotated[Text, flag("HOW", "native (the default), or prompted with no tool API.")] = None,
    thinking: Annotated[Text, flag("LEVEL", "on, off, an effort such as high, or a token budget.")] = None,
    temperature: Annotated[float | None, flag("T", "By default the provider's.")] = None,
    max_output: Annotated[
        Text, flag("N", "Tokens in each reply. Default: the episode's, and room to think.")
    ] = None,
    max_turns: Annotated[Text, flag("N", "Replies in each attempt. The default grows likewise.")] = None,
    max_retries: Annotated[int | None, flag("N", "Retries of a call that fails. Default 6.")] = None,
    max_outage: Annotated[
        float | None, flag("SECONDS", "How long to wait for a host that is down. Default 1200.")
    ] = None,
    timeout: Annotated[
        float | None, flag("SECONDS", "Silence before a call is retried. Default 600.")
    ] = None,
    window: Annotated[
        Text, flag("N", "The context window, if not the listed one. Or MODEL=N,MODEL=N.")
    ] = None,
    fit: Annotated[bool, switch("--fit", "Shorten or skip what a model's window does not hold.")] = False,
    token_ratio: Annotated[
        float | None, flag("R", "A model's tokens for each of ours, in estimates.")
    ] = None,
    price: Annotated[
        Text, flag("IN,OUT[,READ,WRITE]", "Dollars per million tokens, in place of the list's.")
    ] = None,
    judge_model: Annotated[Text, flag("P/NAME", "Gives the fourth vote on text answers.")] = None,
    judge_base_url: Annotated[Text, flag("URL", "The judge's address.")] = None,
    judge_always: Annotated[
        bool, switch("--judge-always", "Ask the judge even when it cannot decide.")
    ] = False,
    sandbox: Annotated[Text, flag("BACKEND", "virtual (the default) or docker.")] = None,
    image: Annotated[Text, flag("NAME", "The containers' image. It needs python3.")] = None,
    agent_command: Annotated[Text, flag("TEXT", "The program that --scaffold command runs.")] = None,
    episodes: Annotated[Text, flag("PATH", "In place of a grid, those of a FILE.jsonl or a run.")] = None,
) -> Settings:
    """Models and agents."""
    settings = given(locals())
    if thinking and thinking.isdecimal():
        settings["thinking"] = int(thinking)
    if price is not None:
        if not 2 <= len(rates := price.replace("$", "").split(",")) <= len(_PRICE_FIELDS):
            raise InputError(f"--price {price!r} is not INPUT,OUTPUT. Write it like --price 3,15.")
        settings["price"] = dict(zip(_PRICE_FIELDS, rates, strict=False))
    return settings


def pace_flags(
    max_tokens: Annotated[Text, flag("N", "Stop before the run, resumes included, uses more.")] = None,
    max_cost: Annotated[Text, flag("DOLLARS", "Stop before the run, resumes included, costs more.")] = None,
    concurrency: Annotated[Text, flag("N", "Attempts at once. Default 8; fewer under rate limits.")] = None,
    tokens_in_flight: Annotated[Text, flag("N", "Prompt tokens in memory at once. Default 8M.")] = None,
    batch: Annotated[bool, switch("--batch", "Send single-turn episodes at half price, in batches.")] = False,
    executor: Annotated[Text, flag("NAME", "local (the default), or ray for a running cluster.")] = None,
) -> Settings:
    """Budget and pace."""
    return given(locals())


@with_flags(grid=grid_flags, arms=arm_flags, pace=pace_flags)
def command(
    grid: Settings,
    arms: Settings,
    pace: Settings,
    out: Annotated[
        Text, flag("DIR", "The run's folder; an old one resumes. Default: new, in runs/.", "--out")
    ] = None,
    dry_run: Annotated[
        bool, switch("--dry-run", "Print episodes, tokens and price, and call nothing.")
    ] = False,
) -> None:
    """Run models and scaffolds on a suite or a grid, or resume a run.

    A LIST is one value, or several with commas. Every combination is run. Flags override the suite.
    Exit status: 0 complete, 1 incomplete, 2 bad usage or input.
    """
    from rulekeep.runs.budget_stop import unlimited_resume
    from rulekeep.runs.display import lasting_console, print_ending, print_plan, show_progress
    from rulekeep.runs.execution import default_folder, execute
    from rulekeep.runs.plan import make_plan

    console = lasting_console()
    planned = make_plan(grid.pop("suite", None), out, grid | arms | pace, quick=dry_run)
    folder = planned.out or default_folder(planned.manifest.name)
    print_plan(planned, console, dry_run)
    if dry_run:
        return
    if unlimited_resume(planned):
        confirm_no_budget()
    with show_progress(planned, folder, console) as watch:
        ended = execute(planned, folder, watch)
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in pace.items()
    ]
    print_ending(ended, console, flags)
    raise typer.Exit(0 if ended.complete else 1)


def confirm_no_budget() -> None:
    at_a_terminal = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    if at_a_terminal and not typer.confirm("Go on with no budget?"):
        raise typer.Exit(1)
