"""What the three wire protocols share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NoReturn, TypeAlias

from rulekeep.agents.model import Reply, Request
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.tasks.messages import Message

Json: TypeAlias = dict[str, Any]

DONE = "done"
"""The type of the event that stands for a stream's closing `[DONE]`."""


class Wire(ABC):
    """One protocol's translation of requests and replies. It does no I/O."""

    path: str
    least_output = 1

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._fields = {"model": settings.model, **settings.request_fields()}

    @abstractmethod
    def encode(self, request: Request, stream: bool) -> bytes: ...

    @abstractmethod
    def assemble(self, events: Iterable[Json]) -> Json:
        """The response that a stream spells out. Raises `HostFailure` if the stream ends early."""

    @abstractmethod
    def decode(self, response: Json) -> Reply: ...

    def _wants_cache(self, request: Request) -> bool:
        """A cache write costs a quarter more than plain input, which is waste for a prompt sent once."""
        cache = self._settings.cache
        return bool(request.tools or request.reused) if cache is None else cache


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))
_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def to_json(value: object) -> bytes:
    # A model can write half a surrogate pair, for which a host would refuse the whole request.
    return _ENCODER.encode(value).encode(errors="replace")


def items_json(items: Sequence[Json]) -> bytes:
    """The inside of a JSON array, so that a history encoded once can be joined to each new turn."""
    return to_json(items)[1:-1]


def body_json(fields: Mapping[str, Any], key: str, past: bytes, turns: Sequence[Json]) -> bytes:
    comma = b"," if past and turns else b""
    return b"".join((to_json(fields)[:-1], f',"{key}":['.encode(), past, comma, items_json(turns), b"]}"))


def json_object(text: str) -> Json | None:
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def arguments_object(arguments: str) -> Json:
    """Arguments fit to send back. Hosts refuse a history that holds malformed ones."""
    value = json_object(arguments)
    return {"malformed_arguments": arguments} if value is None else value


def as_written(arguments: object) -> str:
    """Some hosts send the object itself in place of its text, or null for none."""
    return (
        arguments if isinstance(arguments, str) else "" if arguments is None else to_json(arguments).decode()
    )


def arguments_text(arguments: str) -> str:
    return json.dumps(arguments_object(arguments)) if json_object(arguments) is None else arguments


def join_neighbours(messages: Iterable[Message]) -> list[Message]:
    """Runs of user or system messages as one each, since many chat templates insist on taking turns."""
    joined: list[Message] = []
    for role, run in groupby(messages, lambda message: message.role):
        if role in ("user", "system"):
            joined.append(Message(role, "\n\n".join([message.content for message in run])))
        else:
            joined += run
    return joined


def not_to_replay(reasoning: Mapping[str, Any]) -> Json:
    """For a reply that was cut down. Two protocols send back a copy of the whole with its reasoning."""
    return {f"unsent_{key}" if key in ("blocks", "items") else key: value for key, value in reasoning.items()}


def shared_length(sequences: Sequence[Sequence[object]]) -> int:
    """The length of the longest prefix that all the sequences have."""
    columns = enumerate(zip(*sequences, strict=False))
    return next((n for n, column in columns if len(set(column)) > 1), min(map(len, sequences)))
