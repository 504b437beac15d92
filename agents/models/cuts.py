"""Finds out whether a host read all of a prompt. Some drop its oldest part to fit, and answer as usual.

Counts alone cannot tell a small cut from another tokenizer, nor a large one from a host that leaves cached
tokens out. So a count that looks like a cut is put to the test: the prompt is sent again, for a few tokens of
output, with words added to its oldest message. A host that reads that message counts them.
"""

from collections.abc import Callable
from dataclasses import replace
from uuid import uuid4

from rulekeep.agents.model import Overflow, Request, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.windows import Window
from rulekeep.agents.models.wire import join_neighbours
from rulekeep.tasks.messages import transcript

SMALLEST_WINDOW = 2048
"""Of those that a host does not state."""
_WORDS = 32
_SLACK = 16
_CHARACTERS_PER_TOKEN = 2
"""Low, since it bounds what a message may count for."""

Count = Callable[[Request], int]
"""Sends a request, and returns the host's count of its prompt."""


class CutFinder:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._most = 0
        """The host has shown that it holds this many tokens."""
        self._refuses = False
        """It has refused a prompt for its length, so it does not cut."""

    def check(self, request: Request, usage: Usage, stated: Window | None, count: Count) -> None:
        """Raise `Overflow` if the host did not read the whole prompt."""
        theirs, share = usage.input, self._settings.min_prompt_share
        self._most = max(self._most, theirs)
        if not share or self._refuses or (stated and not stated.cuts):
            return
        limit = stated.tokens if stated else self._likely_window(theirs)
        far_fewer = self._most < fewest_tokens(self._settings, request.tokens)
        near = self._most <= limit and limit - theirs <= _SLACK + self._may_be_dropped(request, limit, stated)
        if not (far_fewer or near):
            return

        def recount(words: int) -> int:
            counted = count(_padded(request, words))
            self._most = max(self._most, counted)
            return counted

        try:
            # Once a host has counted past a limit, no later prompt is tested against it.
            if not (far_fewer or stated) and recount(limit - theirs + _WORDS) > limit:
                return
            if _counts_more(theirs, recount):
                return
        except Overflow:
            self._refuses = not stated
            return
        raise cut(self._settings, request.tokens, usage, stated)

    def confirms(self, request: Request, usage: Usage, count: Count) -> bool:
        """Whether an earlier run's count was of the whole prompt. The host may have more context by now."""
        try:
            counted = count(_padded(request, _WORDS))
        except Overflow:
            return False
        self._most = max(self._most, counted)
        return _adds_the_words(usage.input, counted)

    def _likely_window(self, theirs: int) -> int:
        """The round number at which a server may have been told to cut, or 0."""
        settings = self._settings
        if (
            settings.window
            and settings.window >= self._most
            and (settings.base_url or settings.preset.self_hosted)
        ):
            return settings.window
        if not settings.preset.self_hosted:
            return 0
        thousands = theirs + min(-theirs % 1000, -theirs % 1024)
        if theirs > SMALLEST_WINDOW and thousands - theirs <= _SLACK:
            return thousands
        return max(SMALLEST_WINDOW, 1 << (theirs - 1).bit_length())

    def _may_be_dropped(self, request: Request, limit: int, stated: Window | None) -> int:
        """A host that drops whole messages stops short of its limit, by less than one of them."""
        if not stated:
            return limit // 16
        earlier = join_neighbours(request.messages)[1:-1]
        return max((len(transcript([message])) for message in earlier), default=0) // _CHARACTERS_PER_TOKEN


def fewest_tokens(settings: ModelSettings, ours: int) -> float:
    """A host's count below this is more than another tokenizer explains."""
    return ours * settings.min_prompt_share if ours > SMALLEST_WINDOW else 0


def cut(settings: ModelSettings, ours: int, usage: Usage, stated: Window | None = None) -> Overflow:
    fix = (
        f"Its context holds {stated.tokens:,}. {stated.fix}"
        if stated
        else "Raise the server's context length"
    )
    return Overflow(
        f"{settings.label}: the host counted {usage.input:,} tokens in a prompt of about {ours:,}, "
        f"and cut the prompt. {fix}, or use --fit.",
        usage,
    )


def _counts_more(theirs: int, recount: Callable[[int], int]) -> bool:
    first = recount(_WORDS)
    if first == theirs or _adds_the_words(theirs, first):
        return first > theirs
    # The host may have left out what it had cached. Two tests have the same part cached.
    return recount(3 * _WORDS) - first >= _WORDS


def _adds_the_words(before: int, after: int) -> bool:
    return _WORDS // 2 <= after - before <= 2 * _WORDS


def _padded(request: Request, words: int) -> Request:
    # Reasoning may be signed together with all that came before it.
    messages = [
        message._replace(reasoning=None) if message.reasoning else message for message in request.messages
    ]
    oldest = next((n for n, message in enumerate(messages) if message.role != "system"), 0)
    # No cache can hold a text that starts at random.
    text = f"{uuid4().hex[:8]}{' the' * words}\n{messages[oldest].content}"
    messages[oldest] = messages[oldest]._replace(content=text)
    return replace(request, messages=messages, tokens=request.tokens and request.tokens + words, reused=False)
