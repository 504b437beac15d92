"""`rulekeep show`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from rulekeep.agents.activity import joined
from rulekeep.agents.rollout import Work
from rulekeep.cli.flags import Text, switch
from rulekeep.environment import Environment
from rulekeep.report.activity import sent_prompt
from rulekeep.report.case_view import print_attempt, print_episode, print_results
from rulekeep.report.lookup import find_episode, find_results
from rulekeep.report.terminal import say
from rulekeep.report.words import counted, printable
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import MANIFEST, RESULTS, Run, is_bundle, open_run
from rulekeep.store.result import Result
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.messages import render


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
    request: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Of a live episode, this request, counted from 1.")
    ] = None,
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
        _print(find_episode(source, episode), request, console, prompt, full)
        return
    run = open_run(source)
    results = find_results(run, episode, wanted | ({"request": request} if request else {}))
    found = results[0]
    if listing:
        print_results(results, console)
    elif sent:
        activities = [work.rollout.activity for work in _work(run, found) if work.rollout.activity]
        print(printable(sent_prompt(joined(activities) if activities else None, sent)), end="")
    elif prompt and found.request:
        environment = Environment(run.episode(found.episode)).take_up(_work(run, found)[: found.number])
        print(printable(environment.conversation().text), end="")
    elif examples or prompt:
        _print(run.episode(found.episode), found.request, console, prompt, full)
    else:
        print_attempt(run, found, console, full)
        if len(results) > 1:
            attempts = counted(len(results), "request" if found.request else "attempt")
            say(console, f"\nThis is the first of {attempts}. --list lists them.", "dim")


def _work(run: Run, result: Result) -> list[Work]:
    return run.work(run.row(result))


def _print(episode: Episode, request: int | None, console: Console, prompt: bool, full: bool) -> None:
    """Without a `request`, all of them."""
    count = len(episode.requests)
    if request and request > count:
        raise InputError(f"The episode holds {counted(count, 'request')}, so there is no request {request}.")
    if prompt:
        script = episode.scripted((request or count) - 1)
        print(printable(render(script, episode.problem.tools) if count > 1 else episode.problem.text), end="")
        return
    for number in [request - 1] if request else range(count):
        if number and not request:
            console.print()
        print_episode(episode, console, full, number)
