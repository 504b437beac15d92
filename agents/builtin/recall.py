"""Lets a program look up procedures under `retrieval` and `files`, with the tools that a model would use."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall, parse_transcript

PAGE = re.compile(r"(.*)\n\[page \d+ of (\d+)\]", re.DOTALL)
EXCERPT = re.compile(r"^\[job (\d+), part (\d+) of \d+\]\n", re.MULTILINE)
_FILE = re.compile(r"^(history/\d+\.txt): ", re.MULTILINE)


class Recalled(NamedTuple):
    calls: tuple[ToolCall, ...]
    """The look-ups to make next. When there are none, `history` is all that can be had."""
    history: list[Message]
    """The jobs that the results in view show, in the order in which they happened."""


def recall(messages: Sequence[Message], tools: Sequence[ToolSpec], names: Sequence[str]) -> Recalled:
    """Find the jobs that mention any of `names`.

    It keeps no state and repeats no look-up, so a result that has left the view is lost to it.
    """
    offered = {tool.name for tool in tools}
    if not offered & {"search_history", "grep_history"}:
        return Recalled((), [])
    lookups = Lookups(messages)
    find = excerpts if "search_history" in offered else _grep
    found = find(lookups, list(dict.fromkeys(names)))
    return Recalled(tuple(lookups.wanted), parse_transcript("".join(found)))


class Lookups:
    """Answers from the results in view, and collects the calls that are yet to be made."""

    def __init__(self, messages: Sequence[Message]) -> None:
        results = {message.tool_call_id: message.content for message in messages if message.role == "tool"}
        calls = [call for message in messages for call in message.tool_calls]
        self._made = {(call.name, call.arguments): results.get(call.id, "") for call in calls}
        self._taken = {call.id for call in calls}
        self.wanted: list[ToolCall] = []

    def pages(self, tool: str, **arguments: str) -> Iterator[str]:
        page = last = 1
        while page <= last:
            text = json.dumps({**arguments, "page": page})
            if (tool, text) not in self._made:
                fresh = next(id_ for n in count() if (id_ := f"recall_{n}") not in self._taken)
                self._taken.add(fresh)
                self.wanted.append(ToolCall(fresh, tool, text))
            elif match := PAGE.fullmatch(self._made[tool, text]):
                last = int(match[2])
                yield match[1]
            page += 1


def excerpts(lookups: Lookups, names: Sequence[str]) -> list[str]:
    """The text of each job that a search for one of these finds, in order."""
    found: dict[int, dict[int, str]] = {}
    for name in names:
        for page in lookups.pages("search_history", query=name):
            _, *fields = EXCERPT.split(page)
            for job, part, text in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
                found.setdefault(int(job), {})[int(part)] = text.removesuffix("\n")
    return ["".join(text for _, text in sorted(parts.items())) for _, parts in sorted(found.items())]


def _grep(lookups: Lookups, names: Sequence[str]) -> list[str]:
    listings = ("".join(lookups.pages("grep_history", text=name)) for name in names)
    paths = sorted({path for listing in listings for path in _FILE.findall(listing)})
    return ["".join(lookups.pages("read_history", path=path)) for path in paths]
