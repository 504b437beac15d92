"""A strict loopback host for all three protocols, their batches and prompt log-probabilities.

    with Server(model, faults=["429", "cut"]) as server:
        open_model(server.settings("anthropic/claude-opus-5-5"))    # or --base-url server.url

`model` is a Model, or a function from a Request to a Reply, a Message or a string.
"""

import itertools
import json
import random
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.tasks.messages import Message, transcript
from support.batch_api import BatchApi
from support.dialects import DIALECTS, THOUGHT, Refused, contracts, demand
from support.prompt_cache import PromptCache, prefixes

PROTOCOLS = ("anthropic/claude-opus-5-5", "openai/gpt-6-sol", "compat/local")
"""A model name for each protocol. The first two have listed prices."""

REFUSALS = {
    "429": ("Rate limit reached.", 429, "rate_limit_error", None, {"retry-after": "0"}),
    "500": ("Internal error.", 500, "api_error"),
    "502": ("Bad gateway.", 502, "api_error"),
    "529": ("Overloaded.", 529, "overloaded_error"),
    "401": ("Bad key.", 401, "authentication_error"),
    "quota": ("You exceeded your quota.", 429, "insufficient_quota", "enforced_spend_limit_reached"),
}
PASSING_FAULTS = ("429", "500", "529", "cut", "empty", "drop", "reset", "garbage", "error_event", "stall")
"""`cut` and `empty` end a 200 stream early and cleanly; `drop` and `reset` close the socket, in and before
a response; `stall` goes silent in mid-stream until the client gives up."""


def random_faults(rate, seed=0, kinds=PASSING_FAULTS):
    rng = random.Random(seed)
    while True:
        yield rng.choice(kinds) if rng.random() < rate else None


def rough_count(text):
    """Near Tekken's count, at a small share of its cost."""
    data = text.encode()
    others = len(data.translate(None, b"0123456789"))
    return 1 + len(data) - others + others * 2 // 7


class Canned(NamedTuple):
    """A 200 that is sent as it is. A list is a stream of events."""

    content: Any
    kind: str = "application/json"


class Received(NamedTuple):
    path: str
    headers: Any
    body: Any


