"""The runner: it takes attempts in order, keeps them within the limits, and stores each result as it ends."""

import heapq
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count, groupby
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

from rulekeep.agents.scaffolds.with_memory import MemoryScaffold
from rulekeep.budget.gate import BudgetGate, Claim, OverBudget, Postponed, Unrecorded, Use
from rulekeep.budget.ledger import Spend
from rulekeep.budget.reservations import Reservation, Reservations
from rulekeep.runs.cells import describe
from rulekeep.runs.plan import Plan
from rulekeep.runs.preparation import BuildRequest, build_request
from rulekeep.runs.progress import RunProgress
from rulekeep.runs.worker import AttemptRequest, BatchReplay, Finished
from rulekeep.sandbox.errors import InputError, explain
from rulekeep.store.checkpoints import Checkpoints
from rulekeep.store.manifest import AttemptId
from rulekeep.store.packing import Files
from rulekeep.store.reader import Run
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.spec import Spec

_RESENDS = 3
_TICK_SECONDS = 0.2


@dataclass(eq=False)
class _History:
    """The attempts that share one history, which stays in memory until the last of them ends."""

    attempts: list[AttemptId]
    tokens: int
    open: int
    episodes: Any = None
    waiting: dict[Hashable, list["_Turn"]] = field(default_factory=dict)
    """The attempts that wait for the first of their group to warm the cache, or to build their memory."""


class _Turn(NamedTuple):
    place: int
    attempt: AttemptId
    history: _History
    reused: bool
    resends: int = 0


class Lost(Exception):
    """The worker vanished, through no fault of the attempt, which may be sent again."""


class Executor(Protocol):
    """Where the work is done. The runner decides what is done, and when."""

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


class BatchRoute(Protocol):
    """Another way for a request to reach its model: a batch."""

    def batch_replay(self, attempt: AttemptId) -> BatchReplay | None: ...

    def postpone(self, attempt: AttemptId, postponed: Postponed) -> None: ...


