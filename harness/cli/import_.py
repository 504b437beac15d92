"""`rulekeep import`."""

import os
import secrets
from pathlib import Path
from typing import Annotated, Any

import typer

from rulekeep.cli import printable
from rulekeep.cli.flags import Text, flag, switch
from rulekeep.sandbox.errors import InputError

_VERBS = {"write": "added", "move": "moved", "copy": "copied", "delete": "deleted"}


def _count(meaning: str, least: int = 1) -> Any:
    return typer.Option(min=least, metavar="N", help=meaning, show_default=False)


def command(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE", help="A git repository or a folder in one, a log, or a folder of logs."
        ),
    ],
    out: Annotated[Path, flag("FILE.jsonl", "A new file. A name that ends in .gz is compressed.", "--out")],
    samples: Annotated[int, _count("Episodes, each with a request of its own. Default 10.")] = 10,
    seed: Annotated[
        int | None, flag("S", "Fixes the episodes. By default a new one is drawn.", "--seed")
    ] = None,
    tools: Annotated[str, flag("NAME", "The agent's tools: files (the default), shell or none.")] = "files",
    length: Annotated[
        Text, flag("N", "Fill the prompt with distractors to this many tokens, such as 200k.")
    ] = None,
    searches: Annotated[
        int, _count("Only requests that take this many searches in a row. Default 2.", 2)
    ] = 2,
    last: Annotated[int | None, _count("Only the last N commits. Older files arrive at the start.")] = None,
    contents: Annotated[bool, switch("--contents", "Keep a repository's file contents.")] = False,
    kind: Annotated[Text, flag("KIND", "git or logs, for a folder that could be either.", "--from")] = None,
) -> None:
    """Make trace episodes from real history, for `rulekeep run --episodes FILE.jsonl`.

    Nothing in SOURCE is changed or executed. The episodes show its paths and messages.
    """
    from rulekeep.config.grid import FORMS
    from rulekeep.report.words import counted
    from rulekeep.store.episode_files import line_of, write_lines
    from rulekeep.tasks.counts import parse_count
    from rulekeep.tasks.dials import one_of
    from rulekeep.tasks.imported.builder import ImportBuilder
    from rulekeep.tasks.imported.sources import read_source
    from rulekeep.tasks.spec import MAX_LENGTH

    form = FORMS[str(one_of("tools", [*FORMS])(tools))]
    kind = kind and str(one_of("kind of source", ("git", "logs"))(kind))
    tokens: Any = None if length is None else parse_count(length)
    if tokens is not None and not 1 <= tokens <= MAX_LENGTH:
        raise InputError(f"--length must be from 1 to {MAX_LENGTH:,}.")
    if str(out) == "-":
        raise InputError("--out needs the name of a file.")
    source, out = (Path(os.path.expanduser(path)) for path in (source, out))
    if out.is_file() or out.is_dir():
        raise InputError(f"{out} exists, so it is kept. Give --out a new file.")
    seed = secrets.randbits(63) if seed is None else seed

    recording = read_source(source, kind, last, contents)
    print(f"Files {', '.join(f'{past}: {recording.counts[verb]:,}' for verb, past in _VERBS.items())}.")
    for remark, count in recording.remarks.items():
        print(printable(f"{remark}: {count:,}." if count else f"{remark}."))
    builder = ImportBuilder(recording, seed, form, tokens, searches)
    write_lines(out, map(line_of, builder.build(samples)))
    print(f"Source {builder.source}. Seed {seed}. Requests to choose from: {len(builder.questions):,}.")
    print(*builder.remarks(samples), sep="\n")
    print(printable(f"Wrote {counted(samples, 'episode')} of {builder.length:,} tokens to {out}."))
