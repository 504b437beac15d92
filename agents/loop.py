"""The agent loop. Scaffolds differ only in what they hand it."""

from collections.abc import Sequence

from rulekeep.agents.context import Context
from rulekeep.agents.session import Session
from rulekeep.tasks.messages import Message


def work(
    session: Session, *, memory: str = "", history: Sequence[Message] | None = None, budget: int | None = None
) -> None:
    """Put the final request to the model, and run its tool calls until it makes none.

    The model sees the prefix, `memory`, `history` (by default the problem's), the request and its own
    turns. No prompt exceeds `budget` tokens: `memory` stays, and the rest leaves oldest first.
    """
    context = Context(session, memory, history, budget)
    while True:
        reply = session.ask(context.messages, past=context.past, tokens=context.tokens).message
        if not reply.tool_calls:
            return
        context.add([reply, *map(session.call, reply.tool_calls)])