@dataclass
class Server:
    model: Any = lambda request: "Done."
    faults: Any = ()
    """For each POST, in order: None, a name from above, a `Refused` or a `Canned`. Then there are none."""
    key: str | None = None
    window: int | None = None
    cuts_silently: bool = False
    """Past the window it keeps the prompt's end and says nothing, as Ollama does."""
    ollama: bool = False
    """It drops the oldest messages that do not fit, and states its window as Ollama does."""
    states_window: bool = True
    """As vLLM does, unless it cuts."""
    output_in_window: bool = False
    """It refuses a request whose prompt and output limit together pass the window."""
    output_cap: int | None = None
    counts_cached: bool = True
    thinks_for: int = 0
    """Tokens that a model which thinks, asked or unasked, spends before it answers."""
    max_messages: int | None = None
    thinking: bool = False
    """Replies carry reasoning, which must come back unchanged, after an unchanged prompt."""
    takes_bare_calls: bool = False
    """As real hosts do, it takes a call without its reasoning: the only way on after a changed prompt."""
    latency: float = 0
    count: Any = rough_count
    logprob: Any = None
    """From the tokens so far to the log-probability of the last. Without it, no prompt is echoed."""
    keep_requests: bool = True
    port: int = 0

    requests: list[Received] = field(default_factory=list, init=False)
    usages: list[Usage] = field(default_factory=list, init=False)
    """What each reply was billed, whether or not it arrived."""
    injected: list = field(default_factory=list, init=False)

    def __enter__(self):
        self.cache, self.batches = PromptCache(), BatchApi(self)
        self.faults, self._ids, self._lock = iter(self.faults), itertools.count(), threading.Lock()
        self._http = _Http(("127.0.0.1", self.port), _Handler)
        self._http.host = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def settings(self, name="compat/local", **more):
        return ModelSettings(**{"name": name, "base_url": self.url, "retry_wait": 0, "max_outage": 0, **more})

    def next_fault(self):
        with self._lock:
            fault = next(self.faults, None)
            self.injected += [fault] if fault else []
        return fault

    def answer(self, dialect, body):
        """The protocol's response to a request body, and the Reply in it."""
        try:
            prompt = dialect.parse(body)
        except (LookupError, TypeError) as error:
            raise Refused(f"A field is missing or has the wrong type: {error!r}") from error
        contracts.check(body)
        ends = prefixes(prompt.units, self.count)
        self._check_limits(body, prompt.max_output, ends[-1].tokens)
        self._check_reasoning(prompt, ends)
        messages, tokens = self._fit(dialect, prompt.messages, ends[-1].tokens)
        if self.ollama and tokens < ends[-1].tokens:
            tokens = _newest_that_fit([end.tokens for end in ends], self.window)
        read, written = self.cache.read(prompt.units, ends, prompt.cache_rules)
        time.sleep(self.latency)
        reply = self._ask(Request(messages, prompt.tools, prompt.max_output))
        self.cache.write(prompt.units, ends, prompt.cache_rules)
        reasoning = self.count(THOUGHT) if self.thinking else 0
        reasoning += self.thinks_for * contracts.thinks(body)
        output = self.count(transcript([reply.message])) + reasoning
        if self.thinks_for and reasoning >= prompt.max_output and contracts.limits_reasoning(body):
            reply, output, reasoning = Reply(Message("assistant"), stop="length"), *[prompt.max_output] * 2
        if not self.counts_cached:
            tokens, read, written = tokens - read, 0, 0
        usage = Usage(tokens, output, min(read, tokens), min(written, tokens), reasoning)
        self.usages.append(usage)
        reply = replace(reply, usage=usage, served=body["model"])
        return dialect.response(body, reply, self.thinking and f"sig{ends[-1].digest}"), reply

    def _check_limits(self, body, limit, tokens):
        cap = contracts.INPUT_CAPS.get(body["model"], tokens)
        demand(
            tokens <= cap, f"Input tokens exceed the configured limit of {cap}.", "context_length_exceeded"
        )
        demand(limit <= (self.output_cap or limit), f"Range of max_tokens should be [1, {self.output_cap}]")
        if self.output_in_window:
            said = f"({tokens} in the messages, {limit} in the completion)"
            demand(
                tokens + limit <= self.window, f"The maximum context length is {self.window} tokens {said}"
            )

    def about(self, path):
        """What it says of itself. These requests are not recorded, and meet no fault."""
        if path == "/api/ps" and self.ollama:
            return {"models": [{"name": "local:latest", "context_length": self.window}]}
        if path == "/v1/models" and self.states_window and not (self.cuts_silently or self.ollama):
            return {"data": [{"id": "local", "max_model_len": self.window or 100_000_000}]}
        return {}

    def _check_reasoning(self, prompt, ends):
        for signature, position in prompt.signatures:
            demand(signature == f"sig{ends[position - 1].digest}", "Invalid signature in a thinking block")
        ours = {call.id for m in prompt.messages for call in m.tool_calls if call.id.startswith("thought_")}
        demand(
            self.takes_bare_calls or ours <= prompt.thought_before, "A call came back without its reasoning"
        )

    def _fit(self, dialect, messages, tokens):
        demand(len(messages) <= (self.max_messages or len(messages)), *dialect.too_many)
        if self.window is None or tokens <= self.window:
            return messages, tokens
        message, code = dialect.overflow
        demand(self.cuts_silently or self.ollama, message.format(tokens=tokens, window=self.window), code)
        return messages[-1:], self.window

    def _ask(self, request):
        reply = getattr(self.model, "reply", self.model)(request)
        reply = Message("assistant", reply) if isinstance(reply, str) else reply
        reply = Reply(reply) if isinstance(reply, Message) else reply
        prefix = "thought" if self.thinking else "served"
        calls = tuple(call._replace(id=f"{prefix}_{next(self._ids)}") for call in reply.message.tool_calls)
        stop = "tools" if calls and reply.stop == "end" else reply.stop
        return replace(reply, message=reply.message._replace(tool_calls=calls), stop=stop)

    def complete(self, body):
        """`/completions`, as vLLM answers it. A token is a word with its space, or any other byte."""
        pieces = re.findall(rb" ?[A-Za-z]+|.", body["prompt"].encode(), re.DOTALL)
        tokens = ["<s>", *(piece.decode(errors="replace") for piece in pieces)]
        _, count = self._fit(DIALECTS["/v1/chat/completions"], [], len(tokens))
        tokens = [*tokens[-count:], "!"]
        logprobs = {"tokens": ["!"], "token_logprobs": [-1.0]}
        if self.logprob and body.get("echo"):
            values = [None, *(self.logprob(tokens[: n + 1]) for n in range(1, len(tokens)))]
            logprobs = {"tokens": tokens, "token_logprobs": values}
        self.usages.append(Usage(count, 1))
        choice = {"index": 0, "text": "!", "logprobs": logprobs, "finish_reason": "length"}
        return {"choices": [choice], "usage": {"prompt_tokens": count, "completion_tokens": 1}}


