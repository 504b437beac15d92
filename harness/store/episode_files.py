"""Files of episodes, one to a line: writing them, reading them, and replaying their histories."""

import gzip
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from rulekeep.config.suite import container_settings
from rulekeep.environment import Environment
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.replay import ReplayMismatch
from rulekeep.store.reader import is_bundle, open_run
from rulekeep.store.writer import replacing
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.generate import Library, build
from rulekeep.tasks.lines import from_line, to_line
from rulekeep.tasks.spec import Spec

MAX_LINE_BYTES = 1_000_000_000


class Replayed(NamedTuple):
    episode: str
    calls: int | None
    """None for an episode with no workspace, which has nothing to execute."""
    mismatch: str | None = None


def lines_of(library: Library, spec: Spec, seed: int, index: int, queries: int) -> list[bytes]:
    return [*map(line_of, build(spec, seed, index, library, queries))]


def line_of(episode: Episode) -> bytes:
    return json.dumps(to_line(episode), separators=(",", ":")).encode() + b"\n"


def write_lines(path: Path, lines: Iterable[bytes]) -> int:
    """Write all the lines or, on any failure, leave what was there. A name that ends in .gz is compressed."""
    with ExitStack() as files:
        try:
            if path.exists() and not path.is_file():
                file: Any = files.enter_context(path.open("wb"))  # A pipe or a device.
            else:
                path.resolve().parent.mkdir(parents=True, exist_ok=True)
                file = files.enter_context(replacing(path.resolve()))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Give --out another file.") from error
        if path.suffix.lower() == ".gz":
            file = files.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        return sum(bool(file.write(line)) for line in lines)


def read_episodes(path: str | os.PathLike[str]) -> Iterator[Episode]:
    """The episodes in a file that `generate` wrote, or those that a run or a bundle has results for."""
    if Path(path).is_dir() or is_bundle(path):
        run = open_run(path)
        yield from map(
            run.episode, dict.fromkeys(row.episode for row in run.rows() if not run.withholds(row))
        )
        return
    for number, line in enumerate(_lines(Path(path)), 1):
        try:
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"It is over the limit of {MAX_LINE_BYTES:,} bytes.")
            if line.strip():
                yield from_line(json.loads(line))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number} is not JSON in UTF-8: {error}. Give a file from `rulekeep generate`."
            ) from None


def replay(
    path: str | os.PathLike[str], sandbox: str = "virtual", image: str | None = None
) -> Iterator[Replayed]:
    """Execute each stored history, and check every tool result and the end state."""
    container = container_settings(sandbox, image)
    for episode in read_episodes(path):
        if episode.problem.tree is None:
            yield Replayed(episode.id, None)
            continue
        calls = sum(len(message.tool_calls) for message in episode.scripted(len(episode.requests) - 1))
        mismatch = None
        try:
            Environment(episode, container or "virtual", label="replay").replay()
        except ReplayMismatch as error:
            mismatch = str(error)
        yield Replayed(episode.id, calls, mismatch)


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield from iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Give a file from `rulekeep generate`.") from error
