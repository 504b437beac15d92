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
    """Each distinct message of the answered prompts of one request, by when it was sent."""

    def __init__(self, request: Message, before: Iterable[Text] = ()) -> None:
        self._request = request.content.strip()
        self._replies: set[Text] = set()
        self.before = set(before)
        """In prompts that came before the request, such as those that build a memory."""
        self.first: set[Text] = set()
        """In the first prompt that held the request."""
        self.later: set[Text] = set()
        """In the prompts after that, but for the model's own replies."""

    def add(self, request: Request, reply: Reply) -> None:
        sent = texts(request.messages)
        if request.builds_memory:
            self.before |= sent
        elif self.first:
            self.later |= sent - self.first - self._replies
        elif any(self._request in message.content for message in reversed(request.messages)):
            self.first = sent
        else:
            self.before |= sent
        self._replies |= texts([reply.message])


class LoggedModel:
    """A model that keeps a log for each request of an attempt."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.requests: list[PromptLog] = []

    def begin(self, request: Message) -> None:
        """What was read for a memory still counts. What an earlier request had in view does not."""
        self.requests.append(PromptLog(request, self.requests[-1].before if self.requests else ()))

    def reply(self, request: Request) -> Reply:
        reply = self._model.reply(request)
        self.requests[-1].add(request, reply)
        return reply
