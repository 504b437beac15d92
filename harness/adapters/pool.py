"""The episodes that `serve` has on offer, by number: which are open, and the verdict when one ends."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rulekeep.adapters.record import blocks_of, joined_run, judged, prepared
from rulekeep.agents.history import pages
from rulekeep.agents.rollout import Ending
from rulekeep.environment import Environment
from rulekeep.runs.preparation import container_label, prepare_images
from rulekeep.runs.resume import refuse_other_contents
from rulekeep.runs.selection import Selection
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.protocol import ToolResult, ToolSpec
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS
from rulekeep.store.manifest import in_order
from rulekeep.store.result import Result
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.messages import Message, transcript

WAY = "mcp"
PAGE_BYTES = 9000
"""As JSON text, which some hosts show the model. They cut long tool results, some at about 10,000 bytes."""
CALLS_PER_TURN = 10
"""We cannot see a client's turns, so its calls are bounded, by this many for each turn allowed."""
_TOOLS: dict[str | None, tuple[ToolSpec, ...]] = {"files": FILE_TOOLS, "shell": SHELL_TOOLS}


@dataclass
class OpenAttempt:
    """An episode that a client has begun."""

    environment: Environment
    began: float = field(default_factory=time.monotonic)
    heard: float = field(default_factory=time.monotonic)
    pages: list[str] = field(init=False)
    """All that the client has been told. Its own turns are not among them."""
    unread: range = range(0)
    """In a live episode, the pages that lead to the present request, until the client has read the last."""

    def __post_init__(self) -> None:
        self.pages = _pages(self.environment.episode.problem.messages)

    def call(self, name: str, arguments: str) -> ToolResult:
        if self.environment.turns >= CALLS_PER_TURN * self.environment.max_turns:
            self.environment.stop("turn_limit")
        return self.environment.call(name, arguments)

    @property
    def prompt(self) -> str:
        return transcript(self.environment.conversation().messages)

    def go_on(self) -> bool:
        """End the request. Returns whether another follows."""
        if following := self.environment.end_request().go_on():
            start = len(self.pages) + 1
            self.pages += _pages(following)
            self.unread = range(start, len(self.pages) + 1)
        return bool(following)


def _pages(messages: Sequence[Message]) -> list[str]:
    return list(pages(transcript(messages), PAGE_BYTES, lambda text: len(json.dumps(text))))


class EpisodePool:
    """It serves many threads. Numbers count from 1, in the order in which a run would take the episodes."""

    def __init__(
        self, selection: Selection, writer: RunWriter, agent: str, announce: Callable[[int, Result], None]
    ) -> None:
        self._selection, self._writer, self._announce = selection, writer, announce
        suite, blocks = selection.suite, blocks_of(selection, agent, WAY)
        self._container = suite.container if suite.sandbox == "docker" else None
        self._label = container_label(writer.path)
        if not self._container and any(spec.form == "shell" for spec in selection.cells.values()):
            raise InputError("--tools shell runs an agent's commands, so it needs --sandbox docker.")
        images = prepare_images(
            [self._container] if self._container else [], selection.cells.values(), self._label
        )
        self.run = joined_run(writer, selection, blocks, images)
        refuse_other_contents(self.run, selection, blocks)
        done = self.run.done()
        self._attempts = dict(enumerate(in_order(blocks), 1))
        self.total = len(self._attempts)
        self.waiting = {number: attempt for number, attempt in self._attempts.items() if attempt not in done}
        """The episodes that have not ended."""
        self.errors = 0
        self._open: dict[int, OpenAttempt] = {}
        self._lock = threading.RLock()

    def tools(self, number: int) -> tuple[ToolSpec, ...]:
        """This begins nothing, so a host that only looks in uses up no episode."""
        return _TOOLS.get(self._selection.cells[self._attempts[number].cell].form, ())

    def begin(self, number: int) -> OpenAttempt | None:
        """The episode, which has now begun. None once it has ended."""
        with self._lock:
            if number in self.waiting and number not in self._open:
                [(_, episode)] = prepared([self.waiting[number]], self._selection, self.run, self._writer)
                sandbox, max_turns = self._container or "virtual", self._selection.suite.max_turns
                self._open[number] = OpenAttempt(
                    Environment(episode, sandbox, max_turns=max_turns, label=self._label)
                )
            if begun := self._open.get(number):
                begun.heard = time.monotonic()
            return begun

    def finish(self, number: int, answer: str) -> None:
        """The client is done with a request, and the episode ends if that was its last."""
        with self._lock:
            if begun := self._open.get(number):
                begun.environment.rollout.messages += [Message("assistant", answer)] * bool(answer)
                if not begun.go_on():
                    self._record(number, "finished", None)

    def _record(self, number: int, ending: Ending, note: str | None) -> None:
        with self._lock:
            begun = self._open.pop(number)
            ended = begun.environment.end(ending, note)
            result = judged(self.run.manifest, self.waiting[number], ended)
            seconds = round(time.monotonic() - begun.began, 3)
            self._writer.add(result.model_copy(update={"seconds": seconds}), ended.work)
            self.errors += result.status == "error"
            del self.waiting[number]
            self._announce(number, result)

    def finish_begun(self, ending: Ending, note: str, silent_for: float = 0) -> None:
        with self._lock:
            for number, begun in list(self._open.items()):
                if time.monotonic() - begun.heard >= silent_for:
                    self._record(number, ending, note)
