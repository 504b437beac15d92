"""`rulekeep doctor --model`: a few short calls that show whether a run on a model would be sound."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from uuid import uuid4

from rulekeep.agents.model import Model, ModelError, Overflow, Reply, Request, Usage
from rulekeep.agents.models.markup import UNPARSED_FIX, call_markup
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget import prices
from rulekeep.report.words import counted, dollars
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.tasks.messages import Message, ToolCall

_OUTPUT = 2000
_RETRIES = 2
_SHORT_CALLS = 5
"""At most: a question, the history in three forms, and a tool's result."""
_SHORT = Usage(600, 100)
_LONG = {False: 6000, True: 1500}
"""The tokens in the prompt that is cached, by whether a server is the user's. Claude may need 4,096."""
_SENTENCE, _SENTENCE_TOKENS = "The clerk filed the letter and went home early. ", 10
_OTHER_FORMS = {"--tool-calls prompted": {"tool_calls": "prompted"}, "--history text": {"history": "text"}}


class Finding(NamedTuple):
    subject: str
    is_ready: bool | None
    """None is worth knowing, but no fault."""
    detail: str


class Checkup:
    def __init__(self, settings: ModelSettings) -> None:
        if settings.preset.protocol in ("builtin", "plugin"):
            raise InputError(f"{settings.name} has no host to try. Name a hosted model, or an hf/ one.")
        self._limit = settings.max_output or _OUTPUT + settings.thinking_budget
        self._settings = settings.model_copy(update={"max_output": self._limit, "max_retries": _RETRIES})
        self._long = _LONG[settings.preset.self_hosted or not settings.preset.hosted]
        self._replies: list[Reply] = []
        self._models: dict[tuple[str, str], Model] = {}

    def quote(self) -> str:
        written = Usage(self._long, _SHORT.output, cache_write=self._long)
        calls = [*[_SHORT] * _SHORT_CALLS, written, written]
        likely, high = self._cost(calls), self._cost([call._replace(output=self._limit) for call in calls])
        size = f"Up to {len(calls)} calls, with about {sum(call.input for call in calls):,} tokens of input"
        if high is None:
            return f"{size}. The price of {self._settings.label} is not listed."
        return (
            f"{size}: about {dollars(likely)}, or {dollars(high)} at the output limit."
            if high
            else f"{size}: free."
        )

    def bill(self) -> str:
        usages = [reply.usage for reply in self._replies]
        used = f"{counted(len(usages), 'call')} answered, {sum(u.input + u.output for u in usages):,} tokens"
        return f"{used}, {dollars(cost)}." if (cost := self._cost(usages)) else f"{used}."

    def findings(self) -> Iterator[Finding]:
        # The findings say all that the client would warn of.
        quiet = logging.getLogger("rulekeep.agents.models")
        level = quiet.level
        quiet.setLevel(logging.ERROR)
        try:
            yield from self._findings()
        finally:
            quiet.setLevel(level)

    def _findings(self) -> Iterator[Finding]:
        try:
            first = self._ask(Request([Message("user", "What is 17 times 23? Answer with the number.")]))
        except (InputError, ModelError, Overflow) as error:
            yield Finding("key, address", False, str(error))
            return
        yield Finding("key, address", True, f"{first.served or self._settings.model} answers.")
        yield _usage(first.usage)
        yield self._context()
        yield from self._tools()
        yield self._thinking()
        yield self._caching()

    def _context(self) -> Finding:
        stated = None
        if self._settings.preset.hosted:
            with suppress(ConnectionError):
                stated = prices.served_window(self._settings)
        if stated and stated.cuts:
            cut = f"The server cuts a prompt to {stated.tokens:,} tokens. A longer episode is an overflow."
            return Finding("context", None, f"{cut} {stated.fix}, or use --fit.")
        if tokens := stated.tokens if stated else prices.window(self._settings):
            return Finding(
                "context", True, f"{tokens:,} tokens, {'says the server' if stated else 'as listed'}."
            )
        return Finding("context", None, "It is neither listed nor stated. For --fit, give --window.")

    def _tools(self) -> Iterator[Finding]:
        request = _filing()
        try:
            reply = self._ask(request)
        except (ModelError, Overflow) as error:
            yield Finding("history", False, f"{error} {self._mend(request)}")
            return
        yield Finding("history", True, "It takes past turns that it did not write.")
        message = reply.message
        if not message.tool_calls:
            if markup := call_markup(message.content) or call_markup(message.reasoning):
                said = f"The server left a call in {markup} markup as text. {UNPARSED_FIX}"
            elif reply.stop == "length":
                said = f"It made no call within {self._limit:,} tokens. Raise --max-output."
            else:
                said = f"It made no call, and said {message.content[:80]!r}. {self._mend(request)}"
            yield Finding("tools", False, said)
            return
        results = [Message("tool", "Moved.", tool_call_id=call.id) for call in message.tool_calls]
        try:
            self._ask(replace(request, messages=[*request.messages, message, *results]))
        except (ModelError, Overflow) as error:
            yield Finding("tools", False, f"It refuses its own call back. {error} Try --tool-calls prompted.")
        else:
            yield Finding("tools", True, f"It called {message.tool_calls[0].name}, and took the result.")

    def _mend(self, request: Request) -> str:
        """A flag is named only once it has been seen to help."""
        for flag, change in _OTHER_FORMS.items():
            if (other := self._settings.model_copy(update=change)) != self._settings:
                with suppress(ModelError, Overflow):
                    if self._ask(request, other).message.tool_calls:
                        return f"With {flag} it makes the call."
        return "Neither --tool-calls prompted nor --history text brought a call. --tools none needs no calls."

    def _thinking(self) -> Finding:
        thought = [reply for reply in self._replies if reply.message.reasoning or reply.usage.reasoning]
        asked = self._settings.thinking
        if not thought:
            fix = "Try --thinking high, and check that the model can think."
            return Finding("thinking", not asked, "No reply shows any reasoning." + f" {fix}" * bool(asked))
        if asked is False:
            return Finding("thinking", False, "It thinks though it was told not to. Leave --thinking out.")
        if any(reply.stop == "length" for reply in thought):
            cut = f"It was still thinking after {self._limit:,} tokens. In a run, leave --max-output out."
            return Finding("thinking", None, cut)
        tokens = sum(reply.usage.reasoning for reply in thought)
        amount = f", for {tokens:,} tokens in all" if tokens else ""
        return Finding("thinking", True, f"It thinks{amount}. That is kept apart from its answers.")

    def _caching(self) -> Finding:
        # A fresh start, or an earlier checkup would have cached it.
        text = f"Note {uuid4().hex[:8]}. {_SENTENCE * (self._long // _SENTENCE_TOKENS)}"
        past = [Message("user", text), Message("assistant", "Noted.")]
        request = Request(
            [*past, Message("user", "Who went home? Answer in two words.")], past=2, reused=True
        )
        try:
            first, second = self._ask(request).usage, self._ask(request).usage
        except (ModelError, Overflow) as error:
            return Finding("caching", False, str(error))
        if second.cache_read:
            return Finding(
                "caching", True, f"A repeat read {second.cache_read:,} of {second.input:,} tokens from it."
            )
        if second.input < first.input / 2:
            counts = f"{first.input:,} tokens, then {second.input:,} for a repeat"
            return Finding("caching", None, f"It counts only what is not cached: {counts}.")
        return Finding(
            "caching", None, "A repeat reported no cached tokens. Estimates assume a cache that works."
        )

    def _ask(self, request: Request, settings: ModelSettings | None = None) -> Reply:
        settings = settings or self._settings
        form = settings.history, settings.tool_calls
        # A client that fails may refuse all further calls, so it is not kept.
        model = self._models.pop(form, None) or open_model(settings)
        self._replies.append(model.reply(request))
        self._models[form] = model
        return self._replies[-1]

    def _cost(self, usages: list[Usage]) -> float | None:
        costs = [prices.cost(self._settings, usage) for usage in usages]
        return None if None in costs else sum(cost or 0 for cost in costs)


def _usage(usage: Usage) -> Finding:
    if usage.input:
        return Finding("usage", True, f"It counted {usage.input:,} tokens in and {usage.output:,} out.")
    unseen = "It reports no token counts, so costs are estimates and a cut prompt would go unseen."
    return Finding("usage", False, f"{unseen} Give --window and --fit.")


def _filing() -> Request:
    past = [Message("system", "You file things, with the tool.")]
    for number, name in enumerate(("a.txt", "b.txt", "c.txt")):
        arguments = json.dumps({"source": f"inbox/{name}", "destination": f"done/{name}"})
        call = ToolCall(f"call_{number}_0", "move_file", arguments)
        past += [
            Message("user", f"File inbox/{name}."),
            Message("assistant", "" if number else "Filing it.", (call,)),
            Message("tool", "Moved.", tool_call_id=call.id),
            Message("assistant", "Filed."),
        ]
    tools = [tool for tool in FILE_TOOLS if tool.name == "move_file"]
    return Request([*past, Message("user", "File inbox/d.txt.")], tools, past=len(past))
