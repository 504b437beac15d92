"""`rulekeep replay`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from rulekeep.cli import printable
from rulekeep.cli.flags import Text, flag
from rulekeep.report.words import counted
from rulekeep.runs.rederive import rederive
from rulekeep.sandbox.errors import InputError
from rulekeep.store.episode_files import replay
from rulekeep.store.reader import is_bundle, open_run

_BASES = {
    "calls": "tree verdicts follow from their tool calls, run again",
    "tree": "tree verdicts follow from the recorded tree, as there are no calls to run",
    "reply": "text verdicts follow from their replies and any recorded vote",
}


def command(
    source: Annotated[
        Path, typer.Argument(metavar="FILE|RUN", help="From `generate`, or a run or a bundle.")
    ],
    sandbox: Annotated[str, flag("BACKEND", "virtual (the default) or docker.")] = "virtual",
    image: Annotated[Text, flag("NAME", "The containers' image. It needs python3.")] = None,
) -> None:
    """Execute stored histories on a backend, and check every tool result and the end state.

    For a run or a bundle, also work out each verdict again from its transcript.
    It needs no generator, plug-in or model. Exit status: 0 all match, 1 some do not, 2 bad input.
    """
    is_run = source.is_dir() or is_bundle(source)
    matched = failed = calls = without = 0
    for replayed in replay(source, sandbox, image):
        if replayed.mismatch:
            failed += 1
            print(printable(f"{replayed.episode}: {replayed.mismatch}"), flush=True)
        elif replayed.calls is None:
            without += 1
        else:
            matched, calls = matched + 1, calls + replayed.calls
    if not (matched or failed or without or is_bundle(source)):
        raise InputError(f"{source} holds no episode. Give a file from `rulekeep generate`.")
    if matched or failed:
        histories = counted(matched + failed, "history replays", "histories replay")
        print(f"{matched:,} of {histories} exactly, with {counted(calls, 'tool call')}.")
    if without:
        print(f"{counted(without, 'episode is', 'episodes are')} text alone, with nothing to execute.")
    if is_run:
        failed += _rederive(source, sandbox, image)
    raise typer.Exit(1 if failed else 0)


def _rederive(source: Path, sandbox: str, image: str | None) -> int:
    checked, wrong = Counter[str](), Counter[str]()
    for result, basis, mismatch in rederive(source, sandbox, image):
        checked[basis] += 1
        if mismatch:
            wrong[basis] += 1
            arm = f"{result.model} + {result.scaffold}, trial {result.trial}"
            print(printable(f"{result.episode}, {arm}: {mismatch}."), flush=True)
    for kind in filter(checked.get, _BASES):
        print(f"{checked[kind] - wrong[kind]:,} of {checked[kind]:,} {_BASES[kind]}.")
    if checked["withheld"]:
        print(f"{counted(checked['withheld'], 'verdict')} cannot be checked: the needles were left out.")
    if (missing := sum(open_run(source).manifest.planned.values()) - checked.total()) > 0:
        print(f"The run lacks {missing:,} of its planned results.")
    return wrong.total()
