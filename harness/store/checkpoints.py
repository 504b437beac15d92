"""`checkpoints/`: the replies of each attempt that has no result yet, one a line."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import AttemptId
from rulekeep.store.packing import encode
from rulekeep.store.writer import append, end_last_line, insist
from rulekeep.tasks.seeds import label_hash

CHECKPOINT_FORMAT = 1
FOLDER = "checkpoints"

Entry: TypeAlias = dict[str, Any]


class Checkpoints:
    """It lives beside the run's folder. Only one attempt writes to each file."""

    def __init__(self, run: Path) -> None:
        self._run, self._folder = run, run / FOLDER

    def count(self) -> int:
        return len([*self._folder.glob("*.jsonl")])

    def holds(self, attempt: AttemptId) -> bool:
        return self._path(attempt).exists()

    def read(self, attempt: AttemptId) -> list[Entry]:
        entries, newest, path = [], 0, self._path(attempt)
        end_last_line(path)
        with suppress(FileNotFoundError), path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):  # A damaged line costs one reply.
                    newest = max(newest, (entry := json.loads(line))["format"])
                    entries.append(entry)
        if newest > CHECKPOINT_FORMAT:
            raise InputError(
                f"{path} has format {newest}, and this rulekeep reads {CHECKPOINT_FORMAT}. "
                "Upgrade it, or delete that file to pay for its replies again."
            )
        return entries

    def add(self, attempt: AttemptId, entry: Entry) -> None:
        """On disk when it returns. If the disk refuses, the attempt goes on: its result may yet fit."""
        line = encode({"format": CHECKPOINT_FORMAT, **entry}) + b"\n"

        def write() -> None:
            self._folder.mkdir(exist_ok=True)
            append(self._path(attempt), line)

        with suppress(OSError):
            insist(self._run, write)

    def drop(self, attempt: AttemptId) -> None:
        with suppress(OSError):
            self._path(attempt).unlink()

    def keep_only_unfinished(self, done: set[AttemptId]) -> None:
        """A kill can fall between storing a result and dropping its checkpoint."""
        if left := {*self._folder.glob("*.jsonl")}:
            for path in left.intersection(map(self._path, done)):
                path.unlink()
        with suppress(OSError):
            self._folder.rmdir()

    def _path(self, attempt: AttemptId) -> Path:
        cell, sample, query, model, scaffold, trial = attempt
        # Labels are free text, so they are hashed.
        return self._folder / f"{label_hash(cell, model, scaffold)[:16]}.{sample}.{query}.{trial}.jsonl"
