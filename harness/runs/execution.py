"""Carrying out a plan: from the lock on its folder to the last result."""

import re
import secrets
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from rulekeep.budget.gate import BudgetGate
from rulekeep.runs import budget_stop
from rulekeep.runs.batching import Batching
from rulekeep.runs.plan import Plan
from rulekeep.runs.preparation import container_label
from rulekeep.runs.progress import RunProgress
from rulekeep.runs.resume import refuse_rebuilt_agents
from rulekeep.runs.runner import Executor, Runner
from rulekeep.runs.worker import LocalExecutor, Setup
from rulekeep.sandbox.errors import InputError
from rulekeep.store.checkpoints import Checkpoints
from rulekeep.store.manifest import Manifest, in_order, remaining
from rulekeep.store.reader import MANIFEST, Run, open_run
from rulekeep.store.writer import RunWriter


class Ended(Run):
    """A run as one call left it."""

    def __init__(self, run: Run, left: int, progress: RunProgress) -> None:
        super().__init__(run.path, run.manifest)
        self.left = left
        """How many of the attempts that were asked for have no result, or only an error."""
        self.problems = progress.problems()
        self.interrupted = progress.interrupted
        self.stopped = progress.stopped
        """By Ctrl-C, the budget or the disk."""

    @property
    def complete(self) -> bool:
        return not self.left


def default_folder(suite_name: str | None) -> Path:
    name = re.sub(r"[^\w.-]+", "-", suite_name or "run")[:40]
    return Path("runs") / f"{datetime.now():%Y%m%d-%H%M%S}-{name}-{secrets.token_hex(2)}"


def execute(plan: Plan, folder: Path, watch: Callable[[RunProgress], None] = lambda progress: None) -> Ended:
    """`watch` is called from this thread: once the folder is written, and then a few times a second."""
    with ExitStack() as resources:
        locked = partial(RunWriter, folder, plan.options.concurrency)
        # A new folder is made only when all is in order. An old one is locked before its spend is read.
        writer = resources.enter_context(locked()) if plan.previous else None
        executor = resources.enter_context(closing(_executor(plan, folder)))
        pairs = {(cell, model): plan.selection.built(cell) for cell, model, _ in plan.left}
        images = executor.check((model, spec) for (_, model), spec in pairs.items())
        writer = writer or resources.enter_context(locked())
        run = _begin(plan, writer, images)
        progress = RunProgress(run.done(), plan.options, watch)
        progress.tick(0)
        batching = Batching(plan, writer, executor.gate, progress)
        runner = Runner(plan, run, writer, executor, progress, batching)
        with _gentle_interrupt(progress):
            while True:
                runner.run(attempt for attempt in in_order(plan.blocks) if attempt not in batching.sent)
                batching.send()
                # A batch counts at its worst until it is collected, so collecting it frees some budget.
                if not (batching.collect(runner) and progress.lift_budget_stop()):
                    break
        if progress.budget_stop or not progress.interrupted:
            budget_stop.mark(folder, progress.budget_stop)
        with suppress(OSError):
            Checkpoints(folder).keep_only_unfinished(progress.done)
    return Ended(run, remaining(plan.blocks, progress.done).total(), progress)


def _executor(plan: Plan, folder: Path) -> Executor:
    options, folder = plan.options, folder.resolve()
    setup = Setup(plan.selection.suite, plan.selection.registry, container_label(folder))
    if options.executor == "ray":
        from rulekeep.runs.cluster import RayExecutor

        return RayExecutor(setup, folder, options)
    gate = BudgetGate(folder, options.concurrency, options.limit)
    return LocalExecutor(setup, gate, Checkpoints(folder), options.workers)


def _begin(plan: Plan, writer: RunWriter, images: dict[str, str]) -> Run:
    found: Manifest | None = open_run(writer.path).manifest if (writer.path / MANIFEST).exists() else None
    if found != plan.previous:
        raise InputError(f"Another process changed {writer.path} while this run was planned. Try again.")
    if found:
        refuse_rebuilt_agents(Run(writer.path, found), images)
    manifest = plan.manifest.model_copy(update={"images": plan.manifest.images | images})
    writer.save_manifest(manifest)
    return Run(writer.path, manifest)


@contextmanager
def _gentle_interrupt(progress: RunProgress) -> Iterator[None]:
    """The first Ctrl-C lets the attempts in flight finish, since they are paid for. The second does not."""

    def interrupt(number: int, frame: object) -> None:
        # A terminal that closes may hang up twice, and nobody is left to grow impatient.
        if progress.interrupted and number != signal.SIGHUP:
            raise KeyboardInterrupt
        progress.interrupted = True

    before: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        before[signal.SIGINT] = signal.signal(signal.SIGINT, interrupt)
        # Job schedulers send SIGTERM first, and kill later. `nohup`, or a program's own handler, stands.
        for stop in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(stop) is signal.SIG_DFL:
                before[stop] = signal.signal(stop, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        progress.interrupted = True
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
