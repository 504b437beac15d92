"""Writing a run folder: one process at a time, and each result on disk before the call returns."""

import errno
import fcntl
import json
import os
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from rulekeep.agents.rollout import Work
from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import Manifest
from rulekeep.store.packing import Files, pack, pack_rollouts, rollout_path
from rulekeep.store.reader import LEDGER, MANIFEST, RESULTS, inside
from rulekeep.store.result import Result
from rulekeep.tasks.episode import Episode

LOCK = ".lock"
RESERVE = ".reserve"
_BLOCK_BYTES = 1 << 18
_MOST_BLOCKS = 256


class RunWriter:
    """Holds the folder's lock until it is closed. The system drops the lock of a killed process."""

    def __init__(self, path: str | os.PathLike[str], in_flight: int = 8, *, wait: bool = False) -> None:
        """It sets aside enough disk for the results of `in_flight` attempts. `wait` queues for the lock."""
        self.path = Path(path)
        self._appending = threading.Lock()
        self._lock = _lock(self.path, wait)
        try:
            end_last_line(self.path / RESULTS)
            end_last_line(self.path / LEDGER)
            with (self.path / RESERVE).open("wb") as reserve:
                # Zeros would take no room on a file system that compresses.
                block = random.Random(0).randbytes(_BLOCK_BYTES)
                reserve.writelines([block] * min(2 * in_flight, _MOST_BLOCKS))
        except OSError as error:
            self.close()
            raise _unwritable(self.path, error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def disk_full(self) -> bool:
        """True once the reserve has been given up. Finish what is in flight, and start nothing."""
        return not (self.path / RESERVE).exists()

    def trouble(self, cause: str = "") -> str:
        """Why the run must stop, after a write has failed for this cause or the reserve has gone."""
        if not (self.path / MANIFEST).exists():
            return vanished(self.path)
        if not cause:
            return f"The disk that holds {self.path} is full. Make room, then resume."
        full = cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
        return f"Cannot write to {self.path}: {cause}. {'Make room' if full else 'Mend that'}, then resume."

    def close(self) -> None:
        with suppress(OSError):
            (self.path / RESERVE).unlink()
        os.close(self._lock)

    def save_manifest(self, manifest: Manifest) -> None:
        self.save(MANIFEST, manifest.model_dump_json(indent=2).encode() + b"\n")
        (self.path / RESULTS).touch()

    def add_episodes(self, episodes: Sequence[Episode]) -> None:
        self.add_files(pack(episodes))

    def add_files(self, files: Files) -> None:
        """Store packed episodes. They never change, and never use the reserve: they are free to make."""
        for name, content in files.items():
            if not (path := self.path / inside(name)).exists():
                _replace(path, content)

    def add(self, result: Result, work: Sequence[Work] = ()) -> None:
        """Record a result. A new verdict on stored work, as from `rescore`, comes without it."""
        if work:
            self.save(rollout_path(result.slot), pack_rollouts(result.slot, work))
        # The standard library, unlike pydantic, writes the lone surrogates of a non-UTF-8 file name.
        row = json.dumps(result.model_dump(), default=vars, separators=(",", ":"))
        with self._appending:
            insist(self.path, partial(append, self.path / RESULTS, row.encode() + b"\n"))

    def save(self, name: str, content: bytes) -> None:
        """Put a whole file in place, or leave the old one."""
        insist(self.path, partial(_replace, self.path / inside(name), content))


def vanished(folder: Path) -> str:
    return f"{folder} has been moved or deleted, or its disk is gone. If it is elsewhere, resume it there."


def insist(folder: Path, write: Callable[[], None]) -> None:
    """Work in flight is already paid for, so a full disk gives up the reserve to make room for it."""
    try:
        write()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        (folder / RESERVE).unlink(missing_ok=True)
        write()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on disk. Any failure leaves the old one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def append(path: Path, line: bytes, sync: bool = True) -> None:
    """Add a whole line or, if the disk refuses, nothing."""
    with path.open("ab", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:
            while line:
                line = line[file.write(line) :]
            if sync:
                os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def end_last_line(path: Path) -> None:
    """Drop a last line that a kill cut short, or the next one would be joined to it."""
    with suppress(FileNotFoundError), path.open("r+b") as file:
        line = b"\n"
        for line in file:  # noqa: B007 (only the last is wanted)
            pass
        if not line.endswith(b"\n"):
            try:
                json.loads(line)
                file.write(b"\n")
            except ValueError:
                file.truncate(file.tell() - len(line))


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(content)


def refuse_other_files(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a run is a folder. Give --out a new or empty folder.")
    if not (folder / MANIFEST).exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} holds other files and no run. Give --out a new or empty folder.")


def _lock(folder: Path, wait: bool) -> int:
    try:
        refuse_other_files(folder)
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise _unwritable(folder, error) from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(
            f"{folder} is in use by another rulekeep process. Wait for it to end, or give another --out."
        ) from None
    return descriptor


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write a run in {folder}: {error.strerror}. Mend that, or give another --out.")
