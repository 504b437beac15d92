"""mem0 as a memory, on a Qdrant and an SQLite that live in RAM for one attempt."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory

from langsmith import tracing_context
from pydantic import PositiveInt

from rulekeep.agents.history import Packer
from rulekeep.agents.memory import Memory, MemorySession
from rulekeep.agents.scaffolds.langchain_parts import ChatModel, Embedder
from rulekeep.agents.scaffolds.libraries import Mem0
from rulekeep.agents.scaffolds.lookup import page_of
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.messages import Message

# mem0 reads both as it is imported, and would otherwise make ~/.mem0 and report to its makers.
_HOME = TemporaryDirectory(prefix="rulekeep-")
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=_HOME.name)

import mem0  # noqa: E402
from mem0.memory.telemetry import MEM0_TELEMETRY  # noqa: E402

if MEM0_TELEMETRY:
    raise InputError("mem0 was imported earlier, with its telemetry on. Set MEM0_TELEMETRY=False.")
# It warns of each optional part that is absent, across the progress display.
logging.getLogger("mem0").addHandler(logging.NullHandler())

RECALLED = (
    "What your memory holds on this request, best match first:\n<memories>\n{facts}</memories>\n"
    "You can look for more with search_memory."
)
INSTRUCTIONS = (
    "The messages are a transcript of an assistant at work. Keep what it will need for later requests, "
    "with names exact. These are its instructions:\n{prefix}"
)
DATE = "2026-01-01"
"""Stands for today's date in mem0's prompts, or a resume after midnight would pay for them all again."""

_TODAY = re.compile(r"(?<=\n## Observation Date\n)[\d-]+\n\n## Current Date\n[\d-]+")
_SCOPE = {"user_id": "user"}
_EVERY = 1_000_000


class Mem0Memory(Memory):
    def __init__(self, session: MemorySession, settings: Mem0) -> None:
        super().__init__(session)
        self._settings, self._unread = settings, Packer(settings.part, session.count, self._add)
        embedder = Embedder(session, settings.embedder)
        store = {"path": ":memory:", "embedding_model_dims": embedder.dimensions}
        told = INSTRUCTIONS.format(prefix=session.prefix.content)
        self._mem0 = mem0.Memory.from_config(
            {
                "llm": {"provider": "langchain", "config": {"model": ChatModel(complete=self._complete)}},
                "embedder": {"provider": "langchain", "config": {"model": embedder}},
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": ":memory:",
                "custom_instructions": told if settings.instructions is None else settings.instructions,
            }
        )

    def __str__(self) -> str:
        facts = self._mem0.get_all(filters=_SCOPE, top_k=_EVERY)["results"]
        in_order = sorted(facts, key=lambda fact: fact["created_at"])
        return "\n".join(f"- {fact['memory']}" for fact in in_order) or "Nothing."

    def observe(self, job: Sequence[Message]) -> None:
        self._unread.add(job)

    def recall(self, request: Message) -> str:
        self._unread.flush()
        return RECALLED.format(facts="".join(self._search(request.content)))

    def tools(self) -> Sequence[Callable[..., str]]:
        return [self.search_memory]

    def close(self) -> None:
        self._mem0.vector_store.client.close()
        self._mem0.close()

    def search_memory(self, query: str, page: PositiveInt = 1) -> str:
        """Search your memory of the earlier conversation by meaning, best match first."""
        return page_of(self.session, self._search(query), page)

    def _add(self, part: str) -> None:
        """As a transcript, since mem0 drops tool calls and their results, which are the evidence."""
        with tracing_context(enabled=False):
            self._mem0.add(part, **_SCOPE)

    def _search(self, query: str) -> list[str]:
        if not query.strip():  # mem0 would raise, and the agent's slip would become an error.
            return []
        found = self._mem0.search(query, filters=_SCOPE, top_k=self._settings.top_k)["results"]
        return [f"- {fact['memory']}\n" for fact in found]

    def _complete(self, messages: list[Message]) -> str:
        dates = f"{DATE}\n\n## Current Date\n{DATE}"
        dated = [message._replace(content=_TODAY.sub(dates, message.content)) for message in messages]
        return self.session.complete(dated, json=True, more_output=self._settings.part)


open_memory = Mem0Memory
