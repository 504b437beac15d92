"""LangGraph as a memory: a graph that puts each job in its store, and runs LangChain's summarising."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from langchain.agents.middleware import AgentState, SummarizationMiddleware
from langchain.agents.middleware.summarization import DEFAULT_SUMMARY_PROMPT
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, get_buffer_string
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langsmith import tracing_context
from pydantic import PositiveInt

from rulekeep.agents.history import clipped, exchanges, pages
from rulekeep.agents.memory import Memory, MemorySession
from rulekeep.agents.scaffolds.langchain_parts import ChatModel, Embedder
from rulekeep.agents.scaffolds.libraries import LangGraph
from rulekeep.agents.scaffolds.lookup import excerpts, page_of
from rulekeep.agents.scaffolds.written import MEMORY_SHARE
from rulekeep.tasks.messages import Message, ToolCall, transcript

HINT = "You can look up the earlier conversation with search_store."

# Shares of one prompt. A summary and what is kept stay under the trigger, and the trigger and a step fit.
_TRIGGER = 5 / 8
_STEP = 1 / 4
_KEEP = 1 / 8
_JOBS = ("jobs",)


class LangGraphMemory(Memory):
    def __init__(self, session: MemorySession, settings: LangGraph) -> None:
        super().__init__(session)
        room = min(session.spare, session.budget - session.count(DEFAULT_SUMMARY_PROMPT))
        self._capacity, self._step = int(room * MEMORY_SHARE), int(room * _STEP)
        self._count = lru_cache(4096)(session.count)
        self._top_k, self._jobs = settings.top_k, 0
        self._messages: list[BaseMessage] = []
        embedder = Embedder(session, settings.embedder)
        self._store = InMemoryStore(
            index={"dims": embedder.dimensions, "embed": embedder, "fields": ["pieces[*]"]}
        )
        summarising: SummarizationMiddleware[Any, Any] = SummarizationMiddleware(
            ChatModel(complete=self._complete),
            trigger=("tokens", int(room * _TRIGGER)),
            keep=("tokens", int(room * _KEEP)),
            token_counter=self._size,
            # By default it reads only the last 4,000 tokens, and so would lose its own earlier summary.
            trim_tokens_to_summarize=None,
        )
        graph = StateGraph(AgentState).add_node("summarise", summarising.before_model)
        self._graph: Any = graph.add_edge(START, "summarise").compile(store=self._store)

    def __str__(self) -> str:
        return f"{self._summary}\n\nIn the store: {self._jobs} jobs, word for word.".lstrip()

    def observe(self, job: Sequence[Message]) -> None:
        self._jobs += 1
        for excerpt in excerpts(self.session, self._jobs, job):
            # The store raises if one item holds the same text twice.
            value = {"text": str(excerpt), "pieces": [*dict.fromkeys(excerpt.pieces(self.session))]}
            self._store.put(_JOBS, excerpt.heading, value)
        with tracing_context(enabled=False):
            for step in self._steps(job):
                self._messages = self._graph.invoke({"messages": [*self._messages, *step]})["messages"]

    def recall(self, request: Message) -> str:
        return f"{self._summary}\n\n{HINT}".lstrip()

    def tools(self) -> Sequence[Callable[..., str]]:
        return [self.search_store]

    def search_store(self, query: str, page: PositiveInt = 1) -> str:
        """Search the earlier conversation by meaning, best match first. A higher job number is later."""
        found = self._store.search(_JOBS, query=query, limit=self._top_k)
        return page_of(self.session, [item.value["text"] for item in found], page)

    @property
    def _summary(self) -> str:
        written = (m for m in self._messages if m.additional_kwargs.get("lc_source") == "summarization")
        return "".join(message.text for message in written)

    def _steps(self, job: Sequence[Message]) -> Iterator[list[BaseMessage]]:
        """A job in as few steps as fit. An exchange that is too long for one goes as pages of text."""
        step: list[BaseMessage] = []
        for exchange in exchanges(job):
            pieces = [[*map(_theirs, exchange)]]
            if self._size(pieces[0]) > self._step:
                texts = pages(transcript(exchange), self._step // 2, self.session.count)
                pieces = [[HumanMessage(text)] for text in texts]
            for piece in pieces:
                if step and self._size([*step, *piece]) > self._step:
                    yield step
                    step = []
                step += piece
        yield step

    def _size(self, messages: Iterable[Any]) -> int:
        """As they stand in the prompt that asks for a summary."""
        return sum(self._count(get_buffer_string([message], format="xml")) + 1 for message in messages)

    def _complete(self, messages: list[Message]) -> str:
        """The library's prompt sets no length, so a summary is cut as our own is."""
        written = self.session.complete(messages, more_output=self._capacity)
        return clipped(written, self._capacity, self.session.count)


def _theirs(message: Message) -> BaseMessage:
    if message.role == "tool":
        return ToolMessage(message.content, tool_call_id=message.tool_call_id or "")
    if message.role != "assistant":
        return HumanMessage(message.content)
    calls = [{"id": call.id, "name": call.name, "args": _arguments(call)} for call in message.tool_calls]
    return AIMessage(message.content, tool_calls=calls)


def _arguments(call: ToolCall) -> dict[str, Any]:
    """In a live episode the history holds the agent's own calls, which may be malformed."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments), dict):
            return arguments
    return {"arguments": call.arguments}


open_memory = LangGraphMemory