def _newest_that_fit(totals, window):
    """The count of the tools, the system message and the newest messages. One alone is cut to the window."""
    kept = (totals[1] + totals[-1] - dropped for dropped in totals[1:-1])
    return next((tokens for tokens in kept if tokens <= window), window)


class _Http(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # Clients are killed on purpose.
            super().handle()

    def do_POST(self):
        host, path = self.server.host, self.path.partition("?")[0]
        size = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(size)
        if len(raw) < size:
            raise ConnectionAbortedError
        body = json.loads(raw) if raw and "json" in self.headers.get("Content-Type", "") else None
        if path in ("/api/ps", "/api/generate", "/v1/models"):
            self._send(host.about(path), 200 if host.about(path) else 404)
            return
        if host.keep_requests:
            host.requests.append(Received(path, self.headers, body))
        fault = host.next_fault() if self.command == "POST" else None
        try:
            self._admit(host, fault)
            if isinstance(fault, Canned):
                self._canned(*fault)
            elif path in DIALECTS:
                self._reply(DIALECTS[path], body, fault)
            elif path == "/v1/completions":
                self._send(host.complete(body))
            else:
                self._send(host.batches.handle(self.command, path, self.headers, raw))
        except Refused as refused:
            dialect = DIALECTS["/v1/messages" if path.startswith("/v1/messages") else "/v1/responses"]
            self._send(refused.body or dialect.error(refused), refused.status, refused.headers)

    do_GET = do_POST

    def _admit(self, host, fault):
        given = self.headers.get("x-api-key") or self.headers.get("Authorization", "").removeprefix("Bearer ")
        if host.key is not None and given != host.key:
            raise Refused(f"Incorrect API key provided: {given}", 401, "authentication_error")
        if isinstance(fault, Refused) or (isinstance(fault, str) and fault in REFUSALS):
            raise Refused(*REFUSALS[fault]) if fault in REFUSALS else fault
        if fault == "reset":
            raise ConnectionAbortedError

    def _canned(self, content, kind):
        if isinstance(content, list):
            events = "".join(f"data: {json.dumps(event)}\n\n" for event in content)
            content, kind = f"{events}data: [DONE]\n\n".encode(), "text/event-stream"
        self._send(content, kind=kind)

    def _reply(self, dialect, body, fault):
        response, reply = self.server.host.answer(dialect, body)
        if not body.get("stream"):
            self._send(response)
            return
        events = list(dialect.events(body, response, reply))
        if fault:
            # All but the end has arrived: the case that is easiest to mistake for a whole reply.
            events = [] if fault == "empty" else events[:-1]
            events += [dialect.stream_error()] * (fault == "error_event")
        names = [f"event: {event['type']}\n" if dialect.named_events else "" for event in events]
        text = "".join(
            f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)
        )
        text += "data: [DONE]\n\n" * (not fault and not dialect.named_events)
        text += 'event: message_delta\ndata: {"typ\n\n' * (fault == "garbage")
        self._send(text.encode(), kind="text/event-stream", missing=fault in ("drop", "stall"))
        if fault == "stall":
            self.connection.recv(1, socket.MSG_PEEK)
        self.close_connection |= fault in ("drop", "stall")

    def _send(self, content, status=200, headers=None, kind="application/json", missing=0):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(data) + missing,
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
