"""Takes down what a model was really sent, whichever scaffold made the prompts."""

from collections.abc import Iterable
from typing import TypeAlias

from rulekeep.agents.model import Model, Reply, Request
from rulekeep.tasks.messages import Message, ToolCall

Text: TypeAlias = tuple[str, tuple[ToolCall, ...]]
"""What a message says, and its calls."""


def texts(messages: Iterable[Message]) -> set[Text]:
    return {(message.content, tuple(message.tool_calls)) for message in messages}


class PromptLog:
    """A model that keeps each distinct message of its answered prompts, by when it was sent."""

    def __init__(self, model: Model, request: Message) -> None:
        self._model, self._request = model, request.content.strip()
        self._replies: set[Text] = set()
        self.before: set[Text] = set()
        """In prompts that came before the request, such as those that build a memory."""
        self.first: set[Text] = set()
        """In the first prompt that held the request."""
        self.later: set[Text] = set()
        """In the prompts after that, but for the model's own replies."""

    def reply(self, request: Request) -> Reply:
        reply = self._model.reply(request)
        sent = texts(request.messages)
        if self.first:
            self.later |= sent - self.first - self._replies
        elif any(self._request in message.content for message in reversed(request.messages)):
            self.first = sent
        else:
            self.before |= sent
        self._replies |= texts([reply.message])
        return reply
