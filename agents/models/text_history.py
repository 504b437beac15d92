"""`--history text`: the recorded past as one transcript, for hosts that refuse thousands of tool turns."""

from collections.abc import Sequence
from dataclasses import replace

from rulekeep.agents.model import Model, Reply, Request
from rulekeep.agents.models.memo import HistoryMemo
from rulekeep.tasks.messages import Message, parse_transcript, transcript

_OPENING = "Here is the transcript of our work so far.\n<transcript>\n"
_CLOSING = "</transcript>\nThat is the past. From here on, call tools in the usual way, not with Call lines."


class TextHistory:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._folded = HistoryMemo(_fold)

    def reply(self, request: Request) -> Reply:
        past = self._folded(request.messages[: request.past])
        messages = (*past, *request.messages[request.past :])
        return self._model.reply(replace(request, messages=messages, past=len(past), cached=0))


def _fold(past: Sequence[Message]) -> Sequence[Message]:
    if all(message.role in ("system", "user") for message in past):
        return past  # Passages are text already.
    start = int(past[0].role == "system")
    return (*past[:start], Message("user", _OPENING + transcript(past[start:]) + _CLOSING))


class ReadsTextHistory:
    """The other end: lets a program that expects messages read the transcript."""

    def __init__(self, program: Model) -> None:
        self._program = program
        self._unfolded = HistoryMemo(_unfold)

    def reply(self, request: Request) -> Reply:
        head, rest = request.messages[:2], request.messages[2:]
        messages = self._unfolded(head)
        past = request.past + len(messages) - len(head) if request.past else 0
        return self._program.reply(replace(request, messages=(*messages, *rest), past=past))


def _unfold(head: Sequence[Message]) -> list[Message]:
    messages = []
    for message in head:
        if message.role == "user" and message.content.startswith(_OPENING):
            text, _, joined_request = message.content.rpartition(_CLOSING)
            messages += parse_transcript(text)
            if joined_request:
                messages.append(Message("user", joined_request.removeprefix("\n\n")))
        else:
            messages.append(message)
    return messages
