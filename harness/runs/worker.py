"""A worker: it puts a metered model and a scaffold to an environment, and makes the result."""

import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from rulekeep.agents.model import FatalModelError, Model, Scorer
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.rollout import Rollout, Work
from rulekeep.agents.scaffold import Scaffold
from rulekeep.agents.scaffolds import open_scaffold
from rulekeep.agents.scaffolds.command import Command
from rulekeep.agents.scaffolds.with_memory import MemoryScaffold
from rulekeep.budget import prices
from rulekeep.budget.estimate import token_ratio
from rulekeep.budget.gate import BudgetGate
from rulekeep.budget.meter import MeteredJudge, MeteredModel, Ratio, no_scores
from rulekeep.config.suite import Suite
from rulekeep.environment import Environment
from rulekeep.judges.referee import Referee
from rulekeep.judges.verdict import Verdict
from rulekeep.plugins import Registry
from rulekeep.runs.builders import Builders
from rulekeep.runs.checkpoint import Checkpoint, Diverged
from rulekeep.runs.preparation import BuildRequest, prepare, prepare_agent, prepare_images
from rulekeep.runs.saved_memory import SavedMemory
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError, explain
from rulekeep.store.checkpoints import Checkpoints
from rulekeep.store.manifest import AttemptId
from rulekeep.store.packing import Files
from rulekeep.store.result import Result, result_of, row_of
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.spec import Spec


@dataclass(frozen=True)
class Setup:
    """All that a worker needs to know about a run. It holds no API key."""

    suite: Suite
    registry: Registry
    label: str
    """Marks the run's containers."""


class BatchReplay(NamedTuple):
    """Takes the model's place when its replies go through a batch."""

    model: Model
    prepaid: bool


class AttemptRequest(NamedTuple):
    attempt: AttemptId
    number: int
    """Its account at the gate."""
    length: int | None
    """As asked for, before any `--fit`."""
    reused: bool = False
    """Other attempts send the same history to the same model."""
    batch_replay: BatchReplay | None = None


class Finished(NamedTuple):
    result: Result
    work: Sequence[Work]
    fatal: bool = False
    """Every further call to the model would fail too."""
    resumable: bool = False
    """It ended in an error, and a resume may get past that from the checkpoint."""
    repaid: bool = False
    """Its checkpoint held replies that it could not use."""
    unbuilt: bool = False
    """The memory that it shares with the other queries of its history may still have to be built."""


class _Mark(NamedTuple):
    """How far an attempt had come when a request began."""

    calls: int
    memory_calls: int
    reused: int
    shared: int
    time: float


