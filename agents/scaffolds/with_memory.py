"""The scaffold of any memory: it shows it the history, and puts what it recalls before the agent."""

import inspect
import logging
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import deepcopy
from functools import cache, wraps
from typing import Any, ClassVar, cast

from pydantic import PositiveInt

from rulekeep.agents.context import spare
from rulekeep.agents.history import clipped, jobs
from rulekeep.agents.loop import work
from rulekeep.agents.memory import Memory, MemorySession
from rulekeep.agents.model import Usage
from rulekeep.agents.scaffold import DEFAULT_BUDGET, Budget, ScaffoldFactory
from rulekeep.agents.session import Session
from rulekeep.sandbox.errors import InputError, explain
from rulekeep.tasks.messages import Message
from rulekeep.tasks.record import Record

DEFAULT_LOOKUPS = 100
RECALL_SHARE = 1 / 2
"""The most that a memory may recall, of what the budget leaves after the prefix and the tools."""
_DEFERRING = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
"""A call to such a method runs none of it, so an empty memory would be scored."""

log = logging.getLogger(__name__)


class MemoryScaffold(Record):
    """A subclass holds a memory's settings, and opens one for each attempt."""

    needs_language_model: ClassVar[bool] = False
    budget: Budget = DEFAULT_BUDGET

    @abstractmethod
    def open(self, session: MemorySession) -> Memory: ...

    @abstractmethod
    def run(self, session: Session) -> None:
        """Calls `work_from_memory`."""

    def prepare(self) -> None:
        """Load what it needs, so that a lack shows before any paid call."""

    def building(self, tokens: int) -> tuple[float, Usage] | None:
        """The number and size of its calls on a history, unless it reads half a budget at a time."""
        return None

    def work_from_memory(self, session: Session, delivery: str, *, recent: bool, lookups: int = 0) -> None:
        """With `recent`, the end of the history fills what the budget leaves."""
        session.rollout.delivery = delivery
        room = int(spare(session, self.budget) * RECALL_SHARE)
        kept = session.keep("memory", lambda: _OpenMemory(self.open, MemorySession(session, self.budget)))
        kept.catch_up(session.problem.history)
        recalled = clipped(kept.recall(session.problem.request), room, session.count)
        session.rollout.recalled, session.rollout.held = recalled, kept.contents()
        session.offer(*kept.tools, free_turns=lookups)
        work(session, memory=recalled, history=None if recent else (), budget=self.budget)


class _OpenMemory:
    """One attempt's memory, and how far it has read."""

    def __init__(self, open_memory: Callable[[MemorySession], Memory], session: MemorySession) -> None:
        self._session, self._read = session, 0
        self.tools: list[Callable[..., str]] = []
        with session.running("its constructor", building=True):
            self._memory = open_memory(session)

    def catch_up(self, history: Sequence[Message]) -> None:
        new, self._read = history[self._read :], len(history)
        for job in jobs([*_without(new, {tool.__name__ for tool in self.tools})] if self.tools else new):
            with self._session.running("observe", building=True):
                self._memory.observe(job)

    def recall(self, request: Message) -> str:
        with self._session.running("recall", building=True):
            if not isinstance(recalled := self._memory.recall(request), str):
                raise TypeError(f"it must return text, and gave {type(recalled).__name__}")
        with self._session.running("tools"):
            self.tools = [*map(self._watched, self._memory.tools())]
        return recalled

    def contents(self) -> str:
        with self._session.running("__str__"):
            return "" if type(self._memory).__str__ is object.__str__ else str(self._memory)

    def close(self) -> None:
        try:
            self._memory.close()
        except Exception as error:
            # The agent's work is paid for and whole, and nothing that happens now can bear on it.
            log.warning("The memory crashed in close. %s", explain(error))

    def _watched(self, tool: Callable[..., str]) -> Callable[..., str]:
        @wraps(tool)
        def call(*arguments: object, **keywords: object) -> str:
            with self._session.running(tool.__name__):
                return tool(*arguments, **keywords)

        return call


def _without(messages: Sequence[Message], tools: Collection[str]) -> Iterator[Message]:
    """In a live episode a memory would read its own results, and take old jobs in them for new."""
    left_out: set[str | None] = set()
    for message in messages:
        if own := {call.id for call in message.tool_calls if call.name in tools}:
            left_out |= own
            others = tuple(call for call in message.tool_calls if call.id not in own)
            if others or message.content:
                yield message._replace(tool_calls=others)
        elif message.tool_call_id not in left_out:
            yield message


class PluginMemory(MemoryScaffold):
    """A plug-in's memory, with the settings that any has. Its own go to its constructor."""

    model_config = Record.model_config | {"extra": "allow"}
    memory: ClassVar[type[Memory]]
    recent: bool = True
    lookups: PositiveInt = DEFAULT_LOOKUPS

    def open(self, session: MemorySession) -> Memory:
        # A list that one attempt adds to must not reach the next.
        return self.memory(session, **deepcopy(self.model_extra or {}))

    def run(self, session: Session) -> None:
        delivery = "memory and recent messages" if self.recent else "memory"
        self.work_from_memory(session, delivery, recent=self.recent, lookups=self.lookups)


def as_factory(offered: ScaffoldFactory | type[Memory]) -> ScaffoldFactory:
    """What `--scaffold` opens, for a plug-in's scaffold or its memory."""
    if isinstance(offered, type) and issubclass(offered, Memory):
        return _factory(offered)
    return cast(ScaffoldFactory, offered)


@cache
def _factory(kind: type[Memory]) -> ScaffoldFactory:
    _check(kind)

    class Scaffold(PluginMemory):
        memory = kind
        needs_language_model = getattr(kind, "needs_language_model", False)

    def factory(**settings: Any) -> Scaffold:
        return Scaffold(**settings)

    _, *own = inspect.signature(kind).parameters.values()
    common = inspect.signature(PluginMemory).parameters
    parameters = [*(common[name] for name in PluginMemory.model_fields), *own]
    signature = inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))
    factory.__signature__, factory.__doc__ = signature, kind.__doc__  # type: ignore[attr-defined]
    return factory


def _check(kind: type[Memory]) -> None:
    name, parameters = kind.__name__, [*inspect.signature(kind).parameters]
    if lacking := sorted(kind.__abstractmethods__):
        raise InputError(f"The memory {name} needs a method {' and a method '.join(lacking)}.")
    if not parameters:
        raise InputError(f"The constructor of {name} must take the session as its first argument.")
    if taken := [setting for setting in parameters[1:] if setting in PluginMemory.model_fields]:
        raise InputError(f"Every memory has a setting {taken[0]!r}. Rename that of {name}.")
    for method in ("observe", "recall", "close"):
        if any(defers(getattr(kind, method)) for defers in _DEFERRING):
            raise InputError(
                f"{name}.{method} must be a plain method, with no async or yield. It may call asyncio.run."
            )
