"""A model behind any of the three wire protocols."""

import logging
import re
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial

from rulekeep.agents.model import ModelError, Overflow, Reply, Request, Usage
from rulekeep.agents.models.anthropic_messages import MessagesWire
from rulekeep.agents.models.calls import UNNAMED, ids_in, mended
from rulekeep.agents.models.connection import Connection
from rulekeep.agents.models.cuts import CutFinder
from rulekeep.agents.models.failures import BadCall, HostFailure, Rejected
from rulekeep.agents.models.markup import UNPARSED_FIX, call_markup
from rulekeep.agents.models.memo import HistoryMemo
from rulekeep.agents.models.openai_chat import ChatWire
from rulekeep.agents.models.openai_responses import ResponsesWire
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.supervisor import supervisor
from rulekeep.agents.models.windows import Window, stated_window
from rulekeep.agents.models.wire import Wire, not_to_replay
from rulekeep.tasks.messages import Message, ToolCall, transcript

WIRES: dict[str, type[Wire]] = {
    "messages": MessagesWire,
    "responses": ResponsesWire,
    "chat": ChatWire,
}

_CHARACTERS_PER_TOKEN = 4
_FITS_ANYWHERE = 512
_ABOUT_OUTPUT = re.compile(r"max_?\w*tokens|completion|output", re.IGNORECASE)

log = logging.getLogger(__name__)


