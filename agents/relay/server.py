"""Turns an agent program's HTTP requests into metered turns of a session."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from rulekeep.agents.model import Overflow, Reply
from rulekeep.agents.models.wire import Json, arguments_object
from rulekeep.agents.relay import chat, messages, responses
from rulekeep.agents.relay.dialect import MALFORMED, Dialect, Prompt, Unsupported
from rulekeep.agents.session import Session, Stopped
from rulekeep.sandbox.container.programs import Response
from rulekeep.sandbox.errors import SandboxError
from rulekeep.tasks.messages import Message, render

MODEL_NAME = "relay"
MAX_OVERFLOWS = 3
"""In a row. An agent is told of each, so that it can shorten its prompt."""

_SIDE_CALL = 4
"""An earlier prompt that is this many times shorter was no part of the work."""
_COUNTING = "/messages/count_tokens"
_DIALECTS: Mapping[str, Dialect] = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    _COUNTING: messages,
}


class Relay:
    """Serves one run of a program. Whatever model the program names, the session's answers."""

    def __init__(self, session: Session) -> None:
        self.failure: Exception | None = None
        """Why the last prompt got no reply. It decides the ending, whatever the program made of it."""
        self.unserved: str | None = None
        """The last request's route, if the relay lacks it. A program may only be probing for it."""
        self._session = session
        self._replies: dict[Hashable, Message] = {}
        self._unanswered: set[Hashable] = set()
        self._counted = "", 0
        self._overflows = 0
        self._longest = 0

    @property
    def has_replied(self) -> bool:
        return bool(self._replies)

    def respond(self, method: str, path: str, text: str) -> Response | None:
        """None means that the program must end."""
        route = path.partition("?")[0].rstrip("/").removeprefix("/v1")
        self.unserved = None
        if (method, route) == ("GET", "/models"):
            return _json({"object": "list", "data": [{"id": MODEL_NAME, "object": "model", "type": "model"}]})
        if method != "POST" or route not in _DIALECTS:
            self.unserved = route[:80]
            return _error(404, "not_found_error", f"The relay serves POST under /v1: {', '.join(_DIALECTS)}.")
        try:
            body = json.loads(text)
            prompt = _DIALECTS[route].read(body)
            if not prompt.messages:
                raise ValueError("there are no messages")
        except MALFORMED as error:
            return self._refuse(error)
        try:
            if route == _COUNTING:
                return _json({"input_tokens": self._count(prompt)})
            reply = self._ask(prompt)
        except Exception as error:
            return self._fail(error)
        self.failure, self._overflows = None, 0
        response = _DIALECTS[route].write(reply, str(body.get("model") or MODEL_NAME))
        return _events(_DIALECTS[route].stream(response, body)) if body.get("stream") else _json(response)

    def _ask(self, prompt: Prompt) -> Reply:
        """One turn. Hidden reasoning stays on this side: the program's protocol may not be its provider's."""
        self._record_results(prompt.messages)
        sent = [self._with_reasoning(message) for message in prompt.messages]
        request = self._session.problem.request
        past = sent.index(request) if request in sent else 0
        tokens = self._count(prompt)
        try:
            reply = self._session.ask(sent, prompt.tools, past=past, tokens=tokens, stops=prompt.stops)
        except Stopped as stop:
            if isinstance(stop.__cause__, Overflow) and self._is_first_real_prompt(sent, tokens):
                raise stop.__cause__ from None
            raise
        self._longest = max(self._longest, tokens)
        if (message := _cut(reply.message, prompt.stops)) is not reply.message:
            reply = replace(reply, stop="end")
        self._replies[_identity(message)] = message
        self._unanswered.add(_identity(message))
        return replace(reply, message=message._replace(reasoning=None))

    def _is_first_real_prompt(self, sent: Sequence[Message], tokens: int) -> bool:
        """A greeting, or a request for a title, does not make the history's length the agent's own doing."""
        continued = any(_identity(m) in self._replies for m in sent if m.role == "assistant")
        return not continued and tokens > _SIDE_CALL * self._longest

    def _with_reasoning(self, message: Message) -> Message:
        ours = self._replies.get(_identity(message)) if message.role == "assistant" else None
        return message._replace(reasoning=ours.reasoning) if ours else message

    def _record_results(self, sent: Sequence[Message]) -> None:
        """Keep what the program said to one of our replies. The rest of a prompt may be the whole history."""
        last = next((i for i in reversed(range(len(sent))) if sent[i].role == "assistant"), None)
        if last is not None and _identity(sent[last]) in self._unanswered:
            self._unanswered.remove(_identity(sent[last]))
            self._session.rollout.messages += sent[last + 1 :]

    def _count(self, prompt: Prompt) -> int:
        """Most prompts extend the one before, so only the new part is tokenised."""
        text = render(prompt.messages, prompt.tools)
        known, tokens = self._counted if text.startswith(self._counted[0]) else ("", 0)
        self._counted = text, tokens + self._session.count(text[len(known) :])
        return self._counted[1]

    def _refuse(self, error: Exception) -> Response:
        if isinstance(error, Unsupported):
            reason = f"The relay cannot pass on {error}."
        else:
            reason = f"The relay cannot read the request ({type(error).__name__}: {error})."
        self.failure = SandboxError(f"The agent's last request was refused. {reason}")
        return _error(400, "invalid_request_error", reason)

    def _fail(self, error: Exception) -> Response | None:
        self.failure = error
        self._overflows += 1
        too_long = isinstance(error.__cause__ if isinstance(error, Stopped) else error, Overflow)
        if not too_long or self._overflows >= MAX_OVERFLOWS:
            return None
        # Clients recognise an overflow by these words: the first are Anthropic's, the rest OpenAI's.
        words = "prompt is too long: it exceeds this model's maximum context length"
        return _error(400, "invalid_request_error", words, "context_length_exceeded")


def _identity(message: Message) -> Hashable:
    """What is left of a reply once a client has parsed it and written it out again."""
    calls = [(call.id, call.name, arguments_object(call.arguments)) for call in message.tool_calls]
    return message.content.strip(), json.dumps(calls, sort_keys=True)


def _cut(message: Message, stops: Sequence[str]) -> Message:
    """A reply as far as its first stop sequence."""
    ends = [message.content.index(stop) for stop in stops if stop and stop in message.content]
    return Message("assistant", message.content[: min(ends)]) if ends else message


def _json(value: Json, status: int = 200) -> Response:
    return Response(status, "application/json", json.dumps(value))


def _error(status: int, kind: str, message: str, code: str | None = None) -> Response:
    """One shape that both vendors' clients can read."""
    return _json({"type": "error", "error": {"type": kind, "message": message, "code": code}}, status)


def _events(events: Iterable[Json | str]) -> Response:
    lines = []
    for event in events:
        if isinstance(event, dict) and "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return Response(200, "text/event-stream", "".join(lines))
