"""Where the work of a run is done. The runner decides what is done, and when."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from rulekeep.budget.gate import BudgetGate
from rulekeep.runs.builders import Builders
from rulekeep.runs.preparation import BuildRequest, prepare
from rulekeep.runs.worker import AttemptRequest, Finished, Setup, Worker
from rulekeep.store.packing import Files
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.spec import Spec

T = TypeVar("T")


class Lost(Exception):
    """The worker vanished, through no fault of the attempt, which may be sent again."""


class Executor(Protocol):
    @property
    def gate(self) -> BudgetGate: ...
    @property
    def builders(self) -> int:
        """How many histories it can prepare at once."""

    def check(self, pairs: Iterable[tuple[str, Spec]]) -> dict[str, str]:
        """Refuse a model that cannot run a cell, before anything is paid for. Returns each image's id."""

    def prepare(self, request: BuildRequest) -> Future[tuple[Any, Files]]:
        """A handle on the episodes, wherever they are, and their stored form."""

    def attempt(self, episodes: Any, request: AttemptRequest) -> Future[Finished]: ...

    def close(self) -> None: ...


class LocalExecutor:
    """Histories are built in processes. Attempts mostly wait on a model, so each is a thread."""

    def __init__(self, setup: Setup, gate: BudgetGate, workers: int | None = None) -> None:
        self.gate = gate
        self._worker = Worker(setup, gate)
        self._builders = Builders(setup.registry, workers)
        self.builders = self._builders.workers

    def check(self, pairs: Iterable[tuple[str, Spec]]) -> dict[str, str]:
        return self._worker.check(list(pairs))

    def prepare(self, request: BuildRequest) -> Future[tuple[Any, Files]]:
        return self._builders.submit(prepare, request)

    def attempt(self, episodes: dict[int, Episode], request: AttemptRequest) -> Future[Finished]:
        return in_thread(lambda: self._worker.attempt(episodes[request.attempt.query], request))

    def close(self) -> None:
        self._builders.close()


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Unlike a pool's, this thread does not keep the process alive after a second Ctrl-C."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="rulekeep-attempt", daemon=True).start()
    return future
