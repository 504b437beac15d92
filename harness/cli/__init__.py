"""The command line. Each command is the function `command` in the module of its name."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from keyword import iskeyword
from typing import Annotated

import typer

from rulekeep.cli.sections import Sectioned
from rulekeep.sandbox.errors import InputError, SandboxError

# Summaries stand here so that `rulekeep --help` imports no command.
COMMANDS = {
    "run": "Run models and scaffolds on a suite or a grid, or resume a run.",
    "find-limit": "Search a dial, such as length, for where a model's accuracy falls away.",
    "generate": "Write episodes to a JSON Lines file.",
    "import": "Make episodes from a git repository, or from agents' logs.",
    "replay": "Execute stored histories on a backend, and check every result.",
    "show": "Print an episode or a rollout, with its tree diff.",
    "list": "List the suites, tasks, domains, rule families, models and scaffolds.",
    "audit": "Check a suite's guarantees, and try the shortcuts, before paying for a run.",
    "report": "Write a run's HTML report and results, or a leaderboard of several runs.",
    "compare": "Compare runs or arms, paired by episode.",
    "figures": "Write the papers' tables and figures, as SVG or PDF, CSV and LaTeX.",
    "rescore": "Judge a saved run again, with no call to the tested model.",
    "checkout": "Write episodes as folders, for any agent or person to work in.",
    "verify": "Judge the folders of a checkout.",
    "serve": "Offer episodes to an MCP client, and judge what it does.",
    "export": "Write a run as a bundle to publish, as Harbor tasks, or as training data.",
    "haystack": "Find and remove passages of a haystack that clash with the needles.",
    "hard": "Write a suite of the latent needles that your runs did worst on.",
    "image": "Build the image of an agent: claude-code, codex, opencode or your own.",
    "doctor": "Say what is missing on this machine, or try a model with a few short calls.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 complete, 1 incomplete, 2 bad usage or input. `typer.Exit` sets it."""
    # Once it is imported, the module of the `list` command hides the builtin here.
    arguments = [*(sys.argv[1:] if arguments is None else arguments)]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label must not end a run in an ASCII locale.
    try:
        _application(_being_completed() or arguments)(arguments, prog_name="rulekeep")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(bool(stop.code))
    except InputError as error:
        return _fail(error, 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, SandboxError) as error:
        return _fail(error, 1)
    return 0


def printable(text: object) -> str:
    """Text that cannot steer a terminal. The import waits, so that `--help` does without it."""
    from rulekeep.report import words

    return words.printable(str(text))


def _fail(error: Exception, status: int) -> int:
    print(f"Error: {printable(error)}", file=sys.stderr)
    return status


def _being_completed() -> list[str]:
    """A shell that asks for completions passes the words so far in a variable, and not as arguments."""
    if "_RULEKEEP_COMPLETE" not in os.environ:
        return []
    return (os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")).split()[1:]


def _application(arguments: Sequence[str]) -> typer.Typer:
    # Plain help: rich takes longer to import than all the rest of `--help`.
    application = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    application.callback()(_root)
    for name, summary in COMMANDS.items():
        command = (
            import_module(f"{__name__}.{name.replace('-', '_')}{'_' * iskeyword(name)}").command
            if name in arguments[:1]
            else lambda: None
        )
        if hasattr(command, "sign"):
            command.sign(arguments)
        application.command(name, short_help=summary, cls=Sectioned if hasattr(command, "sign") else None)(
            command
        )
    return application


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rulekeep {version('rulekeep')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Test whether models and agents can infer a rule, keep it, chain it and revise it."""
