"""Option scores from a server that returns the log-probabilities of its prompt, as vLLM does."""

from collections.abc import Sequence
from typing import NamedTuple

from rulekeep.agents.model import FatalModelError, ModelError, OptionScore, Overflow, Usage
from rulekeep.agents.models.connection import Connection
from rulekeep.agents.models.failures import HostFailure
from rulekeep.agents.models.openai_chat import chat_usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import Json, shared_length, to_json

_SPACE_MARKS = str.maketrans({"▁": " ", "Ġ": " ", "Ċ": "\n"})
"""Some servers name a token as the vocabulary does, not by its text."""


class _Echo(NamedTuple):
    tokens: list[str]
    logprobs: list[float | None]
    usage: Usage


class EchoScorer:
    """Scores every token that holds a character of the option, even if it begins in the prompt."""

    def __init__(self, settings: ModelSettings, connection: Connection) -> None:
        self._settings = settings
        self._connection = connection

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]:
        scores, usage = [], Usage()
        alone: _Echo | None = None
        for option in options:
            echo = self._echo(prompt + option)
            usage = usage.plus(echo.usage)
            start = _start_by_text(echo.tokens, option)
            if start is None:
                # Tokens that split a character have no text, so see where they part from the prompt's own.
                if alone is None:
                    alone = self._echo(prompt)
                    usage = usage.plus(alone.usage)
                start = shared_length([alone.tokens, echo.tokens])
            scored = [logprob for logprob in echo.logprobs[start:] if logprob is not None]
            if not scored or len(scored) < len(echo.tokens) - start:
                raise ModelError(f"{self._settings.label} gave no log-probability for the option {option!r}.")
            scores.append(OptionScore(sum(scored), len(scored)))
        return scores, usage

    def _echo(self, text: str) -> _Echo:
        settings, connection = self._settings, self._connection
        fields = {"model": settings.model, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
        body = to_json(fields | settings.extra_body | {"prompt": text})
        return connection.call(lambda: self._read(connection.post("/completions", body, _no_stream), text))

    def _read(self, response: Json, text: str) -> _Echo:
        usage, choice = chat_usage(response.get("usage") or {}), response["choices"][0]
        given = choice.get("logprobs") or {}
        tokens, logprobs = given.get("tokens") or [], given.get("token_logprobs") or []
        count = len(tokens) - (usage.output if usage.input else 1)
        # A server may leave out the BOS token, but no more.
        if len(tokens) != len(logprobs) or count < max(2, usage.input - 1):
            raise FatalModelError(
                f"{self._settings.label} returned {len(logprobs)} log-probabilities for a prompt of "
                f"{usage.input or 'many'} tokens. Scoring options needs a server that echoes them for the "
                "prompt, such as vLLM, or local weights: hf/NAME."
            )
        tokens = [token.translate(_SPACE_MARKS) for token in tokens[:count]]
        if _letters("".join(tokens)) < _letters(text):
            raise Overflow(f"{self._settings.label}: the server echoed only a part of the prompt.", usage)
        return _Echo(tokens, logprobs[:count], usage)


def _no_stream(events: object) -> Json:
    raise HostFailure("the reply is not JSON")


def _letters(text: str) -> int:
    """A length that survives any tokenizer's way of spelling spaces and partial characters."""
    return len(b"".join(text.encode("ascii", "ignore").split()))


def _start_by_text(tokens: Sequence[str], option: str) -> int | None:
    start, tail = len(tokens), ""
    while start and len(tail) < len(option):
        start -= 1
        tail = tokens[start] + tail
    return start if option.isascii() and tail.endswith(option) else None
