"""Reads agents' logs: OpenAI's and Anthropic's messages, ATIF, and SWE-agent's files."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.imported.turns import Turn, is_message, read_turns

MAX_LOG_FILES = 10_000
MAX_LOG_BYTES = 200_000_000
"""Of all the files together."""
SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")
_LISTS = ("messages", "history", "steps", "input", "items", "data", "output")
_GAP = re.compile(r"[\s\ufeff]*")
_FORMATS = "OpenAI or Anthropic messages, ATIF or a SWE-agent file, as JSON or JSON Lines"
_OUR_PREFIXES = ("You look after the shared files of", "This is a log of the shared files of")


class Logs(NamedTuple):
    conversations: list[list[Turn]]
    remarks: list[str]
    """What was left out."""

    def digest(self) -> str:
        """Of what is said, so that a copy in another layout or encoding is the same."""
        return sha256(json.dumps(self.conversations, default=vars).encode()).hexdigest()


@dataclass
class _Found:
    """The messages in one file."""

    whole: list[list[Any]] = field(default_factory=list)
    loose: list[Any] = field(default_factory=list)
    """Those that stand one to a line, and together are one conversation."""

    def add(self, record: Any) -> None:
        if isinstance(record, list):
            inner = _Found()
            for one in record:
                inner.add(one)
            self.whole += [*inner.whole, inner.loose]
        elif not isinstance(record, dict):
            return
        elif is_message(record):
            self.loose.append(record)
        elif lists := [record[name] for name in _LISTS if isinstance(record.get(name), list)]:
            if record.get("object") == "response" and len(lists) == 1:
                self.loose += filter(is_message, lists[0])
            else:
                self.add([message for messages in lists for message in messages])
        elif isinstance(choices := record.get("choices"), list):
            self.add(choices[0] if choices else None)
        else:  # Programs wrap a message in a line of their own, and Claude Code adds where it was working.
            wrapped = next(filter(None, map(record.get, ("message", "payload", "request", "body"))), None)
            self.add({"cwd": record.get("cwd")} | wrapped if isinstance(wrapped, dict) else None)


def read_logs(source: Path, refuse_episodes: bool = False) -> Logs:
    """A file, or the logs at any depth in a folder, in the order of their paths."""
    conversations: list[list[Turn]] = []
    remarks: list[str] = []
    for path in _files(source):
        found, text = _Found(), _text(path)
        # The whole text is searched, since a system prompt is often no message.
        if refuse_episodes and any(prefix in text for prefix in _OUR_PREFIXES):
            raise InputError(
                f"{path} holds a log of a rulekeep episode, which could give an answer away. Remove that log."
            )
        try:
            for record in _records(text, path, remarks):
                found.add(record)
            read = [turns for messages in (*found.whole, found.loose) if (turns := read_turns(messages))]
        except RecursionError:
            raise InputError(f"{path} is nested too deeply to be a log. Give {_FORMATS}.") from None
        except (AttributeError, TypeError) as error:
            raise InputError(
                f"{path} has a message of an unknown shape ({error}). Give {_FORMATS}."
            ) from None
        if not read:
            remarks.append(f"{path} holds no messages, and is left out.")
        # A proxy logs the whole conversation again with each request.
        conversations += [turns for turns, later in pairwise([*read, []]) if later[: len(turns)] != turns]
    if not conversations:
        raise InputError(f"{source} holds no messages of an agent. Give {_FORMATS}.")
    return Logs(conversations, remarks)


def _files(source: Path) -> list[Path]:
    try:
        paths = [source]
        if source.is_dir():
            logs = (path for path in source.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
            shown = (path for path in logs if not any(p[0] == "." for p in path.relative_to(source).parts))
            paths = sorted(islice(shown, MAX_LOG_FILES + 1))
        size = sum(path.stat().st_size for path in paths)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error
    if not paths:
        raise InputError(f"{source} holds no logs: no file in it ends in {', '.join(SUFFIXES)}.")
    if len(paths) > MAX_LOG_FILES or size > MAX_LOG_BYTES:
        raise InputError(
            f"{source} is over the limit of {MAX_LOG_FILES:,} logs or {MAX_LOG_BYTES:,} bytes. Give fewer."
        )
    return paths


def _records(text: str, path: Path, remarks: list[str]) -> Iterator[Any]:
    """Each JSON value in a file, whether there is one, one to a line, or several end to end."""
    decoder, place = json.JSONDecoder(strict=False), 0
    while (start := _GAP.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        try:
            record, place = decoder.raw_decode(text, start)
        except ValueError as error:
            if place and "\n" not in text[start:].rstrip():
                line = text.count("\n", 0, start) + 1
                remarks.append(
                    f"The last line of {path}, line {line:,}, is cut short or damaged, and is left out."
                )
                return
            raise InputError(f"{path} is not JSON, or is cut short: {error}. Give {_FORMATS}.") from None
        yield record


def _text(path: Path) -> str:
    """JSON names its own encodings. A guess at one would misread a file that is cut within a character."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_LOG_BYTES + 1)
        if len(data) > MAX_LOG_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_LOG_BYTES:,} bytes. Split it.")
        text = codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8: {error}. Unpack it, or save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
