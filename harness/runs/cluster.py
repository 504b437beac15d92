"""`--executor ray`: the same work on a Ray cluster. Settings and indices go out; results come back."""

import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, cast

from rulekeep.budget.gate import BudgetGate
from rulekeep.config.run_options import Options
from rulekeep.runs.preparation import BuildRequest, prepare
from rulekeep.runs.runner import Lost
from rulekeep.runs.worker import AttemptRequest, Finished, Setup, Worker
from rulekeep.sandbox.errors import InputError
from rulekeep.store.checkpoints import Checkpoints
from rulekeep.store.packing import Files
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.spec import GENERATOR_VERSION, Spec

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError as error:
    raise InputError("--executor ray needs its extra: pip install '.[ray]'") from error

T = TypeVar("T")

_WAITING_CPUS = 0.25
"""For an attempt that mostly waits on a hosted model. Each is a process, so this also bounds memory."""

_workers: dict[Any, Worker] = {}  # A worker process's own, by run.
_opening = threading.Lock()


class _Remote:
    """The run's one gate, or its checkpoints, which live beside the driver and its folder."""

    def __init__(self, actor: Any) -> None:
        self.actor = actor

    def __reduce__(self) -> tuple[Any, ...]:
        return _Remote, (self.actor,)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in {*vars(BudgetGate), *vars(Checkpoints)} or name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments: _get(getattr(self.actor, name).remote(*arguments))


class RayExecutor:
    """It joins a running cluster and never starts one: on one machine, the local executor is better."""

    def __init__(self, setup: Setup, folder: Path, options: Options) -> None:
        self._ours = not ray.is_initialized()
        if self._ours:
            _connect()
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        # A call waits inside the gate, so it needs a thread for each attempt, and spares to let them out.
        placed = {"num_cpus": 0, "max_concurrency": 4 * options.concurrency + 4, "scheduling_strategy": here}
        self._actors: list[Any] = [
            ray.remote(BudgetGate).options(**placed).remote(folder, options.concurrency, options.limit),
            ray.remote(Checkpoints).options(**placed).remote(folder),
        ]
        self._beside = tuple(map(_Remote, self._actors))
        self.gate = cast(BudgetGate, self._beside[0])
        self.builders = max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._setup = ray.put(setup)
        self._hosted = {model.label for model in setup.suite.models if model.preset.hosted}
        self._fingerprint = _fingerprint(setup)
        self._prepare: Any = ray.remote(_prepare).options(num_returns=2, scheduling_strategy="SPREAD")
        # Only the runner sends an attempt again, once the gate has counted the calls that were lost.
        self._attempt = ray.remote(max_retries=0)(_attempt)

    def check(self, pairs: Iterable[tuple[str, Spec]]) -> dict[str, str]:
        """On every node that can take work, since each has its own keys, images and packages."""
        pairs, images = list(pairs), dict[str, str]()
        known = ray.nodes()  # type: ignore[no-untyped-call, unused-ignore]
        nodes = [node for node in known if node["Alive"] and node["Resources"].get("CPU")]
        if not nodes:
            raise InputError("No node of the Ray cluster offers a CPU. Start one with `ray start --address`.")

        def check_on(node: dict[str, Any]) -> Any:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            task = ray.remote(_check).options(num_cpus=0, scheduling_strategy=there)
            return task.remote(self._setup, self._beside, pairs, self._fingerprint)

        checks = list(map(check_on, nodes))
        ray.wait(checks, num_returns=len(checks))
        for node, check in zip(nodes, checks, strict=True):
            try:
                try:
                    images |= _get(check)
                except InputError:
                    # A check clears away unstarted containers, also those of a node on the same engine.
                    images |= _get(check_on(node))
            except Exception as error:
                raise InputError(
                    f"The Ray node at {node['NodeManagerAddress']} cannot run this. {error}"
                ) from error
        return images

    def prepare(self, request: BuildRequest) -> Future[tuple[Any, Files]]:
        # The episodes stay where they were built. If that node dies, Ray builds them again from the request.
        episodes, files = self._prepare.remote(self._setup, request)
        return _future(files, lambda stored: (episodes, stored))

    def attempt(self, episodes: Any, request: AttemptRequest) -> Future[Finished]:
        cpus = _WAITING_CPUS if request.attempt.model in self._hosted else 1
        sent = self._attempt.options(num_cpus=cpus).remote(self._setup, self._beside, episodes, request)
        return _future(sent, lambda attempt: cast(Finished, attempt))

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)
        if self._ours:
            ray.shutdown()


def _connect() -> None:
    try:
        ray.init(address="auto", logging_level=logging.ERROR)  # RAY_ADDRESS takes the place of "auto".
    except ConnectionError as error:
        raise InputError(
            "No Ray cluster was found. Run this on a node of one (`ray start --head`), or set RAY_ADDRESS."
        ) from error


def _plain(error: BaseException) -> BaseException:
    """The exception as the worker raised it, or `Lost` if it never got to."""
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return Lost(str(error)) if isinstance(error, ray.exceptions.RayError) else error


def _get(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        raise _plain(error) from None


def _future(reference: Any, convert: Callable[[Any], T]) -> Future[T]:
    future: Future[T] = Future()

    def settle(done: Future[Any]) -> None:
        if error := done.exception():
            future.set_exception(_plain(error))
        else:
            future.set_result(convert(done.result()))

    reference.future().add_done_callback(settle)
    return future


def _fingerprint(setup: Setup) -> dict[str, object]:
    return {"rulekeep": version("rulekeep"), "generator": GENERATOR_VERSION, **setup.registry.hashes}


def _worker(setup: Setup, beside: Any) -> Worker:
    gate, checkpoints = beside
    with _opening:
        if gate.actor not in _workers:
            _workers.clear()
            _workers[gate.actor] = Worker(setup, gate, checkpoints)
        return _workers[gate.actor]


def _check(
    setup: Setup, beside: Any, pairs: list[tuple[str, Spec]], wanted: dict[str, object]
) -> dict[str, str]:
    for name, there in ((name, _fingerprint(setup).get(name)) for name in wanted):
        if there != wanted[name]:
            raise InputError(f"Its {name} is {there}, and the driver's is {wanted[name]}. Install the same.")
    return _worker(setup, beside).check(pairs)


def _prepare(setup: Setup, request: BuildRequest) -> tuple[dict[int, Episode], Files]:
    return prepare(setup.registry.library, request)


def _attempt(setup: Setup, beside: Any, episodes: dict[int, Episode], request: AttemptRequest) -> Finished:
    return _worker(setup, beside).attempt(episodes[request.attempt.query], request)
