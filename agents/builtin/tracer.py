"""The solver for trace episodes: it replays what it reads, and keeps nothing but a `State`."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import dirname

from rulekeep.agents.builtin.one_pass import as_reply, from_memory
from rulekeep.agents.builtin.trace_search import look_up
from rulekeep.agents.model import Reply, Request
from rulekeep.tasks.live_wording import without_own_work
from rulekeep.tasks.messages import Message, ToolCall
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.trace.state import State, read_facts
from rulekeep.tasks.trace.trajectory import Ask
from rulekeep.tasks.trace.wording import first_folders, read_request, spell_answer

_MOVE = "trace_move"


@dataclass(frozen=True)
class View:
    """A request, divided at the last thing that the user said."""

    request: Request
    folders: list[str]
    history: Sequence[Message]
    ask: Ask | None
    turns: Sequence[Message]

    @classmethod
    def of(cls, request: Request) -> "View":
        prefix, *rest = without_own_work(request.messages)
        end = max(place for place, message in enumerate(rest) if message.role == "user") + 1
        folders = first_folders(prefix.content) or []
        return cls(request, folders, rest[:end], read_request(rest[end - 1].content), rest[end:])

    def offers(self, tool: str) -> bool:
        return any(spec.name == tool for spec in self.request.tools)

    @property
    def finished(self) -> bool:
        return any(call.id.startswith(_MOVE) for message in self.turns for call in message.tool_calls)

    def deliver(self, wanted: Sequence[tuple[str, str]]) -> Message:
        """The calls or the words for these files, each as `State.wanted` gives it."""
        if not self.ask or not wanted:
            return Message("assistant", "I cannot tell which files those are.")
        moves = [(now, self.ask.destination(then, now)) for then, now in wanted]
        if self.offers("shell"):
            commands = (
                f"mkdir -p {shlex.quote(dirname(to))} && mv {shlex.join([at, to])}" for at, to in moves
            )
            calls = [("shell", {"command": command}) for command in commands]
        elif self.offers("move_file"):
            calls = [("move_file", {"source": at, "destination": to}) for at, to in moves]
        else:
            return Message("assistant", f"{ANSWER_MARKER} {spell_answer(self.ask, [at for at, _ in moves])}")
        made = (ToolCall(f"{_MOVE}_{n}", name, json.dumps(given)) for n, (name, given) in enumerate(calls))
        return Message("assistant", tool_calls=tuple(made))


def is_trace(request: Request) -> bool:
    return any(first_folders(message.content) for message in request.messages[:1])


class Tracer:
    def reply(self, request: Request) -> Reply:
        return from_memory(self, request) or as_reply(self.answer("", request), request)

    def remember(self, prefix: Message, state: str, part: Sequence[Message]) -> str:
        return str(State(first_folders(prefix.content) or (), state).read(read_facts(part)))

    def answer(self, state: str, request: Request) -> Message:
        view = View.of(request)
        if view.finished or not view.ask:
            return Message("assistant", "Done.")
        tool = next(filter(view.offers, ("grep_history", "search_history")), None)
        if tool is None:
            known = State(view.folders, state).read(read_facts(view.history))
        elif isinstance(found := look_up(tool, view.folders, view.ask, view.turns), State):
            known = found
        else:
            return found
        return view.deliver(known.wanted(view.ask))
