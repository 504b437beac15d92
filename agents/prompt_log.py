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
        self._known: list[Message] = []
        """The last prompt, once the request has been put. Most begin with the one before."""
        self.before = set(before)
        """In prompts that came before the request, such as those that build a memory."""
        self.first: set[Text] = set()
        """In the first prompt that held the request."""
        self.later: set[Text] = set()
        """In the prompts after that, but for the model's own replies."""

    def add(self, request: Request, reply: Reply) -> None:
        sent = list(request.messages)
        if request.builds_memory:
            self.before |= texts(sent)
        elif self.first:
            new = sent[len(self._known) :] if sent[: len(self._known)] == self._known else sent
            self.later |= texts(new) - self.first - self._replies
            self._known = sent
        elif any(self._request in message.content for message in reversed(sent)):
            self.first, self._known = texts(sent), sent
        else:
            self.before |= texts(sent)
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
