"""`rulekeep serve`."""

import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from rulekeep.adapters.record import DEFAULT_AGENT, agent_label, choose, remarks, seed_in, verdict_in_words
from rulekeep.cli import printable
from rulekeep.cli.flags import Settings, Text, flag, grid_flags, with_flags
from rulekeep.sandbox.errors import InputError
from rulekeep.store.result import Result


@with_flags(grid=grid_flags)
def command(
    grid: Settings,
    out: Annotated[
        Path | None, flag("RUN", "The run's folder; an old one goes on. Default: new, in runs/.", "--out")
    ] = None,
    agent: Annotated[
        Text, flag("NAME", "What results call the agent. Each name is an arm.", "--agent")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="N", help="Serve HTTP on 127.0.0.1, not stdio. 0 picks a port."
        ),
    ] = None,
    idle: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="Over HTTP, the silence that ends an episode.")
    ] = 1800,
    trials: Annotated[Text, flag("N", "Attempts at each episode. Default 1.")] = None,
    sandbox: Annotated[Text, flag("BACKEND", "virtual (the default) or docker.")] = None,
    image: Annotated[Text, flag("NAME", "The containers' image. It needs python3.")] = None,
    episodes: Annotated[Text, flag("RUN", "Use the episodes of a run or a bundle, and no grid.")] = None,
) -> None:
    """Offer episodes to an MCP client, and judge each when the client calls `finish` or leaves.

    On stdio, each launch serves the next episode that --out has no result for. On HTTP, episode N is at
    /mcp/N, and the server ends when all have. Exit status: 0 no error, 1 incomplete, 2 bad usage or input.
    """
    if find_spec("mcp") is None:
        raise InputError("rulekeep serve needs its extra: pip install '.[mcp]'")
    from rulekeep.adapters.mcp_server import HOST, listen, serve_http, serve_stdio
    from rulekeep.adapters.pool import EpisodePool
    from rulekeep.runs.execution import default_folder
    from rulekeep.store.writer import RunWriter

    label, out = agent_label(DEFAULT_AGENT if agent is None else agent), out and out.expanduser()
    more = {"trials": trials, "sandbox": sandbox, "image": image, "episodes": episodes}
    selection = choose(grid.pop("suite", None), grid | more, seed_in(out))
    with ExitStack() as resources:
        listener = None if port is None else resources.enter_context(listen(port))
        writer = resources.enter_context(RunWriter(out or default_folder(selection.suite.name)))
        pool = EpisodePool(selection, writer, label, _announce)
        _say(f"Writing to {writer.path}", *remarks(selection))
        if not pool.waiting:
            _say("Every episode has a result. For more, raise --samples, or give another --agent or --out.")
        elif listener is None:
            _say(f"Serving episode {min(pool.waiting)} of {pool.total} on stdio.")
            serve_stdio(pool)
            raise typer.Exit(1 if pool.errors else 0)
        else:
            addresses = [f"http://{HOST}:{listener.getsockname()[1]}/mcp/{n}" for n in pool.waiting]
            _say("Give each address to a fresh agent:")
            serve_http(pool, listener, idle, lambda: print(*addresses, sep="\n", flush=True))
    from rich.console import Console

    from rulekeep.report.page import write_report
    from rulekeep.report.table import print_summary

    print_summary(pool.run, Console(stderr=True, highlight=False))
    _say(f"\nReport: {write_report(pool.run)}")
    raise typer.Exit(1 if pool.waiting or pool.errors else 0)


def _announce(number: int, result: Result) -> None:
    _say(f"Episode {number}: {verdict_in_words(result)}")


def _say(*lines: str) -> None:
    """To stderr, since stdout may be the protocol's."""
    print(printable("\n".join(lines)), file=sys.stderr, flush=True)
