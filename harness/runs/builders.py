"""Generation on all cores. Small attempts stay in this process, where nothing has to be started."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

from rulekeep.plugins import Registry

T = TypeVar("T")

SECONDS_BEFORE_PROCESSES = 3.0
"""A worker takes about half as long to import rulekeep and load a tokenizer."""

_registry: Registry  # A worker process's own.


class Builders:
    """Runs `function(library, *arguments)`, where the function is pure and can be imported."""

    def __init__(self, registry: Registry, workers: int | None = None) -> None:
        self.workers = workers or _cores()
        self._registry = registry
        self._threads = ThreadPoolExecutor(self.workers, "rulekeep-build")
        self._lock = threading.Lock()
        self._seconds = 0.0
        self._processes: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._threads.submit(self._call, function, *arguments)

    def map(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Results in order, never far ahead of the reader, so that memory stays flat."""
        ahead: deque[Future[T]] = deque()
        for arguments in calls:
            ahead.append(self.submit(function, *arguments))
            if len(ahead) >= 2 * self.workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self.workers = 1
            if self._processes is not None:
                self._processes.shutdown(kill_workers=True)

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        with self._lock:
            if self.workers == 1 or self._seconds < SECONDS_BEFORE_PROCESSES:
                started = time.thread_time()
                try:
                    return function(self._registry.library, *arguments)
                finally:
                    self._seconds += time.thread_time() - started
            if self._processes is None:
                # Unlike the standard pool, loky's needs no `__main__` guard in a user's script.
                from loky import ProcessPoolExecutor

                setup = (self._registry, os.getpid())
                self._processes = ProcessPoolExecutor(self.workers, initializer=_start, initargs=setup)
            future: Future[T] = self._processes.submit(_call_in_worker, function, *arguments)
        return future.result()


def _cores() -> int:
    from loky import cpu_count  # It respects a container's CPU quota.

    return int(cpu_count())


def _start(registry: Registry, parent: int) -> None:
    global _registry
    _registry = registry
    for stop in (signal.SIGINT, signal.SIGHUP):  # They reach the whole group, and are the parent's.
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _call_in_worker(function: Callable[..., T], *arguments: Any) -> T:
    return function(_registry.library, *arguments)
