"""One host, reached through its SDK, with bounded retries and a fast stop."""

import json
import os
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, TypeVar

import httpx2
import tenacity

from rulekeep.agents.model import FatalModelError, ModelError, Overflow
from rulekeep.agents.models import proxies
from rulekeep.agents.models.failures import ADDRESS, HostFailure, Unconfirmed, retry_after
from rulekeep.agents.models.keys import read_address, read_key
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.supervisor import supervisor
from rulekeep.agents.models.wire import DONE, Json
from rulekeep.sandbox.errors import InputError

T = TypeVar("T")

MAX_BACKOFF = 60
MAX_RETRY_AFTER = 900
"""Seconds. A host that asks for a longer wait gets none: the episode is redone on resume."""
_ATTEMPTS_AT_A_SILENT_ADDRESS = 3
_NO_KEY = "none"
_SECONDS_TO_LIST = 20
_OF_PROXIES = (None, 403, 407, 502, 503, 504)
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


class Connection:
    def __init__(self, settings: ModelSettings, on_throttle: Callable[[], None] | None = None) -> None:
        self._settings = settings
        self._on_throttle = on_throttle
        self._key_variable = settings.key_variable
        self._key = read_key(settings)
        opener = _open_anthropic if settings.preset.protocol == "messages" else _open_openai
        try:
            self._sdk, self.client = opener(settings, self._key or _NO_KEY)
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            # The error's own words may quote a proxy's password.
            names = [*proxies.variables_set(), *filter(None, [settings.preset.address_variable])]
            cause = (
                "SOCKS needs `pip install socksio`" if isinstance(error, ImportError) else "it is malformed"
            )
            raise InputError(
                f"{settings.label} cannot use the address in {' or '.join(names) or '--base-url'}: {cause}."
            ) from None
        self._address = str(self.client.base_url).rstrip("/")
        self._answered = False
        self._reached = False
        self._stopped = threading.Event()
        self._stop_reason = ""

    def post(self, path: str, body: bytes, assemble: Callable[[Iterable[Json]], Json]) -> Json:
        """One attempt at a streamed call.

        The SDK's `create` methods walk every message on every call, and build an object for every
        event. Its `post` takes our bytes as they are, and still signs the request and raises its errors.
        """
        with closing(self.client.post(path, cast_to=httpx2.Response, content=body, stream=True)) as response:
            self._check_address(response)
            if "json" not in response.headers.get("content-type", ""):
                events = _events(response)
                first = [*islice(events, 1)]  # A host that opens its stream with an error bills nothing.
                supervisor().answering()
                return assemble(chain(first, events))
            whole = _unless_error(json.loads(response.read()))
            supervisor().answering()
            return whole

    def ask(self, path: str, body: Json | None = None) -> Json:
        """One try at a path that the server may lack, as `windows.Ask` describes."""
        url = self._address.removesuffix("/v1") + path
        try:
            if body is None:
                found = self.client.get(url, cast_to=object, options={"timeout": _SECONDS_TO_LIST})
            else:
                found = self.client.post(url, cast_to=object, body=body)
        except self._sdk.APIError as error:
            down = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            if down or getattr(error, "status_code", None) in (429, 502, 503):
                raise ConnectionError from None
            return {}
        return found if isinstance(found, dict) else {}

    def _check_address(self, response: httpx2.Response) -> None:
        """At a wrong path, some servers answer 200 all the same: with an error, or with their web page."""
        kind = response.headers.get("content-type", "")
        failure = HostFailure("the reply is a web page") if "html" in kind else None
        if not self._answered and "json" in kind and (payload := json.loads(response.read())).get("error"):
            failure = HostFailure(payload)
        if failure is None:
            self._answered = True
            return
        if not self._answered and failure.kind == "transient" and "/v1" not in response.url.path:
            failure.kind, failure.advice = "fatal", ADDRESS
        raise failure

    def call(self, attempt: Callable[[], T], repeatable: bool = True) -> T:
        """The result of `attempt`, retried. If it is not `repeatable`, only after the host turned it away."""

        counted = 0

        def worth_retrying(error: BaseException) -> bool:
            if not isinstance(error, HostFailure) or (error.retry_after or 0) > MAX_RETRY_AFTER:
                return False
            return error.passing if repeatable else error.kind == "throttled"

        def out_of_attempts(state: tenacity.RetryCallState) -> bool:
            attempts = self._settings.max_retries + 1
            return counted >= (attempts if self._reached else min(attempts, _ATTEMPTS_AT_A_SILENT_ADDRESS))

        def supervised_attempt() -> T:
            nonlocal counted
            try:
                return self._attempt(attempt)
            except HostFailure as failure:
                cause = str(self.error(failure))
                counted += not supervisor().failed(cause, failure.passing, failure.kind == "throttled")
                raise

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(worth_retrying),
            stop=out_of_attempts,
            wait=self._wait,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(supervised_attempt)
        except HostFailure as failure:
            error = self._final(failure, retrying.statistics["attempt_number"])
            if not repeatable and failure.kind == "transient":
                error = Unconfirmed(f"{error} The host may have accepted it all the same.")
        raise error  # Outside the handler, so that the SDK's error, which holds the key, is not chained.

    def error(self, failure: HostFailure, note: str = "") -> ModelError | Overflow:
        # A placeholder such as "x" is no secret, and blanking it would garble the message.
        secret = self._key if len(self._key) >= 8 else ""
        through = "" if self._answered or failure.status not in _OF_PROXIES else proxies.advice(self._address)
        if through not in failure.advice:
            failure.advice = f"{failure.advice} {through}".strip()
        return failure.as_error(self._settings.label, self._key_variable, secret, note)

    def _attempt(self, attempt: Callable[[], T]) -> T:
        if self._stopped.is_set():
            raise FatalModelError(self._stop_reason)
        supervisor().sending()
        try:
            result = attempt()
        except (HostFailure, self._sdk.APIError, httpx2.HTTPError, *_UNREADABLE) as error:
            failure = _as_failure(error)
            self._reached |= not isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            if failure.kind == "throttled" and self._on_throttle:
                self._on_throttle()
            raise failure from None
        self._reached = True
        return result

    def _wait(self, state: tenacity.RetryCallState) -> float:
        asked: float | None = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
        backoff = min(MAX_BACKOFF, self._settings.retry_wait * 2.0 ** min(state.attempt_number - 1, 30))
        # The jitter keeps episodes that were throttled together from coming back together.
        return max(asked or 0, backoff) * random.uniform(1, 1.25)

    def _sleep(self, seconds: float) -> None:
        self._stopped.wait(seconds)

    def _final(self, failure: HostFailure, attempts: int) -> ModelError | Overflow:
        if not self._reached:
            failure.kind = "fatal"
            failure.advice = (
                f"Nothing answers at {self.client.base_url.host}. Check the address and the network."
            )
        note = f" (after {attempts} attempts)" if attempts > 1 else ""
        if (failure.retry_after or 0) > MAX_RETRY_AFTER:
            note += f" (the host asks for a wait of {failure.retry_after:.0f} s)"
        error = self.error(failure, note)
        if isinstance(error, FatalModelError):
            self._stop_reason = str(error)
            self._stopped.set()
        return error


