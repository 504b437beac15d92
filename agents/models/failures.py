"""What a host's failure means: try again, give up on this call, stop the model, or a prompt too long."""

import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from time import time
from typing import Literal, NamedTuple, TypeAlias

from rulekeep.agents.model import FatalModelError, ModelError, Overflow

Kind: TypeAlias = Literal["transient", "throttled", "rejected", "fatal", "overflow", "bad call"]

_MAX_MESSAGE = 500


class _Sign(NamedTuple):
    pattern: str
    """Looked for in an error's code, type and message, whatever its status."""
    kind: Kind
    advice: str = ""


_QUOTA = "The quota or the credit is spent. Add more, then resume the run."
_KEY = "Check the key in {key_variable}."
_TOO_MANY = "The host refuses so long a native history. Send it as one transcript, with --history text."
_FIT = "Use --fit, or a shorter --length."

ADDRESS = "Check the base URL, which for most servers ends in /v1."

_SIGNS = (
    # First, since such an error quotes the model, whose words may be anything.
    _Sign(
        r"tool_use_failed|MALFORMED_FUNCTION_CALL|error parsing tool call|failed to parse tool call"
        r"|tool call validation failed|produced invalid (sequence|tool)",
        "bad call",
    ),
    _Sign(r"unexpected endpoint|(invalid|unknown|unrecognized) (request )?url", "fatal", ADDRESS),
    # DashScope gives its limit on tokens a minute the code of a spent quota, and this link.
    _Sign(r"error-code#token-limit", "throttled"),
    _Sign(
        r"insufficient_quota|billing_not_active|billing_error|credit.balance|spend_limit_(exceeded|reached)"
        r"|specified (\w+ )?API usage limits|insufficient.balance|exceeded_current_quota"
        r"|arrearage|AccountOverdue",
        "fatal",
        _QUOTA,
    ),
    _Sign(
        r"authentication_error|invalid_api_key|API_KEY_INVALID|API key not valid|valid API key", "fatal", _KEY
    ),
    _Sign(r"model_not_found", "fatal", "Check the model's name."),
    _Sign(r"unsupported_(parameter|value)|unknown_parameter", "fatal", "Check the model's settings."),
    _Sign(
        r"enable-auto-tool-choice|does not support tools|requires --jinja|support tool use",
        "fatal",
        "The server has no tool API. Use --tool-calls prompted.",
    ),
    _Sign(
        r"array_above_max_length|json_values_limit_exceeded|too many (messages|items)|array too long"
        r"|messages.{0,40}at most [\d,]+ (items|messages)",
        "rejected",
        _TOO_MANY,
    ),
    _Sign(
        r"request too large for .{0,200}per min",
        "rejected",
        "One such prompt exceeds the account's tokens per minute. Raise that limit, or shorten --length.",
    ),
    _Sign(r"rate.limit|overloaded|ramp_limit", "throttled"),
    _Sign(
        r"context_length_exceeded|prompt is too long|maximum context length|maximum model length"
        r"|exceeds? (the )?(available |model's )?context|context window exceeds|exceeded model token limit"
        r"|range of input length|exceeds? max message tokens|input length.{0,20} exceeds"
        r"|the model takes at most|input (is )?too long|longer than the (model's |max\w* )*(context|model)"
        r"|exceeds? the (maximum|max) (number of |allowed |input |prompt )*(tokens|(input|prompt) length)"
        r"|(input|prompt) tokens? (count )?.{0,20}exceed|maximum prompt length|prompt (exceeds|too long)"
        r"|exceed_context_size|greater than the context length"
        r"|context (length|size|window) (\w+ ){0,2}exceeded"
        r"|reduce the length of the (messages|input|prompt)|`inputs` tokens \+ `max_new_tokens`",
        "overflow",
        _FIT,
    ),
    _Sign(r"flagged|moderation|content_filter|_policy|data_inspection_failed|invalid_prompt", "rejected"),
)

_BY_STATUS: dict[int, tuple[Kind, str]] = {
    401: ("fatal", _KEY),
    402: ("fatal", _QUOTA),
    403: ("fatal", _KEY),
    404: ("fatal", "Check the model's name and the base URL, which for most servers ends in /v1."),
    405: ("fatal", "Check the base URL."),
    407: ("fatal", ""),
    408: ("transient", ""),
    409: ("transient", ""),
    413: ("rejected", "The request is too large for the host. Try --history text, or a shorter --length."),
    429: ("throttled", ""),
    503: ("throttled", ""),
    529: ("throttled", ""),
}


class Unconfirmed(ModelError):
    """A request that must not be repeated, such as a new batch, got no answer either way."""


class Rejected(ModelError):
    """The host refused this request, and may take another."""


class BadCall(ModelError):
    """The host could not parse a tool call that the model wrote, which is the model's own doing."""

    written = ""


class HostFailure(Exception):
    """One failed attempt. `status` is None when the failure came in place of a response, or inside one."""

    def __init__(self, error: object, status: int | None = None, retry_after: float | None = None) -> None:
        fields = _fields(error)
        code = fields.get("code")
        if status is None and isinstance(code, int) and 400 <= code < 600:
            status = code  # OpenRouter and vLLM report the real status inside a stream.
        super().__init__(str(fields.get("message") or fields.get("detail") or error))
        self.written = str(fields.get("failed_generation") or self)
        self.status = status
        self.retry_after = retry_after
        self.kind, self.advice = _meaning(_summary(fields), status)

    @property
    def passing(self) -> bool:
        return self.kind in ("transient", "throttled")

    def as_error(self, model: str, key_variable: str, key: str = "", note: str = "") -> ModelError | Overflow:
        # Hosts echo a bad key, and an error is stored with the results.
        said = str(self).replace(key, "[key]") if key else str(self)
        said = " ".join("".join(c if c.isprintable() else " " for c in said[:_MAX_MESSAGE]).split())
        status = f"HTTP {self.status}: " if self.status else ""
        advice = self.advice.format(key_variable=key_variable)
        text = f"{model}: {status}{said.rstrip('.')}{note}. {advice}".rstrip()
        if self.kind == "overflow":
            return Overflow(text)
        if self.kind == "bad call":
            bad = BadCall(text)
            bad.written = self.written.replace(key, "[key]") if key else self.written
            return bad
        return {"fatal": FatalModelError, "rejected": Rejected}.get(self.kind, ModelError)(text)


def ended_early() -> HostFailure:
    return HostFailure("the stream ended before the reply was complete")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the host asks for, in seconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    try:
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time())
    except ValueError:
        return None


def _fields(error: object) -> Mapping[str, object]:
    if isinstance(error, list) and error:  # As Gemini sends it.
        error = error[0]
    while isinstance(error, Mapping) and error.get("error"):
        error = error["error"]
    return error if isinstance(error, Mapping) else {"message": error}


def _summary(fields: Mapping[str, object]) -> str:
    # A long message goes on to quote the request, whose words must not be taken for the host's.
    return " ".join(str(value)[:_MAX_MESSAGE] for value in fields.values())


def _meaning(text: str, status: int | None) -> tuple[Kind, str]:
    for sign in _SIGNS:
        # A busy host is never taken for a full window: an overflow is final, and may be scored.
        if re.search(sign.pattern, text, re.IGNORECASE) and (sign.kind, status) != ("overflow", 429):
            return sign.kind, sign.advice
    if status is None:
        return "rejected" if "invalid_request_error" in text else "transient", ""
    return _BY_STATUS.get(status, ("transient" if status >= 500 else "rejected", ""))
