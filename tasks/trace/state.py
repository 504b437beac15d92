"""All that a reader must keep to answer any request of a trace episode, and how messages change it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from rulekeep.tasks.fs.journal import Operation, effects
from rulekeep.tasks.messages import Message, ToolCall, parse_transcript
from rulekeep.tasks.trace.trajectory import DESTINATIONS, ROOT, Ask
from rulekeep.tasks.trace.wording import DELIVERED, NUMBERED, read_command, read_names, read_words

_DELIVERED_TO = tuple(f"{folder}/" for folder in DESTINATIONS.values())


class Delivery(NamedTuple):
    label: str
    folder: str
    names: Sequence[str]


Fact: TypeAlias = Operation | Delivery | str
"""Text opens a job, and is its change number, if it has one."""


def read_facts(messages: Sequence[Message]) -> Iterator[Fact]:
    failed = {
        message.tool_call_id
        for message in messages
        if message.role == "tool" and (message.content.startswith("Error: ") or "[exit " in message.content)
    }
    for message in messages:
        if message.role == "user" and (inner := parse_transcript(message.content)):
            yield from read_facts(inner)  # The history was sent as one transcript.
        elif message.role == "user":
            yield from _said(message.content)
        for call in message.tool_calls:
            operation = _called(call) if call.id not in failed and ROOT in call.arguments else None
            # Work on a request is undone. In a part of a history it can come without that request.
            if operation and not operation.target.startswith(_DELIVERED_TO):
                yield operation


def _said(text: str) -> Iterator[Fact]:
    # Some clients join the messages of one role, with a blank line between them.
    for line in ["", *text.split("\n")]:
        if not line:
            yield ""
        elif ROOT not in line:
            continue
        elif operation := read_words(line):
            yield operation
        elif found := DELIVERED.fullmatch(line):
            yield Delivery(found[1], found[2].strip('"'), read_names(found[3]))
        elif found := NUMBERED.fullmatch(line):
            yield found[1]


def _called(call: ToolCall) -> Operation | None:
    try:
        arguments = json.loads(call.arguments)
    except ValueError:  # It was cut at the edge of the view.
        return None
    if call.name in ("move_file", "copy_file"):
        return Operation("move" if call.name == "move_file" else "copy", *arguments.values())
    if call.name == "delete_path":
        return Operation("delete", arguments["path"])
    return read_command(arguments["command"]) if call.name == "shell" else None


def one_word(path: str) -> str:
    """For notes that are split at spaces. `unquote` reads it back."""
    return path.replace("%", "%25").replace(" ", "%20")


@dataclass(eq=False)
class Known:
    """A file's past."""

    seen: int = 0
    """A bit for each folder that it has been in."""
    paths: dict[str, str] = field(default_factory=dict)
    """Its delivery -> the name that it arrived under; a change number -> its path before that job."""


class State:
    """As text, it has a line for each folder, and one under it for each file."""

    def __init__(self, folders: Iterable[str], text: str = "") -> None:
        self.folders: dict[str, dict[str, Known]] = {} if text else {path: {} for path in folders}
        """In the order of their bits."""
        self.change = ""
        """The number of the job that is being read."""
        held: dict[str, Known] = {}
        for line in text.split("\n"):
            match line.split():
                case ["job", change] if not change.isdecimal():
                    self.change = change
                case [folder] if folder.endswith("/"):
                    held = self.folders[unquote(folder[:-1])] = {}
                case [name, seen, *paths] if seen.isdecimal():
                    past = dict(unquote(pair).partition("=")[::2] for pair in paths)
                    held[unquote(name)] = Known(int(seen), past)

    def __str__(self) -> str:
        lines = [f"job {self.change}"] if self.change else []
        for folder, files in self.folders.items():
            lines.append(f"{one_word(folder)}/")
            for name, file in files.items():
                fields = [name, str(file.seen), *map("=".join, file.paths.items())]
                lines.append(" ".join(map(one_word, fields)))
        return "\n".join(lines)

    def files(self) -> dict[str, Known]:
        return {f"{at}/{name}": file for at, files in self.folders.items() for name, file in files.items()}

    def read(self, facts: Iterable[Fact]) -> "State":
        """An operation on files that it does not know changes nothing."""
        for fact in facts:
            if isinstance(fact, str):
                self.change = fact
            elif isinstance(fact, Delivery):
                for name in fact.names:
                    self.put(f"{fact.folder}/{name}", Known(paths={fact.label: name}))
            elif fact.source in self.folders and not self._is_file(fact.source):
                self.folders = {fact.target if at == fact.source else at: f for at, f in self.folders.items()}
            else:
                self._do(fact)
        return self

    def put(self, path: str, file: Known) -> None:
        folder, _, name = path.rpartition("/")
        self.folders.setdefault(folder, {})[name] = file
        file.seen |= self.bit(folder)

    def bit(self, folder: str) -> int:
        return 1 << list(self.folders).index(folder) if folder in self.folders else 0

    def wanted(self, ask: Ask) -> list[tuple[str, str]]:
        """For each file that is asked for, in order: its name or path then, and its path now."""
        if ask.kind == "gather":
            return sorted((at, at) for at, file in self.files().items() if file.seen & self.bit(ask.subject))
        return sorted((f.paths[ask.subject], at) for at, f in self.files().items() if ask.subject in f.paths)

    def _is_file(self, path: str) -> bool:
        """In a real history, a file can take the path of a folder that is gone."""
        folder, _, name = path.rpartition("/")
        return name in self.folders.get(folder, ())

    def _do(self, operation: Operation) -> None:
        for before, after in effects(operation, self.folders) or ():
            folder, _, name = before.rpartition("/")
            file = Known() if operation.verb == "copy" else self.folders[folder].pop(name)
            if self.change and operation.verb == "move":
                file.paths.setdefault(self.change, before.removeprefix(f"{ROOT}/"))
            if after:
                self.put(after, file)