class HostedModel:
    def __init__(self, settings: ModelSettings, connection: Connection) -> None:
        self._settings = settings
        self._connection = connection
        self._wire = WIRES[settings.preset.protocol](settings)
        self._cuts = CutFinder(settings)
        self._past_ids = HistoryMemo(ids_in)
        self._stated: list[Window | None] = []
        self._asking = threading.Lock()
        self._most_output: int | None = None
        self._warnings: set[str] = set()

    def reply(self, request: Request) -> Reply:
        paid = supervisor().untested
        if paid and self._cuts.confirms(request, paid.usage, partial(self._count, paid)):
            return paid
        try:
            reply = self._with_room(request)
        except BadCall as bad:
            reply = _as_written(bad.written, request)
        else:
            self._warn_of(request, reply)
            reply = _with_lost_call(reply, request)
        if reply.message.tool_calls:
            past, turns = request.messages[: request.past], request.messages[request.past :]
            reply = replace(reply, message=mended(reply.message, self._past_ids(past), ids_in(turns)))
        if reply.usage.input:
            self._check_read(request, reply)
            return reply
        # Without a count, a budget would never run out.
        output = reply.usage.output or len(transcript([reply.message])) // _CHARACTERS_PER_TOKEN
        return replace(reply, usage=Usage(request.tokens, output))

    def _with_room(self, request: Request) -> Reply:
        """A host may refuse the room to think, for its window or its own cap. A refusal costs nothing."""
        settings, stated = self._settings, self._window(request.tokens)
        most = settings.output_limit(request.max_output, request.tokens, stated.tokens if stated else None)
        least = min(most, settings.max_output or request.max_output + settings.thinking_budget)
        room = max(0, min(most, self._most_output or most) - least)
        capped = False
        for limit in dict.fromkeys(least + room * eighths // 8 for eighths in (8, 6, 3, 1, 0)):
            try:
                reply = self._send(replace(request, max_output=limit))
                break
            except (Overflow, Rejected) as error:
                if limit == least or not _blames_limit(str(error), limit):
                    raise
                capped = isinstance(error, Rejected)
        if capped:
            self._most_output = limit
        return reply

    def _send(self, request: Request) -> Reply:
        wire, connection = self._wire, self._connection
        body = wire.encode(request, stream=True)
        return connection.call(lambda: made(wire.decode(connection.post(wire.path, body, wire.assemble))))

    def _check_read(self, request: Request, reply: Reply) -> None:
        usage = reply.usage
        stated = self._window(max(request.tokens, usage.input))
        if stated and stated.cuts and usage.input + usage.output > stated.tokens:
            stated = self._window(stated.tokens, again=True)  # It may have been restarted with more.
        if stated and stated.cuts and reply.stop != "length" and usage.input + usage.output > stated.tokens:
            raise Overflow(
                f"{self._settings.label}: prompt and reply took {usage.input + usage.output:,} tokens, "
                f"and the host cut the prompt, of about {request.tokens:,}. "
                f"Its context holds {stated.tokens:,}. {stated.fix}, or use --fit.",
                usage,
            )
        self._cuts.check(request, usage, stated, partial(self._count, reply))

    def _count(self, tested: Reply, request: Request) -> int:
        wire, connection = self._wire, self._connection
        request = replace(request, max_output=wire.least_output + self._settings.thinking_budget)
        body = wire.encode(request, stream=True)

        def send() -> Usage:
            return connection.call(lambda: wire.decode(connection.post(wire.path, body, wire.assemble))).usage

        usage = supervisor().test(tested, request, send)
        if not usage.input:
            raise ModelError(f"{self._settings.label} may have cut the prompt, and did not count it again.")
        return usage.input

    def _window(self, tokens: int, again: bool = False) -> Window | None:
        """Asked for once, when a prompt is first long enough for it to matter."""
        with self._asking:
            if again or (not self._stated and tokens > _FITS_ANYWHERE):
                # A server that is not up yet is asked again.
                with suppress(ConnectionError):
                    self._stated = [stated_window(self._settings, self._connection.ask)]
            return self._stated[0] if self._stated else None

    def _warn_of(self, request: Request, reply: Reply) -> None:
        message = reply.message
        thought = message.reasoning or reply.usage.reasoning
        if request.tools and reply.stop == "end" and call_markup(message.content):
            self._warn_once(f"wrote a tool call that its server did not parse. {UNPARSED_FIX}")
        if self._settings.thinking and request.messages[-1].role == "user" and not thought:
            self._warn_once("was asked to think, and a reply shows no reasoning. Check that its host obeys.")
        if thought and reply.stop == "length":
            self._warn_once(
                "reached its output limit while thinking. Raise --max-output, or lower --thinking."
            )
        if not reply.usage.input:
            self._warn_once("reports no token counts. They are estimated, and a cut prompt would go unseen.")

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("%s %s", self._settings.label, warning)


def made(reply: Reply) -> Reply:
    """A model that chooses to say nothing still spends a token on it. With none, it never ran."""
    message = reply.message
    said = message.content.strip() or message.tool_calls or message.reasoning or reply.usage.output
    if not said and reply.stop != "refusal":
        raise HostFailure("the host sent an empty reply, with no output tokens")
    return reply


def _blames_limit(refusal: str, limit: int) -> bool:
    """It speaks of the output, or of a request so large that the output limit may be a part of it."""
    requested = re.search(r"requested\D{0,12}(\d+)", refusal.replace(",", ""), re.IGNORECASE)
    return bool(_ABOUT_OUTPUT.search(refusal) or (requested and int(requested[1]) >= limit))


def _with_lost_call(reply: Reply, request: Request) -> Reply:
    """Some hosts say that the model made a call, and pass on nothing of one that they could not parse."""
    message = reply.message
    silent = reply.stop == "tools" and not (message.tool_calls or message.content)
    if not (silent and request.tools) or call_markup(message.reasoning):
        return reply
    reasoning = message.reasoning and not_to_replay(message.reasoning)
    return replace(
        reply, message=_as_written("it was left out", request).message._replace(reasoning=reasoning)
    )


def _as_written(text: str, request: Request) -> Reply:
    """A call that the host could not parse gets the tool error of any malformed call."""
    name = min((tool.name for tool in request.tools if tool.name in text), key=text.find, default=UNNAMED)
    call = ToolCall("", name, f"The host could not parse this call: {text}")
    return Reply(Message("assistant", tool_calls=(call,)), stop="tools")