class Runner:
    """Only the thread that calls `run` touches its state, or the results file."""

    def __init__(
        self,
        plan: Plan,
        run: Run,
        writer: RunWriter,
        executor: Executor,
        progress: RunProgress,
        route: BatchRoute,
    ) -> None:
        self._plan, self._writer, self._executor, self._progress = plan, writer, executor, progress
        self._gate, self._options, self._route = executor.gate, plan.options, route
        self._run = run
        self._numbers = count()
        self._events: SimpleQueue[Future[Any]] = SimpleQueue()
        self._live: set[_History] = set()
        self._building: deque[tuple[_History, Future[tuple[Any, Files]]]] = deque()
        self._ready: list[_Turn] = []
        self._running: dict[Future[Finished], tuple[int, _Turn]] = {}
        self._reservations = Reservations(plan.workloads)
        self._checkpoints = Checkpoints(writer.path)
        self._looked = 0.0

    def run(self, attempts: Iterable[AttemptId]) -> None:
        """Return when all attempts have ended or, after a stop, when those in flight have."""
        histories = self._histories(attempts)
        upcoming = next(histories, None)
        try:
            while self._running or ((upcoming or self._live) and not self._progress.stopped):
                while upcoming and not self._progress.stopped and self._has_room(upcoming):
                    self._prepare(upcoming)
                    upcoming = next(histories, None)
                self._take_prepared()
                self._start_ready()
                if self._running or self._building:
                    self._wait()
        finally:
            self._abandon()

    def _histories(self, attempts: Iterable[AttemptId]) -> Iterator[_History]:
        wanted = (attempt for attempt in attempts if self._progress.wants(attempt))
        for _, group in groupby(wanted, lambda attempt: (attempt.cell, attempt.sample)):
            shared = list(group)
            yield _History(shared, self._plan.workloads[shared[0].arm].prompt, len(shared))

    def _has_room(self, history: _History) -> bool:
        few = len(self._live) < self._options.concurrency + 2 * self._executor.builders
        tokens = history.tokens + sum(live.tokens for live in self._live)
        return not self._live or (few and tokens <= self._options.tokens_in_flight)

    def _prepare(self, history: _History) -> None:
        future: Future[tuple[Any, Files]] = Future()
        try:
            future = self._executor.prepare(build_request(history.attempts, self._plan.selection, self._run))
        except InputError as damaged:
            future.set_exception(damaged)
        self._live.add(history)
        self._building.append((history, future))
        future.add_done_callback(self._events.put)

    def _take_prepared(self) -> None:
        """In order, whichever was ready first: short episodes must not run ahead of long ones."""
        while self._building and self._building[0][1].done() and not self._progress.stopped:
            history, future = self._building.popleft()
            try:
                history.episodes, files = future.result()
            except BrokenExecutor:
                self._progress.stop("A process that builds episodes died. If out of memory, lower --workers.")
            except Exception as error:
                cell, sample, *_ = history.attempts[0]
                place = f"{describe(self._plan.selection.cells[cell])}, sample {sample}"
                self._progress.unbuilt(cell, f"Cannot build {place}: {explain(error)}")
                self._live.remove(history)
            else:
                self._store(partial(self._writer.add_files, files))
                self._enqueue(history)

    def _enqueue(self, history: _History) -> None:
        repeats = Counter(attempt.arm for attempt in history.attempts)
        for attempt in history.attempts:
            turn = _Turn(next(self._numbers), attempt, history, repeats[attempt.arm] > 1)
            if (group := self._group(attempt)) in history.waiting:
                history.waiting[group].append(turn)
            else:
                history.waiting[group] = []
                heapq.heappush(self._ready, turn)

    def _group(self, attempt: AttemptId) -> Hashable:
        """Trials share a cache, but each has a memory of its own."""
        return (attempt.arm, attempt.trial) if self._has_memory(attempt) else attempt.arm

    def _has_memory(self, attempt: AttemptId) -> bool:
        return isinstance(self._plan.workloads[attempt.arm].scaffold, MemoryScaffold)

    def _start_ready(self) -> None:
        while self._ready and not self._progress.stopped and len(self._running) < self._options.concurrency:
            turn = self._ready[0]
            if not self._progress.wants(turn.attempt):
                self._close(heapq.heappop(self._ready))
                continue
            sending = turn.history.tokens + sum(other.history.tokens for _, other in self._running.values())
            if self._running and sending > self._options.tokens_in_flight:
                return
            number, batch_replay = next(self._numbers), self._route.batch_replay(turn.attempt)
            prepaid = batch_replay and batch_replay.prepaid
            room = Reservation() if prepaid else self._reservations.of(turn.attempt)
            if not self._gate.admit(number, room.ample):
                if self._running:
                    return
                # An attempt that was begun gets whatever is left, call by call.
                least = Spend() if self._checkpoints.holds(turn.attempt) else room.least
                if not self._gate.admit(number, Claim(least, room.ample.ceiling)):
                    self._progress.out_of_budget(self._gate.spent(), least)
                    return
            length = self._plan.selection.cells[turn.attempt.cell].length
            request = AttemptRequest(turn.attempt, number, length, turn.reused, batch_replay)
            future = self._executor.attempt(turn.history.episodes, request)
            self._running[future] = number, heapq.heappop(self._ready)
            future.add_done_callback(self._events.put)

    def _wait(self) -> None:
        with suppress(Empty):
            if (future := self._events.get(timeout=_TICK_SECONDS)) in self._running:
                self._finish(future)
        if time.monotonic() - self._looked >= _TICK_SECONDS:
            self._looked = time.monotonic()
            self._look_at_hosts()
        self._progress.tick(len(self._running))

    def _look_at_hosts(self) -> None:
        """A run that is stopping waits for no outage. The attempts keep their checkpoints."""
        self._progress.spent, self._progress.outages = self._gate.spent(), self._gate.outages()
        if self._progress.stopped:
            waiting = {number for outage in self._progress.outages.values() for number in outage.waiting}
            for future in [future for future, (number, _) in self._running.items() if number in waiting]:
                self._gate.release(self._running.pop(future)[0])

    def _finish(self, future: Future[Finished]) -> None:
        number, turn = self._running.pop(future)
        use, unbuilt = self._gate.release(number), self._has_memory(turn.attempt)
        try:
            finished = future.result()
        except OverBudget:
            self._progress.out_of_budget(self._gate.spent(), None)
        except Unrecorded as error:
            self._unwritable(error)
        except Postponed as postponed:
            self._route.postpone(turn.attempt, postponed.with_traceback(None))
        except Exception as error:
            if isinstance(error, Lost) and turn.resends < _RESENDS:
                heapq.heappush(self._ready, turn._replace(resends=turn.resends + 1))
                return
            self._progress.failed(turn.attempt, explain(error))
        else:
            self._keep(turn.attempt, finished, use)
            unbuilt = unbuilt and finished.unbuilt
        self._close(turn, unbuilt)

    def _keep(self, attempt: AttemptId, finished: Finished, use: Use) -> None:
        result = finished.result
        if self._store(lambda: self._writer.add(result, finished.work)):
            self._progress.add(attempt, result, finished.fatal, finished.repaid)
            if not finished.resumable:
                self._checkpoints.drop(attempt)
        paid_all = not (result.reused_replies or result.shared_replies)
        if use.peak.tokens and result.status in ("passed", "failed") and paid_all:
            self._reservations.learn(attempt, use, result.turns)

    def _close(self, turn: _Turn, unbuilt: bool = False) -> None:
        """While a memory is `unbuilt`, its queries go on one at a time, or each would pay for it."""
        history, group = turn.history, self._group(turn.attempt)
        followers = history.waiting.pop(group, [])
        if unbuilt and followers:
            followers, history.waiting[group] = followers[:1], followers[1:]
        for follower in followers:
            heapq.heappush(self._ready, follower)
        history.open -= 1
        if not history.open:
            self._live.remove(history)

    def _store(self, write: Callable[[], None]) -> bool:
        try:
            write()
        except OSError as error:
            self._unwritable(error.strerror)
            return False
        if self._writer.disk_full:
            self._progress.stop(self._writer.trouble())
        return True

    def _unwritable(self, cause: object) -> None:
        self._progress.stop(self._writer.trouble(str(cause)))

    def _abandon(self) -> None:
        """With its account closed, an attempt that is still running can make no further call."""
        for number, _ in self._running.values():
            self._gate.release(number)
        for pending in (self._running, self._building, self._ready, self._live):
            pending.clear()
