"""The settings of the memories that a library keeps. Each library is imported only when it is chosen."""

from importlib import import_module
from types import ModuleType
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, PositiveInt

from rulekeep.agents.memory import Memory, MemorySession
from rulekeep.agents.model import Usage
from rulekeep.agents.scaffolds.with_memory import DEFAULT_LOOKUPS, MemoryScaffold
from rulekeep.agents.session import Session
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.text.embedder import DEFAULT_EMBEDDER, check_embedder

_MEM0_PROMPT = 9000
"""Its instructions, with the earlier messages and the facts that it adds to each part."""


def import_extra(extra: str, module: str) -> ModuleType:
    """One of the modules beside this one, which needs an optional library."""
    try:
        return import_module(f"{__package__}.{module}")
    except ImportError as error:
        raise InputError(f"The scaffold {extra!r} needs its extra: pip install '.[{extra}]'") from error


class LibraryMemory(MemoryScaffold):
    needs_language_model: ClassVar[bool] = True
    extra: ClassVar[str]
    embedder: str = DEFAULT_EMBEDDER

    def library(self) -> ModuleType:
        return import_extra(self.extra, f"{self.extra}_memory")

    def prepare(self) -> None:
        check_embedder(self.embedder)

    def open(self, session: MemorySession) -> Memory:
        memory: Memory = self.library().open_memory(session, self)
        return memory


class Mem0(LibraryMemory):
    """mem0 extracts facts from the history, and recalls those nearest to the request."""

    extra: ClassVar[str] = "mem0"
    part: Annotated[int, BeforeValidator(parse_count), Field(ge=100)] = 2000
    """How many tokens of history mem0 is handed at a time."""
    top_k: PositiveInt = 20
    """How many facts a search returns."""
    instructions: str | None = None
    """mem0's `custom_instructions`. By default it is told the episode's system message."""
    recent: bool = True
    lookups: PositiveInt = DEFAULT_LOOKUPS

    def building(self, tokens: int) -> tuple[float, Usage]:
        # Jobs are kept whole, which leaves about a sixth of each part empty.
        return 1.2 * tokens / self.part, Usage(_MEM0_PROMPT + self.part * 5 // 6, self.part // 5)

    def run(self, session: Session) -> None:
        delivery = "mem0 and recent messages" if self.recent else "mem0"
        self.work_from_memory(session, delivery, recent=self.recent, lookups=self.lookups)


class LangGraph(LibraryMemory):
    """LangChain's summarising in a LangGraph graph, and its store, which the model can search."""

    extra: ClassVar[str] = "langgraph"
    top_k: PositiveInt = 20
    """How many excerpts a search returns."""
    lookups: PositiveInt = DEFAULT_LOOKUPS

    def run(self, session: Session) -> None:
        delivery = "summary, search tool and recent messages"
        self.work_from_memory(session, delivery, recent=True, lookups=self.lookups)
