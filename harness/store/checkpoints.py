"""Replies, one a line: `checkpoints/` for attempts with no result yet, `memories/` for built memories."""

import json
import threading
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
MEMORIES = "memories"

Entry: TypeAlias = dict[str, Any]


class Checkpoints:
    """It lives beside the run's folder. Only one attempt writes to each checkpoint."""

    def __init__(self, run: Path) -> None:
        self._run, self._folder = run, run / FOLDER
        self._memories = threading.Lock()

    def count(self) -> int:
        return len([*self._folder.glob("*.jsonl")])

    def holds(self, attempt: AttemptId) -> bool:
        """Whether some of its replies are paid for."""
        return self._path(attempt).exists() or self._memory(attempt).exists()

    def read(self, attempt: AttemptId) -> list[Entry]:
        return self._read(self._path(attempt))

    def add(self, attempt: AttemptId, entry: Entry) -> None:
        self._add(self._path(attempt), entry)

    def read_memory(self, attempt: AttemptId) -> list[Entry]:
        with self._memories:
            return self._read(self._memory(attempt))

    def add_to_memory(self, attempt: AttemptId, entry: Entry) -> None:
        with self._memories:
            self._add(self._memory(attempt), entry)

    def _read(self, path: Path) -> list[Entry]:
        entries, newest = [], 0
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

    def _add(self, path: Path, entry: Entry) -> None:
        """On disk when it returns. If the disk refuses, the attempt goes on: its result may yet fit."""
        line = encode({"format": CHECKPOINT_FORMAT, **entry}) + b"\n"

        def write() -> None:
            path.parent.mkdir(exist_ok=True)
            append(path, line)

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

    def _memory(self, attempt: AttemptId) -> Path:
        cell, sample, _, model, scaffold, trial = attempt
        return self._run / MEMORIES / f"{label_hash(cell, model, scaffold)[:16]}.{sample}.{trial}.jsonl"
