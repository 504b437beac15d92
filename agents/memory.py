"""What a memory is, and what it may use."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rulekeep.agents.context import spare
from rulekeep.agents.loop import work
from rulekeep.agents.model import Overflow
from rulekeep.agents.rollout import Rollout
from rulekeep.agents.session import Session
from rulekeep.agents.tool import ToolError
from rulekeep.sandbox.errors import SandboxError, explain
from rulekeep.tasks.messages import Message, render
from rulekeep.tasks.text.embedder import DEFAULT_EMBEDDER, vector

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Memory(ABC):
    """Takes in a history job by job, and says what the agent is to know at a request.

    Each attempt has its own. The model's replies to it are saved, so for a further query of the history it
    is built again for nothing, provided that it sends the same prompts. If it defines `__str__`, `show`
    prints that as what it held.
    """

    def __init__(self, session: "MemorySession") -> None:
        """A subclass may take settings as further keyword arguments."""
        self.session = session

    @abstractmethod
    def observe(self, job: Sequence[Message]) -> None:
        """Take in the next job: a user's message, and all that followed it. Each comes once, in order."""

    @abstractmethod
    def recall(self, request: Message) -> str:
        """The text to put before the agent, which may be empty. All earlier jobs have been observed."""

    def tools(self) -> Sequence[Callable[..., str]]:
        """Functions that the agent may call while it works on a request."""
        return ()

    def close(self) -> None:  # noqa: B027 (most have nothing to free)
        """The attempt is over, whichever way it ended."""


class MemorySession:
    """A memory's way to the arm's model and to an embedder. It shows neither request nor workspace."""

    def __init__(self, session: Session, budget: int) -> None:
        self.prefix = session.problem.prefix
        """The system message, which says what the agent is there to do."""
        self.budget = budget
        """The most tokens in any one prompt."""
        self.spare = spare(session, budget)
        """What the budget leaves after the prefix and the tools."""
        self.count = session.count
        self._session = session
        self._building = False
        self._fault: Exception | None = None
        self._in_turn = threading.RLock()
        """An attempt meters and saves one call at a time, and a library may call from several threads."""

    def ask(self, prompt: str, more_output: int = 0) -> str:
        """The model's reply to a prompt that follows the prefix. `more_output` raises the output limit."""
        return self.converse(prompt, more_output=more_output).answer

    def converse(
        self, prompt: str, tools: Sequence[Callable[..., str]] = (), max_turns: int = 1, more_output: int = 0
    ) -> Rollout:
        """The same with tools, for as many replies as the model calls them."""
        with self._ours(), self._session.aside(prompt, max_turns, more_output, self._building) as side:
            side.offer(*tools)
            work(side, budget=self.budget)
        return side.rollout

    def complete(self, messages: Sequence[Message], json: bool = False, more_output: int = 0) -> str:
        """The reply to a library's own prompt, which is sent as it is: with no prefix, and at any length."""
        tokens, past = self.count(render(messages)), int(messages[0].role == "system")
        with self._ours(), self._session.aside("", 1, more_output, self._building) as side:
            side.ask(messages, past=past, tokens=tokens, json_schema={} if json else None)
        return side.rollout.answer

    def embed(self, text: str, embedder: str = DEFAULT_EMBEDDER) -> "NDArray[np.float32]":
        """A vector of length 1, from a local encoder. It reads only the first few hundred tokens."""
        with self._ours():
            return vector(embedder, text)

    @contextmanager
    def running(self, step: str, building: bool = False) -> Iterator[None]:
        """Around a memory's own code: its crash is an error, and it can hide no fault of ours."""
        self._building = building
        try:
            yield
        except (ToolError, Overflow, SandboxError):
            if self._fault is None:
                raise
        except (Exception, SystemExit) as error:
            if self._fault is None:
                raise SandboxError(f"The memory crashed in {step}. {explain(error)}") from error
        finally:
            self._building = False
        # Libraries wrap or swallow exceptions, and a memory with a gap in it must never be scored.
        if self._fault is not None:
            raise self._fault

    @contextmanager
    def _ours(self) -> Iterator[None]:
        with self._in_turn:
            if self._fault is not None:
                raise self._fault
            try:
                yield
            except Exception as error:
                self._fault = error
                raise