class Worker:
    """The open models and scaffolds of a run, in one process. It serves many threads."""

    def __init__(self, setup: Setup, gate: BudgetGate, checkpoints: Checkpoints) -> None:
        self._setup, self._suite, self._gate, self._checkpoints = setup, setup.suite, gate, checkpoints
        self._settings = {model.label: model for model in setup.suite.models}
        self._scaffolds = {
            one.title: open_scaffold(one, setup.registry.scaffolds) for one in setup.suite.scaffolds
        }
        self._models: dict[tuple[int, str], Model] = {}
        self._ratios: dict[tuple[str, str, str], Ratio] = {}
        self._opening = threading.Lock()

    def check(self, pairs: Sequence[tuple[str, Spec]]) -> dict[str, str]:
        """Refuse what would fail at once: a missing key or image, or the wrong kind of model."""
        for label, spec in pairs:
            model = self._open(self._settings[label], spec)
            if spec.form == "completion" and not isinstance(model, Scorer):
                raise no_scores(self._settings[label])
            if spec.form == "text" and self._suite.judge:
                self._open(self._suite.judge)
        for memory in (one for one in self._scaffolds.values() if isinstance(one, MemoryScaffold)):
            memory.prepare()
        scaffolds = self._scaffolds.values() if self._suite.sandbox == "docker" else ()
        for agent in (one for one in scaffolds if isinstance(one, Command)):
            prepare_agent(agent)
        containers = {container_for(self._suite, scaffold) for scaffold in scaffolds}
        return prepare_images(containers, [spec for _, spec in pairs], self._setup.label)

    def attempt(self, episode: Episode, request: AttemptRequest) -> Finished:
        """Raises `Withheld` if a call was not made. Every other failure is a result."""
        try:
            return self._attempt(episode, request, Checkpoint(self._checkpoints, request.attempt))
        except Diverged:
            anew = Checkpoint(self._checkpoints, request.attempt, restore_results=False)
            return self._attempt(episode, request, anew)

    def _attempt(self, episode: Episode, request: AttemptRequest, checkpoint: Checkpoint) -> Finished:
        suite, fatal = self._suite, False
        meter, judge = self._meter(episode, request), self._judge(episode, request)
        # A program's replies are free, and the provider keeps those of a batch.
        if meter.settings.provider != "builtin" and not request.batch_replay:
            meter.checkpoint = checkpoint
        meter.memory = memory = SavedMemory(self._checkpoints, request.attempt)
        if judge:
            judge.checkpoint = checkpoint
        scaffold = self._scaffolds[request.attempt.scaffold]
        marks: list[_Mark] = []

        def mark() -> None:
            calls, reused = (len(meter.calls), len(meter.memory_calls)), checkpoint.reused + memory.reused
            marks.append(_Mark(*calls, reused, memory.shared, time.monotonic()))

        def next_request() -> None:
            mark()
            checkpoint.number += 1

        mark()
        with Environment(
            episode,
            container_for(suite, scaffold) if suite.sandbox == "docker" else "virtual",
            max_turns=suite.max_turns,
            referee=Referee(judge, suite.judge_always) if judge else None,
            label=self._setup.label,
        ) as environment:
            try:
                window = _window(meter.settings) if isinstance(scaffold, Command) else None
                on_result = checkpoint.on_result if meter.checkpoint else None
                environment.play(meter, scaffold, meter.settings.max_output, window, on_result, next_request)
            except Exception as error:
                calls = meter.calls[marks[-1].calls :]
                environment.adopt(Rollout(calls=calls, ending="error", error=explain(error)), None)
                fatal = isinstance(error, FatalModelError)
        if meter.withheld:
            raise meter.withheld
        while len(marks) <= len(episode.requests):
            mark()
        results = [
            self._result(environment, number, request, meter, judge, *span)
            for number, span in enumerate(pairwise(marks))
        ]
        result = row_of(episode, results, [work.rollout for work in environment.work])
        resumable = result.status == "error"
        if resumable and meter.building:
            memory.withdraw_last()
        # If the stored replies themselves lead to the error, only a fresh start of their request can finish.
        if resumable and checkpoint.exhausted and not (fatal or meter.host_failed):
            resumable = checkpoint.forget_last_request()
        # A summary is not written if the history fits, which with a longer request it may not.
        unwritten = getattr(scaffold, "needs_language_model", False) and not meter.memory_calls
        unbuilt = unwritten or result.status in ("error", "overflow")
        return Finished(result, environment.work, fatal, resumable, checkpoint.repaid, unbuilt)

    def _result(
        self,
        environment: Environment,
        number: int,
        request: AttemptRequest,
        meter: MeteredModel,
        judge: MeteredModel | None,
        start: _Mark,
        end: _Mark,
    ) -> Result:
        """Of one request."""
        episode, asked, judging = environment.episode, len(judge.calls) if judge else 0, time.monotonic()
        try:
            verdict = environment.verdict(number)
        except Exception as error:
            # The rollout is paid for, and `rescore` can judge it once the fault is mended.
            verdict = Verdict(status="unjudged", failure_detail=explain(error))
        calls, votes = meter.calls[start.calls : end.calls], judge.calls[asked:] if judge else []
        costs = [meter.cost_of(calls), judge.cost_of(votes)] if judge and votes else [meter.cost_of(calls)]
        built = meter.memory_calls[start.memory_calls : end.memory_calls]
        result = result_of(episode, request.attempt, verdict, environment.work[number].rollout, calls)
        return result.model_copy(
            update={
                "length": request.length,
                "evidence": environment.evidence_view(number),
                "sandbox": None if episode.problem.tree is None else self._suite.sandbox,
                "cost": None if None in costs else sum(cost or 0 for cost in costs),
                "judge": judge.settings.label if judge and votes else None,
                "memory_tokens": sum(usage.input + usage.output for usage in built),
                "memory_cost": meter.cost_of(built) if built else None,
                "shared_replies": end.shared - start.shared,
                "reused_replies": end.reused - start.reused,
                "seconds": round(end.time - start.time + time.monotonic() - judging, 3),
            }
        )

    def _judge(self, episode: Episode, request: AttemptRequest) -> MeteredModel | None:
        if (settings := self._suite.judge) is None or episode.problem.form != "text":
            return None
        return MeteredJudge(self._open(settings), settings, self._gate, request.number, Ratio(1))

    def _meter(self, episode: Episode, request: AttemptRequest) -> MeteredModel:
        settings, batch_replay = self._settings[request.attempt.model], request.batch_replay
        return MeteredModel(
            batch_replay.model if batch_replay else self._open(settings, episode.spec),
            settings,
            self._gate,
            request.number,
            self._ratios.setdefault(
                request.attempt.arm, Ratio(token_ratio(settings, episode.spec, self._suite))
            ),
            prompt=episode.problem.tokens,
            reused=request.reused,
            batch=batch_replay is not None,
            prepaid=batch_replay is not None and batch_replay.prepaid,
        )

    def _open(self, settings: ModelSettings, spec: Spec | None = None) -> Model:
        key = id(settings), spec.fingerprint() if spec and settings.provider == "builtin" else ""
        with self._opening:
            if key not in self._models:
                on_throttle = partial(self._gate.throttled, settings.label)
                self._models[key] = self._setup.registry.open_model(settings, spec, on_throttle)
            return self._models[key]


class LocalExecutor:
    """Histories are built in processes. Attempts mostly wait on a model, so each is a thread."""

    def __init__(
        self, setup: Setup, gate: BudgetGate, checkpoints: Checkpoints, workers: int | None = None
    ) -> None:
        self._worker, self._builders = Worker(setup, gate, checkpoints), Builders(setup.registry, workers)
        self.gate, self.builders = gate, self._builders.workers

    def check(self, pairs: Iterable[tuple[str, Spec]]) -> dict[str, str]:
        return self._worker.check(list(pairs))

    def prepare(self, request: BuildRequest) -> Future[tuple[Any, Files]]:
        return self._builders.submit(prepare, request)

    def attempt(self, episodes: dict[int, Episode], request: AttemptRequest) -> Future[Finished]:
        """Unlike a pool's, its thread does not keep the process alive after a second Ctrl-C."""
        future: Future[Finished] = Future()

        def run() -> None:
            try:
                future.set_result(self._worker.attempt(episodes[request.attempt.query], request))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="rulekeep-attempt", daemon=True).start()
        return future

    def close(self) -> None:
        self._builders.close()


def _window(settings: ModelSettings) -> int | None:
    """What an agent program is told. If the server is down, its first call reports that."""
    try:
        return prices.window(settings, ask=True)
    except InputError:
        return None


def container_for(suite: Suite, scaffold: Scaffold) -> ContainerSettings:
    """A scaffold that runs inside the container may bring its own image."""
    image = getattr(scaffold, "image", None)
    return suite.container.model_copy(update={"image": image}) if image else suite.container
