"""Our model and our embedder as LangChain's, which is how both mem0 and LangGraph take them."""

from collections.abc import Callable
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.exceptions import ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from rulekeep.agents.memory import MemorySession
from rulekeep.tasks.messages import Message, Role

_ROLES: dict[str, Role] = {"system": "system", "human": "user", "ai": "assistant"}


class ChatModel(BaseChatModel):
    complete: Callable[[list[Message]], str]
    cache: bool = False
    """A cache that the user's program has set for all of LangChain would join attempts."""

    @property
    def _llm_type(self) -> str:
        return "rulekeep"

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **_: Any
    ) -> ChatResult:
        prompt = [Message(_ROLES[message.type], str(message.text)) for message in messages]
        try:
            text = self.complete(prompt)
        except Exception as error:
            # Ours has been retried already, and this is the kind that LangChain does not try again.
            raise ModelError(str(error)) from error
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text))])


class Embedder(Embeddings):
    def __init__(self, session: MemorySession, name: str) -> None:
        self._session, self._name = session, name
        self.dimensions = len(self.embed_query(""))

    def embed_query(self, text: str) -> list[float]:
        vector: list[float] = self._session.embed(text, self._name).tolist()
        return vector

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [*map(self.embed_query, texts)]
