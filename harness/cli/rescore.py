"""`rulekeep rescore`."""

from pathlib import Path
from typing import Annotated

import typer

from rulekeep.agents.models.settings import ModelSettings
from rulekeep.cli import printable
from rulekeep.cli.flags import Several, Text, flag, switch
from rulekeep.config.validation import validated
from rulekeep.report.page import write_report
from rulekeep.report.words import counted
from rulekeep.runs.rescore import rescore
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import open_run


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    judge_model: Annotated[Text, flag("P/NAME", "The judge. Default: the run's own.")] = None,
    base_url: Annotated[Text, flag("URL", "The judge's address.", "--base-url", "--judge-base-url")] = None,
    judge_always: Annotated[
        bool, switch("--judge-always", "Ask the judge even when it cannot decide.")
    ] = False,
    concurrency: Annotated[
        int, typer.Option(min=1, max=1024, metavar="N", help="Judge calls at a time.")
    ] = 4,
    plugin: Annotated[Several, flag("FILE.py", "A plug-in that offers the judge.")] = None,
) -> None:
    """Judge a saved run again, with no call to the tested model. Old verdicts stay in results.jsonl."""
    judge = _judge(open_run(run).manifest.judge or {}, judge_model, base_url)
    found = rescore(run, judge, always=judge_always, concurrency=concurrency, plugins=plugin or ())
    results, calls = counted(found.statuses.total(), "result"), counted(found.calls, "call")
    print(f"Judged {results} again, with {calls} to the judge model.")
    for (before, now), count in sorted(found.statuses.items()):
        if before != now:
            print(f"  {count:,} {before} -> {now}")
    for cause, count in found.missed.most_common(3):
        print(f"No vote on {count:,}: {printable(cause)}")
    print(f"Report: {printable(write_report(open_run(run)))}")
    if found.missed:
        raise typer.Exit(1)


def _judge(stored: dict[str, object], name: str | None, base_url: str | None) -> ModelSettings | None:
    """The run's judge keeps its settings when it is named again, or only moved to another address."""
    if name is None and base_url is None:
        return None
    table = stored if name in (None, stored.get("name"), stored.get("label")) else {"name": name}
    if not table:
        raise InputError("--base-url is the judge's address, and this run has no judge. Add --judge-model.")
    return validated(ModelSettings, table | ({"base_url": base_url} if base_url else {}), "--judge-model")
