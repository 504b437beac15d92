"""Tool calls with ids and names that a host will take back."""

import re
from collections.abc import Sequence, Set
from hashlib import blake2b
from uuid import uuid4

from rulekeep.agents.models.quirks import CallIds
from rulekeep.tasks.messages import Message, ToolCall

UNNAMED = "unnamed"
_NAME = re.compile(r"\s*(?:functions\.)?([\w-]{1,64})(?::\d+|<\|.*|\s*)", re.ASCII | re.DOTALL)
"""Some hosts leave a part of the model's markup round the name."""
_ID_FIELDS = {"tool_use": "id", "function_call": "call_id"}
_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


def ids_in(messages: Sequence[Message]) -> set[str]:
    return {call.id for message in messages for call in message.tool_calls}


def mended(message: Message, *taken: Set[str]) -> Message:
    """A reply whose calls all have an id of their own, and a name. A made-up name gets a tool error."""
    calls: list[ToolCall] = []
    for id_, name, arguments in message.tool_calls:
        usable = (
            id_ and isinstance(id_, str) and not any(id_ in ids for ids in (*taken, {c.id for c in calls}))
        )
        named = _NAME.fullmatch(str(name or ""))
        calls.append(
            ToolCall(id_ if usable else f"call_{uuid4().hex[:16]}", named[1] if named else UNNAMED, arguments)
        )
    # Two protocols send back the host's own copy of each call, among its reasoning.
    reasoning = message.reasoning or {}
    copies = [
        one for one in reasoning.get("blocks") or reasoning.get("items") or () if one["type"] in _ID_FIELDS
    ]
    for copy, call in zip(copies, calls, strict=False):
        copy |= {_ID_FIELDS[copy["type"]]: call.id, "name": call.name}
    return message._replace(tool_calls=tuple(calls))


def with_ids(messages: Sequence[Message], form: CallIds, before: int) -> list[Message]:
    """Whole turns, with their ids in a model's own form. `before` counts the calls that precede them."""
    ids: dict[str | None, str] = {}
    renamed = []
    for message in messages:
        for number, call in enumerate(message.tool_calls, before):
            ids[call.id] = _nine(call.id) if form == "nine characters" else f"functions.{call.name}:{number}"
        before += len(message.tool_calls)
        calls = tuple(call._replace(id=ids[call.id]) for call in message.tool_calls)
        answered = ids.get(message.tool_call_id, message.tool_call_id)
        renamed.append(message._replace(tool_calls=calls, tool_call_id=answered))
    return renamed


def _nine(id_: str) -> str:
    if re.fullmatch("[a-zA-Z0-9]{9}", id_):
        return id_
    digest = blake2b(id_.encode(errors="replace"), digest_size=9).digest()
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest)
