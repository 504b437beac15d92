"""A model behind any of the three wire protocols."""

import logging
from dataclasses import replace

from rulekeep.agents.model import Overflow, Reply, Request, Usage
from rulekeep.agents.models.anthropic_messages import MessagesWire
from rulekeep.agents.models.connection import Connection
from rulekeep.agents.models.openai_chat import ChatWire
from rulekeep.agents.models.openai_responses import ResponsesWire
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import Wire
from rulekeep.tasks.messages import transcript

WIRES: dict[str, type[Wire]] = {
    "messages": MessagesWire,
    "responses": ResponsesWire,
    "chat": ChatWire,
}

_SMALLEST_WINDOW = 2048
_TOKENIZER_SLACK = 0.9
_CHARACTERS_PER_TOKEN = 4

log = logging.getLogger(__name__)


class HostedModel:
    def __init__(self, settings: ModelSettings, connection: Connection) -> None:
        self._settings = settings
        self._connection = connection
        self._wire = WIRES[settings.preset.protocol](settings)
        self._warnings: set[str] = set()

    def reply(self, request: Request) -> Reply:
        reply = self._send(request)
        if request.tools and reply.stop == "end" and "<tool_call>" in reply.message.content:
            self._warn_once("wrote a tool call that its server did not parse. Try --tool-calls prompted.")
        if self._settings.thinking and request.messages[-1].role == "user" and not _thought(reply):
            self._warn_once("was asked to think, and a reply shows no reasoning. Check that its host obeys.")
        if reply.usage.input:
            check_not_cut(self._settings, request.tokens, reply.usage)
            return reply
        # Without a count, a budget would never run out.
        self._warn_once("reports no token counts. They are estimated, and a cut prompt would go unseen.")
        output = reply.usage.output or len(transcript([reply.message])) // _CHARACTERS_PER_TOKEN
        return replace(reply, usage=Usage(request.tokens, output))

    def _send(self, request: Request) -> Reply:
        wire, connection = self._wire, self._connection
        body = wire.encode(request, stream=True)
        return connection.call(lambda: wire.decode(connection.post(wire.path, body, wire.assemble)))

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("%s %s", self._settings.label, warning)


def _thought(reply: Reply) -> bool:
    return bool(reply.message.reasoning or reply.usage.reasoning)


def check_not_cut(settings: ModelSettings, ours: int, usage: Usage) -> None:
    """Raise `Overflow` if the host's count of the prompt shows that it read only a part.

    Tokenizers differ, so a smaller count is not enough: it must be far smaller, or the prompt must
    also be past the window that the user has stated.
    """
    theirs, share = usage.input, settings.min_prompt_share
    if share and settings.window and ours > settings.window:
        share = max(share, _TOKENIZER_SLACK)
    elif ours <= _SMALLEST_WINDOW:
        return
    if 0 < theirs < ours * share:
        raise Overflow(
            f"{settings.label}: the host counted {theirs:,} tokens in a prompt of about {ours:,}, so it cut "
            "the prompt. Raise the server's context length, or set `window` and use --fit.",
            usage,
        )