def _events(response: httpx2.Response) -> Iterator[Json]:
    """The stream's events, read to its very end so that the connection can be used again."""
    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data.startswith("[DONE]"):
            yield {"type": DONE}
        elif event.data:
            yield _unless_error(json.loads(event.data))


def _unless_error(payload: Json) -> Json:
    if payload.get("error") or "error" in (payload.get("type"), payload.get("object")):
        raise HostFailure(payload)
    return payload


def _as_failure(error: Exception) -> HostFailure:
    if isinstance(error, HostFailure):
        return error
    if isinstance(error, _UNREADABLE):
        return HostFailure(f"the reply could not be read ({type(error).__name__}: {error})")
    said = getattr(error, "body", None) or f"{type(error).__name__}: {error.__cause__ or error}"
    response = getattr(error, "response", None)
    if response is None:
        return HostFailure(said)
    return HostFailure(said, response.status_code, retry_after(response.headers))


def _options(settings: ModelSettings, sdk: Any, address: str | None) -> Json:
    timeout = httpx2.Timeout(settings.timeout, connect=min(settings.timeout, 10))
    client = proxies.http_client(sdk, address)
    return {"base_url": address, "max_retries": 0, "timeout": timeout, "http_client": client}


def _open_anthropic(settings: ModelSettings, key: str) -> tuple[Any, Any]:
    import anthropic

    # The SDK adds /v1 itself, though other servers' addresses are written with it.
    address = read_address(settings)
    address = address and address.removesuffix("/v1")
    return anthropic, anthropic.Anthropic(api_key=key, **_options(settings, anthropic, address))


def _open_openai(settings: ModelSettings, key: str) -> tuple[Any, Any]:
    import openai

    headers: Json = {}
    if settings.provider != "openai":
        # The SDK reads these from the environment. They are meant for OpenAI alone.
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
        custom = [line.partition(":")[0].strip() for line in lines]
        headers = dict.fromkeys(filter(None, ["OpenAI-Organization", "OpenAI-Project", *custom]), openai.omit)
        headers["Authorization"] = f"Bearer {key}"
    address = read_address(settings)
    return openai, openai.OpenAI(api_key=key, default_headers=headers, **_options(settings, openai, address))
