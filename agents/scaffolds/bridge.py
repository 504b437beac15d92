"""Lets another library's loop drive a session, so that it has our limits, usage and statuses."""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager

from rulekeep.agents.session import Session
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall, transcript


class Bridge:
    """The library's model calls `ask`, and its tools call `call`. What is sent is the library's choice."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ids = {call.id for message in session.problem.history for call in message.tool_calls}
        self._raised: Exception | None = None

    def drive(self, loop: Coroutine[object, object, object], gives_up: type[Exception]) -> None:
        """Run the library's loop. It raises `gives_up` at a reply that it cannot use, which is scored."""
        try:
            asyncio.run(loop)
        except Exception as error:
            if self._raised is None:
                if not isinstance(error, gives_up):
                    raise
                self._session.rollout.error = str(error)
        # Libraries wrap or swallow exceptions, and ours decide the status.
        if self._raised is not None:
            raise self._raised

    def ask(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Message:
        session = self._session
        past = max(i for i, message in enumerate(messages) if message == session.problem.request)
        turns = self._reconciled(messages[past + 1 :])
        tokens = session.problem.tokens + session.count(transcript(turns))
        with self._watched():
            reply = session.ask([*messages[: past + 1], *turns], tools, past=past, tokens=tokens).message
        session.rollout.messages[-1] = reply._replace(tool_calls=tuple(map(self._unique, reply.tool_calls)))
        return session.rollout.messages[-1]

    def call(self, call: ToolCall) -> Message:
        with self._watched():
            return self._session.call(call)

    def _unique(self, call: ToolCall) -> ToolCall:
        """Some hosts number the calls of each reply from zero, and libraries take that for a repeat."""
        if call.id in self._ids:
            call = call._replace(id=f"{call.id}_{len(self._ids)}")
        self._ids.add(call.id)
        return call

    def _reconciled(self, turns: Sequence[Message]) -> list[Message]:
        """Put back the reasoning and error flags that the library had no place for.

        What it wrote by itself since the last reply, such as its answer to an unknown tool, joins the record.
        """
        record = self._session.rollout.messages
        replies = {message.tool_calls[0].id: message for message in record if message.tool_calls}
        results = {message.tool_call_id: message for message in record if message.role == "tool"}

        def restore(turn: Message) -> Message:
            if turn.role == "tool":
                return results.get(turn.tool_call_id) or turn._replace(is_error=True)
            return replies.get(turn.tool_calls[0].id, turn) if turn.tool_calls else turn

        restored = list(map(restore, turns))
        record[_after_last_reply(record) :] = restored[_after_last_reply(restored) :]
        return restored

    @contextmanager
    def _watched(self) -> Iterator[None]:
        if self._raised is not None:
            raise self._raised
        try:
            yield
        except Exception as error:
            self._raised = error
            raise


def _after_last_reply(messages: Sequence[Message]) -> int:
    return max((i + 1 for i, message in enumerate(messages) if message.role == "assistant"), default=0)
