"""How a live episode tells its requests from its record, and how a program leaves its own work unread."""

import re
from collections.abc import Sequence

from rulekeep.tasks.feedback import is_feedback
from rulekeep.tasks.messages import Message

_CONVENTIONS = """\
Each message that opens with "Request" and a number is yours to do, and all the rest is the record. There \
are several requests, with more of the record between them, and each goes by the record up to that moment. \
Your own work on a request may be wrong, so it is no part of the record, and shows nothing. You may be given \
feedback on it, which is always true."""
_PUT_RIGHT = " After each request the workspace is put right, whatever you did, and {}."
_NUMBERED = re.compile(r"^Request \d+\.\s", re.MULTILINE)


def with_requests(prefix: Message, afterwards: str | None) -> Message:
    """`afterwards` says what becomes of the files of a request, if there is a workspace."""
    body = prefix.content.replace("At the end you", "From time to time you")
    ending = _PUT_RIGHT.format(afterwards) if afterwards else ""
    return prefix._replace(content=f"{body}\n\n{_CONVENTIONS}{ending}")


def numbered(request: Message, number: int, tools: bool) -> Message:
    """`number` counts from 0. Without tools a request is a passage, which has to open a line."""
    return request._replace(content=f"Request {number + 1}." + (" " if tools else "\n") + request.content)


def without_own_work(messages: Sequence[Message], answering: bool = True) -> Sequence[Message]:
    """Without the requests that have ended, the turns spent on them, or any feedback.

    If `answering`, the last request has not ended.
    """
    if not messages or _CONVENTIONS not in messages[0].content:
        return messages
    asked = [at for at, said in enumerate(messages) if said.role == "user" and _NUMBERED.search(said.content)]
    ended = set(asked[:-1] if answering else asked)
    kept, own = [], False
    for at, message in enumerate(messages):
        if message.role != "user":
            kept += [] if own else [message]
            continue
        own, text = at in ended, message.content
        # Some clients join the messages of one role, with a blank line between them.
        if own:
            text = _NUMBERED.split(text, maxsplit=1)[0].rstrip()
        if is_feedback(message):
            text = text.partition("\n\n")[2]
        kept += [message._replace(content=text)] if text else []
    return kept
