"""Answers an agent program's HTTP requests."""

import json
import math
import re
from collections.abc import Iterable, Mapping

from rulekeep.agents.models.wire import Json
from rulekeep.agents.relay import chat, embeddings, messages, responses
from rulekeep.agents.relay.dialect import MALFORMED, Dialect, Unsupported, for_any_host, without_noise
from rulekeep.agents.relay.turns import TooLong, Turns
from rulekeep.agents.session import Session
from rulekeep.sandbox.container.programs import Response
from rulekeep.sandbox.errors import SandboxError

MODEL_NAME = "relay"
MAX_OVERFLOWS = 3
"""In a row, not counting a prompt that is shorter than those before it."""

_COUNTING = "/messages/count_tokens"
_EMBEDDING = "/embeddings"
_DIALECTS: Mapping[str, Dialect] = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    _COUNTING: messages,
}


class Relay:
    """Serves one attempt. Whatever model the program names, the session's answers."""

    def __init__(
        self,
        session: Session,
        compaction: str | None = None,
        embedder: str | None = None,
        noise: re.Pattern[str] | None = None,
    ) -> None:
        self.turns = Turns(session, compaction)
        self._embedder, self._noise = embedder, noise
        self.begin(session)

    def begin(self, session: Session) -> None:
        """A launch of the program, whose turns belong to this session."""
        self.turns.begin(session)
        self.failure: Exception | None = None
        """Why the last prompt got no reply. It decides the ending, whatever the program made of it."""
        self.unserved: str | None = None
        """The last request's route, if the relay lacks it. A program may only be probing for it."""
        self._overflows, self._shortest = 0, math.inf

    def respond(self, method: str, path: str, text: str) -> Response | None:
        """None means that the program must end."""
        route = path.partition("?")[0].rstrip("/").removeprefix("/v1")
        self.unserved = None
        if (method, route) == ("GET", "/models"):
            listed = {"id": MODEL_NAME, "object": "model", "type": "model"}
            return _json({"object": "list", "data": [listed | {"context_length": self.turns.window.size}]})
        try:
            if (method, route) == ("POST", _EMBEDDING) and self._embedder:
                return _json(embeddings.answer(json.loads(text), self._embedder))
            if method != "POST" or route not in _DIALECTS:
                return self._lack(route)
            dialect, body = _DIALECTS[route], json.loads(text)
            prompt = for_any_host(dialect.read(body), body.get("tool_choice"))
            prompt = without_noise(prompt, self._noise) if self._noise else prompt
        except MALFORMED as error:
            return self._refuse(error)
        try:
            if route == _COUNTING:
                return _json({"input_tokens": self.turns.window.theirs(self.turns.window.count(prompt))})
            reply = self.turns.take(prompt)
        except TooLong as error:
            return self._too_long(error, in_stream=dialect is responses and bool(body.get("stream")))
        except Exception as error:
            self.failure = error
            return None
        self.failure, self._overflows, self._shortest = None, 0, math.inf
        response = dialect.write(reply, str(body.get("model") or MODEL_NAME), prompt)
        return _events(dialect.stream(response, body)) if body.get("stream") else _json(response)

    def _lack(self, route: str) -> Response:
        self.unserved = route[:80]
        served = f"{', '.join(_DIALECTS)} and, if the scaffold names an `embedder`, {_EMBEDDING}"
        return _error(404, "not_found_error", f"The relay serves POST under /v1: {served}.")

    def _refuse(self, error: Exception) -> Response:
        if isinstance(error, Unsupported):
            reason = f"The relay cannot pass on {error}."
        else:
            reason = f"The relay cannot read the request ({type(error).__name__}: {error})."
        self.failure = SandboxError(f"The agent's last request was refused. {reason}")
        return _error(400, "invalid_request_error", reason)

    def _too_long(self, error: TooLong, in_stream: bool) -> Response | None:
        self.failure = error.failure
        self._overflows = 1 if error.tokens < self._shortest else self._overflows + 1
        self._shortest = min(self._shortest, error.tokens)
        if self._overflows >= MAX_OVERFLOWS:
            return None
        plain = "prompt is too long: it exceeds this model's maximum context length"
        words, code = error.excess.words if error.excess else plain, "context_length_exceeded"
        if in_stream:
            return _events(responses.failure(code, words))
        return _error(400, "invalid_request_error", words, code)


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
