"""A model's replies on their way through another program's loop, and back."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from rulekeep.agents.models.wire import arguments_object
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, render_tools


class Replies:
    """Keeps the hidden reasoning, for which the other loop has no place."""

    def __init__(self, history: Iterable[Message] = ()) -> None:
        self._ids = {call.id for message in history for call in message.tool_calls}
        self._after: dict[int, list[Message]] = defaultdict(list)
        """The hash of a prompt -> the replies to it."""
        self._prompt = 0

    def restore(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> list[Message]:
        """The next prompt, with the reasoning put back wherever all that came before it is unchanged.

        Providers sign reasoning together with its prompt, and refuse it after any other.
        """
        restored, self._prompt = [], hash(render_tools(tools))
        for message in messages:
            if message.role == "assistant":
                ours = (
                    one for one in self._after.get(self._prompt, ()) if identity(one) == identity(message)
                )
                message = message._replace(reasoning=next(ours, message).reasoning)
            restored.append(message)
            self._prompt = hash((self._prompt, message[:-1], message.reasoning is None))
        return restored

    def add(self, reply: Message) -> Message:
        """The reply to that prompt, as the other loop is to get it.

        Some hosts number the calls of each reply from zero, and agents take that for a repeat.
        """
        calls = []
        for call in reply.tool_calls:
            calls.append(call._replace(id=f"{call.id}_{len(self._ids)}") if call.id in self._ids else call)
            self._ids.add(calls[-1].id)
        reply = reply._replace(tool_calls=tuple(calls))
        if reply.reasoning:
            self._after[self._prompt].append(reply)
        return reply


def identity(message: Message) -> Hashable:
    """What is left of a reply once a client has parsed it and written it out again."""
    calls = [(call.id, call.name, arguments_object(call.arguments)) for call in message.tool_calls]
    return message.content.strip(), json.dumps(calls, sort_keys=True)
