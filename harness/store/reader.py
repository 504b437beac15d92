"""Reading a run folder. It takes no lock, so a run can be read while it goes on."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from rulekeep.agents.rollout import Rollout, Work
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.tree import Listing
from rulekeep.store.manifest import RUN_FORMAT, AttemptId, Manifest
from rulekeep.store.packing import Files, episode_path, requests_in, rollout_path, unpack, unpack_rollout
from rulekeep.store.result import Result
from rulekeep.tasks.episode import Episode, ScoredRequest
from rulekeep.tasks.key import Key
from rulekeep.tasks.lines import from_line

MANIFEST = "run.json"
RESULTS = "results.jsonl"
LEDGER = "spend.jsonl"

_LISTING: TypeAdapter[Listing | None] = TypeAdapter(dict[str, str | None] | None)
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, EOFError, OSError, zlib.error)


class Run:
    _last_read: Episode | None = None

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest

    def __repr__(self) -> str:
        return f"<run in {self.path}>"

    def rows(self) -> Iterator[Result]:
        """Every row in the order written, superseded ones too."""
        for number, line in enumerate(self._lines(), 1):
            try:
                if line.strip():
                    yield Result.model_validate(_parsed(line))
            except ValueError as error:
                if not line.endswith(b"\n"):
                    return  # A kill cut the last row short, or it is being written now.
                cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                place = f"{self.path / RESULTS}, line {number}"
                raise InputError(f"{place}: {cause}. Delete that line, and a resume redoes it.") from error

    def results(self) -> list[Result]:
        """The rows that count: the last for each episode, model, scaffold and trial."""
        return list({row.slot: row for row in self.rows()}.values())

    def row(self, result: Result) -> Result:
        """The row of which this is one request."""
        return [row for row in self.rows() if row.slot == result.slot][-1] if result.request else result

    def done(self) -> set[AttemptId]:
        """The attempts that need no new attempt: all with a result, unless the last was an error."""
        done: set[AttemptId] = set()
        for row in self.rows():
            (done.discard if row.status == "error" else done.add)(row.attempt)
        return done

    @cached_property
    def digests(self) -> dict[str, str]:
        """Episode -> the digest of the content that its results were made on, where they record one."""
        return {row.episode: row.digest for row in self.rows() if row.digest}

    def digest(self, episode: str) -> str | None:
        """The results of format 1 record none, so there it is worked out from the stored episode."""
        if episode not in self.digests and self.holds(episode):
            self.digests[episode] = self.episode(episode).digest
        return self.digests.get(episode)

    def holds(self, episode: str) -> bool:
        return (self.path / episode_path(episode)).exists()

    def withholds(self, result: Result) -> bool:
        """Whether the episode and the transcript were left out, as a bundle does for a user's needles."""
        spec = self.manifest.cells.get(result.cell)
        return bool(spec and spec.needles) and not self.holds(result.episode)

    def episode(self, episode: str, history: bool = True) -> Episode:
        """Judging needs no `history`. It is read all the same if it holds the contents of a workspace."""
        with self._intact(f"The episode {episode}"):
            if not history and (head := self.json(episode_path(episode)))["start_tree"] is None:
                return from_line(head)
            return unpack([episode], self.read)[0]

    def requests(self, episode: str) -> Sequence[ScoredRequest]:
        """Those of a live episode are asked for in a row, so the last episode is kept."""
        if self._last_read is None or self._last_read.id != episode:
            self._last_read = self.episode(episode, history=False)
        return self._last_read.requests

    def files(self, episodes: Sequence[str]) -> Files:
        """The stored form of these episodes, as `pack` made it."""
        heads = [episode_path(episode) for episode in episodes]
        with self._intact(f"The episode {episodes[0]}"):
            pasts = dict.fromkeys(self.json(head)["past"] for head in heads)
            return {name: self.read(name) for name in (*pasts, *heads)}

    def key(self, episode: str) -> Key:
        """Like `start` and `request`, this does not read the history."""
        return Key.model_validate(self._latest(episode_path(episode))["key"])

    def start(self, episode: str) -> Listing | None:
        """The workspace at the final request."""
        listing: Listing | None = self._latest(episode_path(episode))["start_tree"]
        return listing

    def request(self, episode: str) -> str:
        """The text of the final request."""
        return str(self._latest(episode_path(episode))["messages"][-1]["content"])

    def rollout(self, result: Result) -> Rollout:
        """For a live episode, give one of `result.by_request()`. The same goes for `outcome`."""
        with self._intact(rollout_path(result.slot)):
            return unpack_rollout(self._stored_work(result)["rollout"])

    def outcome(self, result: Result) -> Listing | None:
        """The workspace as the agent left it."""
        with self._intact(rollout_path(result.slot)):
            return _LISTING.validate_python(self._stored_work(result)["outcome"])

    def work(self, result: Result) -> list[Work]:
        """Both, for each request."""
        return [Work(self.rollout(one), self.outcome(one)) for one in result.by_request()]

    def read(self, name: str) -> bytes:
        try:
            return (self.path / inside(name)).read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {name} in the run {self.path}: {error.strerror}.") from error

    def json(self, name: str) -> Any:
        try:
            return _parsed(self.read(name))
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{self.path / name} is damaged: {error}") from error

    def _stored_work(self, result: Result) -> dict[str, Any]:
        return requests_in(self._latest(rollout_path(result.slot), result))[result.number]

    def _latest(self, name: str, result: Result | None = None) -> Any:
        """A file's parts are asked for in a row, so it is parsed once. A new result has a new transcript."""
        row = result and (result.finished if result.request else result)  # A row's requests share its file.
        if (found := self._kept.get(result is None)) is None or found[0] != name or found[1] != row:
            found = self._kept[result is None] = name, row, self.json(name)
        return found[2]

    @cached_property
    def _kept(self) -> dict[bool, tuple[str, object, Any]]:
        return {}

    @contextmanager
    def _intact(self, what: str) -> Iterator[None]:
        """Runs are passed around, so a file may hold anything."""
        try:
            yield
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{what} in {self.path} is damaged: {type(error).__name__}: {error}") from error

    def _lines(self) -> Iterator[bytes]:
        if (self.path / RESULTS).exists():
            with (self.path / RESULTS).open("rb") as lines:
                yield from lines


