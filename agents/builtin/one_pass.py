"""Lets a program work under `summary` and `notes`: it writes a state as it reads, and answers from that.

Like a language model, it has only the messages to tell it which of the two it is being asked to do.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.agents.scaffolds.written import NOTES, NOTHING, SUMMARISE, SUMMARY, TAKE_NOTES
from rulekeep.tasks.live_wording import without_own_work
from rulekeep.tasks.messages import Message, ToolCall, parse_transcript

_TITLE = "state"
_TITLE_TOKENS = 8


class Reader(Protocol):
    """What a kind of episode supplies. A state is text, empty at first. One that is too long is cut."""

    def remember(self, prefix: Message, state: str, part: Sequence[Message]) -> str:
        """The state after the next part of the history. Every message is in one part, in order.

        A job that no part could hold is divided between exchanges, and such an exchange anywhere.
        """

    def answer(self, state: str, request: Request) -> Message:
        """The next turn. `request.messages` are the prefix, the final request and the program's own turns."""


@runtime_checkable
class Shortens(Protocol):
    """A reader that would rather choose what to forget than have its state cut."""

    def shorten(self, prefix: Message, state: str, tokens: int) -> str: ...


def _pattern(template: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.*?)", re.escape(template)), re.DOTALL)


_SUMMARISE, _TAKE_NOTES, _SUMMARY, _NOTES = map(_pattern, (SUMMARISE, TAKE_NOTES, SUMMARY, NOTES))


def from_memory(reader: Reader, request: Request) -> Reply | None:
    """None if the request comes from neither scaffold, or holds the whole history."""
    if len(request.messages) < 2:
        return None
    prefix, first, *rest = request.messages

    def remember(asked: re.Match[str]) -> str:
        part = without_own_work([prefix, *parse_transcript(asked["part"])], answering=False)[1:]
        state = reader.remember(prefix, _state(asked), part)
        if not isinstance(reader, Shortens):
            return state
        return reader.shorten(prefix, state, 2 * int(asked["words"]) - _TITLE_TOKENS)

    if asked := _SUMMARISE.fullmatch(first.content):
        message = Message("assistant", remember(asked) or NOTHING)
    elif asked := _TAKE_NOTES.fullmatch(first.content):
        message = Message("assistant", "Noted.") if rest else _write_note(remember(asked))
    elif kept := _SUMMARY.fullmatch(first.content) or _NOTES.fullmatch(first.content):
        # The state covers the recent messages too, and to read them again would count them twice.
        start = max(place for place, message in enumerate(rest) if message.role == "user")
        message = reader.answer(_state(kept), replace(request, messages=[prefix, *rest[start:]], past=1))
    else:
        return None
    return as_reply(message, request)


def as_reply(message: Message, request: Request) -> Reply:
    return Reply(message, Usage(input=request.tokens), "tools" if message.tool_calls else "end")


def _state(found: re.Match[str]) -> str:
    text = found["memory"].removeprefix(f"{_TITLE}: " if found.re in (_TAKE_NOTES, _NOTES) else "")
    return "" if text == NOTHING else text


def _write_note(state: str) -> Message:
    arguments = json.dumps({"title": _TITLE, "text": state}, ensure_ascii=False)
    return Message("assistant", tool_calls=(ToolCall("note", "write_note", arguments),))
