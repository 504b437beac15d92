"""One form for the messages of every kind of log: turns, whose calls hold their results."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

_ROLES = {"agent": "assistant", "developer": "system", "function": "tool", "human": "user"}
_MOST_OPEN = 500
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class LoggedCall:
    name: str
    arguments: dict[str, Any]
    folder: str | None = None
    """Where the agent was working, if the log says."""
    result: str | None = field(default=None, compare=False)
    failed: bool = field(default=False, compare=False)


@dataclass
class Turn:
    role: str
    text: str
    calls: list[LoggedCall] = field(default_factory=list)


def is_message(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    is_step = "source" in record and "message" in record and not isinstance(record["message"], dict)
    return is_step or "role" in record or str(record.get("type")).endswith(("_call", "_call_output"))


def read_turns(messages: Iterable[Mapping[str, Any]]) -> list[Turn]:
    reader = _Reader()
    for message in messages:
        if not message.get("is_demo"):
            reader.read(message)
    return [turn for turn in reader.turns if turn.text or turn.calls]


class _Reader:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._open: list[tuple[Any, LoggedCall]] = []
        """The calls that wait for a result, with their ids. Real logs use an id more than once."""
        self._folder: str | None = None
        self._acted = False

    def read(self, message: Mapping[str, Any]) -> None:
        kind, named = (
            str(message.get("type")),
            str(message.get("role", message.get("source"))).strip().lower(),
        )
        role, content = _ROLES.get(named, named), message.get("content", message.get("message"))
        self._folder = message["cwd"] if isinstance(message.get("cwd"), str) else None
        acted, self._acted = self._acted, False
        if kind.endswith("_call_output"):
            output, failed = message.get("output"), message.get("status") == "failed"
            self._result(message.get("call_id", message.get("id")), output, failed)
        elif kind.endswith("_call"):
            given: Any = next(
                filter(None, map(message.get, ("arguments", "action", "operation", "input"))), {}
            )
            self._call(message.get("call_id"), message.get("name") or kind.removesuffix("_call"), given)
        elif role == "tool" or (acted and role == "user"):
            [call_id, *_] = message.get("tool_call_ids") or [message.get("tool_call_id")]
            self._result(call_id, content, bool(message.get("is_error")))
        else:
            self._turn(role, content, message)

    def _turn(self, role: str, content: Any, message: Mapping[str, Any]) -> None:
        blocks = [one for one in content if isinstance(one, dict)] if isinstance(content, list) else []
        for block in blocks:
            if block.get("type") == "tool_result":
                self._result(block.get("tool_use_id"), block.get("content"), bool(block.get("is_error")))
        self.turns.append(Turn("assistant" if message.get("tool_calls") else role, _text(content).strip()))
        for block in blocks:
            if block.get("type") == "tool_use":
                self._call(block.get("id"), block.get("name"), block.get("input"))
        calls = message.get("tool_calls") or filter(None, [message.get("function_call")])
        for call in calls:
            inner = call.get("function") or call
            name = inner.get("name", inner.get("function_name"))
            self._call(call.get("id", call.get("tool_call_id")), name, inner.get("arguments"))
        if not self.turns[-1].calls and isinstance(action := message.get("action"), str):
            # SWE-agent without function calling: the next message of the user is the result.
            self._call(None, "bash", {"command": action.strip()})
            self._acted = True
        if isinstance(observation := message.get("observation"), dict):
            for result in observation.get("results") or ():
                failed = bool((result.get("extra") or {}).get("is_error"))
                self._result(result.get("source_call_id"), result.get("content"), failed)

    def _call(self, call_id: Any, name: Any, given: Any) -> None:
        if isinstance(given, str):
            try:
                given = json.loads(given)
            except ValueError:
                given = {"input": given}
        if not self.turns or self.turns[-1].role != "assistant":
            self.turns.append(Turn("assistant", ""))
        call = LoggedCall(str(name), _tidied(given) if isinstance(given, dict) else {}, self._folder)
        self.turns[-1].calls.append(call)
        self._open.append((call_id, call))
        del self._open[:-_MOST_OPEN]

    def _result(self, call_id: Any, content: Any, failed: bool) -> None:
        """One that names no call belongs to the only call of the last turn, or to none."""
        waiting = [place for place, (own, _) in enumerate(self._open) if own == call_id]
        if not waiting and call_id is None and self._open and self.turns[-1].calls == [self._open[-1][1]]:
            waiting = [-1]
        if waiting:
            _, call = self._open.pop(waiting[-1])
            plain = isinstance(content, str) or content is None or content == []
            call.result = _text(content) or ("" if plain or _has_text(content) else json.dumps(content))
            call.failed = failed


def _tidied(value: Any) -> Any:
    """A call's arguments, alike however they were ordered and spelt."""
    if isinstance(value, dict):
        return {_text(name): _tidied(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return [*map(_tidied, value)]
    return _text(value) if isinstance(value, str) else value


def _has_text(content: Any) -> bool:
    return isinstance(content, list) and any(isinstance(one, dict) and "text" in one for one in content)


def _text(content: Any) -> str:
    """Of a string or a list of blocks. Images and hidden reasoning are left out."""
    if isinstance(content, list):
        return "\n".join(
            filter(None, (_text(one.get("text") if isinstance(one, dict) else one) for one in content))
        )
    if not isinstance(content, str):
        return ""
    # On macOS, one file's name is written both with its accents apart and with them joined.
    return unicodedata.normalize("NFC", _SURROGATE.sub("?", content).replace("\r\n", "\n"))
