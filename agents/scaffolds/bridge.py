"""Lets another library's loop drive a session, so that it has our limits, usage and statuses."""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager

from rulekeep.agents.replies import Replies
from rulekeep.agents.session import Session
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall, render, transcript


class Bridge:
    """The library's model calls `ask`, and its tools call `call`. What is sent is the library's choice."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._replies = Replies(session.problem.history)
        self._counted = session.problem.text, session.problem.tokens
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
        session, record = self._session, self._session.rollout.messages
        # The library may have trimmed the history or rewritten the request, so our own turns mark its end.
        ours = {call.id for message in record for call in message.tool_calls}
        turns = (n for n, one in enumerate(messages) if one.tool_calls and one.tool_calls[0].id in ours)
        start = next(turns, len(messages))
        sent = self._replies.restore([*messages[:start], *self._reconciled(messages[start:])], tools)
        tokens = self._opening_tokens(sent[:start], tools) + session.count(transcript(sent[start:]))
        with self._watched():
            reply = session.ask(sent, tools, past=max(0, start - 1), tokens=tokens).message
        record[-1] = self._replies.add(reply)
        return record[-1]

    def call(self, call: ToolCall) -> Message:
        with self._watched():
            return self._session.call(call)

    def _opening_tokens(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> int:
        """The problem knows its own length, so a long history is tokenised only if it was changed."""
        if (text := render(messages, tools)) != self._counted[0]:
            self._counted = text, self._session.count(text)
        return self._counted[1]

    def _reconciled(self, turns: Sequence[Message]) -> list[Message]:
        """Put back the error flags, and the arguments as they were written, which the library has lost.

        What it wrote by itself since the last reply, such as its answer to an unknown tool, joins the record.
        """
        record = self._session.rollout.messages
        replies = {message.tool_calls[0].id: message for message in record if message.tool_calls}
        results = {message.tool_call_id: message for message in record if message.role == "tool"}

        def restore(turn: Message) -> Message:
            if turn.role == "tool":
                result = results.get(turn.tool_call_id)
                return turn._replace(is_error=result is None or result.is_error)
            reply = replies.get(turn.tool_calls[0].id, turn) if turn.tool_calls else turn
            return reply._replace(reasoning=None)

        restored = list(map(restore, turns))
        said = restored[_after_last_reply(restored) :]
        if said:
            record[_after_last_reply(record) :] = [results.get(one.tool_call_id, one) for one in said]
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