def _parsed(text: bytes) -> Any:
    try:
        return from_json(text)
    except ValueError:
        # Slower, but it takes a BOM, and the lone surrogates of a non-UTF-8 file name.
        return json.loads(text)


def inside(name: str) -> str:
    """Runs are passed around, so a name read from one must not lead out of its folder."""
    if name.startswith("/") or ".." in name.split("/"):
        raise InputError(f"The run refers to {name!r}, which lies outside its folder.")
    return name


def is_bundle(path: object) -> bool:
    return (
        isinstance(path, str | os.PathLike)
        and Path(path).suffix.lower() == ".zip"
        and not Path(path).is_dir()
    )


def open_run(path: str | os.PathLike[str]) -> Run:
    """The run in a folder or a bundle. The path of its `run.json` or `results.jsonl` serves too."""
    folder = Path(path)
    if is_bundle(folder):
        from rulekeep.store.bundle import Bundle

        return Bundle(folder)
    if folder.name in (MANIFEST, RESULTS):
        folder = folder.parent
    file = folder / MANIFEST
    if not file.is_file():
        raise InputError(f"{folder} is not a run: it has no {MANIFEST}. Give the --out folder of a run.")
    try:
        return Run(folder, read_manifest(file.read_bytes(), file))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error}") from error


def read_manifest(text: bytes, file: Path) -> Manifest:
    try:
        stored = json.loads(text)
        if (found := stored["format"]) in range(1, RUN_FORMAT + 1):
            return Manifest.model_validate(stored | {"format": RUN_FORMAT})
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read {file}: {error}") from error
    raise InputError(f"{file} has format {found!r}, and this rulekeep reads 1 to {RUN_FORMAT}. Upgrade it.")
