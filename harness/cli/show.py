"""`rulekeep show`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from rulekeep.cli.flags import Text, switch
from rulekeep.report.activity import sent_prompt
from rulekeep.report.case_view import print_attempt, print_episode, print_results
from rulekeep.report.lookup import find_episode, find_results
from rulekeep.report.terminal import say
from rulekeep.report.words import counted, printable
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import MANIFEST, RESULTS, is_bundle, open_run
from rulekeep.tasks.episode import Episode


def command(
    source: Annotated[
        Path, typer.Argument(metavar="RUN|FILE", help="A run's folder, or a file of episodes.")
    ],
    episode: Annotated[
        str, typer.Argument(metavar="[EPISODE]", help="An id or a part of one, or a number from 1.")
    ] = "",
    model: Annotated[Text, typer.Option(help="Only this model's attempts.")] = None,
    scaffold: Annotated[Text, typer.Option(help="Only this scaffold's attempts.")] = None,
    trial: Annotated[int | None, typer.Option(help="Only this trial, counted from 0.")] = None,
    status: Annotated[Text, typer.Option(help="Only attempts with this status, such as failed.")] = None,
    listing: Annotated[bool, switch("--list", "List the attempts that match.")] = False,
    examples: Annotated[
        bool, switch("--examples", "Show the episode and its evidence, not an attempt.")
    ] = False,
    prompt: Annotated[bool, switch("--prompt", "Print the whole prompt as text.")] = False,
    sent: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Print the Nth prompt that an agent program sent.")
    ] = None,
    full: Annotated[bool, switch("--full", "Cut nothing short.")] = False,
) -> None:
    """Print the first attempt in a run that matches, or an episode from a file that `generate` wrote."""
    console = Console()
    wanted = {"model": model, "scaffold": scaffold, "trial": trial, "status": status}
    wanted = {name: value for name, value in wanted.items() if value is not None}
    if source.is_file() and not is_bundle(source) and source.name not in (MANIFEST, RESULTS):
        if flags := [*wanted, *["list"] * listing, *["sent"] * bool(sent)]:
            raise InputError(f"--{flags[0]} needs a run's folder, and {source} is a file of episodes.")
        _print(find_episode(source, episode), console, prompt, full)
        return
    run = open_run(source)
    results = find_results(run, episode, wanted)
    if listing:
        print_results(results, console)
    elif sent:
        print(printable(sent_prompt(run.rollout(results[0]).activity, sent)), end="")
    elif examples or prompt:
        _print(run.episode(results[0].episode), console, prompt, full)
    else:
        print_attempt(run, results[0], console, full)
        if len(results) > 1:
            attempts = counted(len(results), "attempt")
            say(console, f"\nThis is the first of {attempts}. --list lists them.", "dim")


def _print(episode: Episode, console: Console, prompt: bool, full: bool) -> None:
    if prompt:
        print(printable(episode.problem.text), end="")
    else:
        print_episode(episode, console, full)
