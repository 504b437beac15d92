"""Keeps each arm of a run to one Inspect eval and its retries, so that two agents are never blended."""

from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal

from inspect_ai.log import EvalSpec

from rulekeep.config.validation import validated
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import open_run
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.record import Record

CLAIMS = "inspect.json"
_TASK_ID: ContextVar[str] = ContextVar("task_id", default="")
"""Of the eval that a sample belongs to. Inspect keeps it through retries."""


class Claims(Record):
    """`inspect.json`, in the run."""

    format: Literal[1] = 1
    owners: dict[str, dict[str, str]] = {}
    """Scaffold -> model -> task id."""


def claim(writer: RunWriter, model: str, scaffold: str) -> None:
    """An arm with no results is free, so an eval that never got going blocks nothing."""
    run = open_run(writer.path)
    owners = validated(Claims, run.json(CLAIMS) if (run.path / CLAIMS).exists() else {}, CLAIMS).owners
    if owners.get(scaffold, {}).get(model) == _TASK_ID.get():
        return
    if any((row.model, row.scaffold) == (model, scaffold) for row in run.rows()):
        raise InputError(
            f"{run.path} has another eval's results for {model} under {scaffold}. Give this one a new "
            "-T agent=LABEL or -T out=DIR, or go on with the other by `inspect eval-retry`."
        )
    owners = owners | {scaffold: owners.get(scaffold, {}) | {model: _TASK_ID.get()}}
    writer.save(CLAIMS, Claims(owners=owners).model_dump_json().encode())


class Claimant:
    """Inspect's `EarlyStopping`, the one place where a task is told its eval. It skips no sample."""

    def __init__(self, out: Path, scaffold: str) -> None:
        self._out, self._scaffold = out, scaffold

    async def start_task(self, task: EvalSpec, samples: object, epochs: int) -> str:
        _TASK_ID.set(task.task_id)
        with RunWriter(self._out, wait=True) as writer:
            claim(writer, task.model, self._scaffold)
        return "rulekeep"

    async def schedule_sample(self, id: str | int, epoch: int) -> None:
        return None

    async def complete_sample(self, id: str | int, epoch: int, scores: object) -> None:
        return None

    async def complete_task(self) -> dict[str, Any]:
        return {}
