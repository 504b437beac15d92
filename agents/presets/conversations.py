"""A stretch of history as each agent stores its conversation. The formats are private, hence the pins.

Each writer takes the messages, the place of the first in the whole history, and the size that the
conversation then has in the model's tokens. Agents decide by that recorded size when to compact.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from typing import TypeAlias
from uuid import UUID

from rulekeep.agents.models.wire import Json, arguments_object
from rulekeep.agents.relay.server import MODEL_NAME
from rulekeep.sandbox.paths import WORKSPACE
from rulekeep.tasks.messages import Message, to_chat

Writer: TypeAlias = Callable[[Sequence[Message], int, int], str]

CONVERSATION_ID = "00000000-0000-4000-8000-000000000000"
"""The presets' commands name it too."""


def chat(messages: Sequence[Message], start: int, tokens: int) -> str:
    return _lines(map(to_chat, messages))


def claude_code(messages: Sequence[Message], start: int, tokens: int) -> str:
    """The first line has no parent. The preset links it to whatever the conversation ends with."""
    common = {"isSidechain": False, "sessionId": CONVERSATION_ID, "cwd": WORKSPACE, "timestamp": _now()}
    lines: list[Json] = []
    last_reply = max((n for n, one in enumerate(messages, start) if one.role == "assistant"), default=None)
    for number, message in enumerate(messages, start):
        said: Json = {"role": "user", "content": message.content}
        if message.role == "tool":
            result = {
                "tool_use_id": message.tool_call_id,
                "content": message.content,
                "is_error": message.is_error,
            }
            said["content"] = [{"type": "tool_result", **result}]
        elif message.role == "assistant":
            blocks: list[Json] = [{"type": "text", "text": message.content}] if message.content else []
            for id_, name, arguments in message.tool_calls:
                blocks.append(
                    {"type": "tool_use", "id": id_, "name": name, "input": arguments_object(arguments)}
                )
            said = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": MODEL_NAME}
            said |= {"content": blocks, "stop_reason": "tool_use" if message.tool_calls else "end_turn"}
            said["usage"] = {"input_tokens": tokens * (number == last_reply), "output_tokens": 0}
        parent, uuid = lines[-1]["uuid"] if lines else None, str(UUID(int=number + 1, version=4))
        lines.append({"parentUuid": parent, "type": said["role"], "message": said, "uuid": uuid, **common})
    leaf = {"type": "last-prompt", "leafUuid": lines[-1]["uuid"], "sessionId": CONVERSATION_ID}
    return _lines([*lines, leaf])


def codex(messages: Sequence[Message], start: int, tokens: int) -> str:
    now = _now()
    meta = {"id": CONVERSATION_ID, "timestamp": now, "cwd": WORKSPACE, "originator": "codex_exec"}
    meta |= {"cli_version": "0", "source": "exec", "model_provider": MODEL_NAME}
    usage = dict.fromkeys(("cached_input_tokens", "output_tokens", "reasoning_output_tokens"), 0)
    usage |= {"input_tokens": tokens, "total_tokens": tokens}
    size = {"type": "token_count", "info": {"total_token_usage": usage, "last_token_usage": usage}}
    records: list[tuple[str, Json]] = [("session_meta", meta)] if start == 0 else []
    records += [record for message in messages for record in _codex_records(message)]
    records.append(("event_msg", size))
    return _lines({"timestamp": now, "type": kind, "payload": payload} for kind, payload in records)


def _codex_records(message: Message) -> Iterator[tuple[str, Json]]:
    if message.role == "tool":
        result = {"call_id": message.tool_call_id, "output": message.content}
        yield "response_item", {"type": "function_call_output", **result}
    elif message.content:
        part = {
            "type": "output_text" if message.role == "assistant" else "input_text",
            "text": message.content,
        }
        yield "response_item", {"type": "message", "role": message.role, "content": [part]}
    if message.role == "user":  # Codex lists only the conversations that have one of these.
        yield "event_msg", {"type": "user_message", "message": message.content}
    for id_, name, arguments in message.tool_calls:
        yield "response_item", {"type": "function_call", "call_id": id_, "name": name, "arguments": arguments}


def opencode(messages: Sequence[Message], start: int, tokens: int) -> str:
    """For `opencode import`, which adds to a session that it has. It orders all by ids that hold the time."""
    now, session = time.time_ns() // 1_000_000, "ses_" + CONVERSATION_ID.replace("-", "")
    ids = (f"{now * 4096 % 2**48:012x}{number:014}" for number in count())
    results = {message.tool_call_id: message for message in messages if message.role == "tool"}
    turns: list[Json] = []
    asked, used = "", {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    for message in (one for one in messages if one.role != "tool"):
        info: Json = {"id": f"msg_{next(ids)}", "sessionID": session, "role": message.role, "agent": "build"}
        model = {"providerID": MODEL_NAME, "modelID": MODEL_NAME}
        if message.role == "assistant":
            info |= model | {"parentID": asked, "mode": "build", "path": {"cwd": WORKSPACE, "root": "/"}}
            info |= {"cost": 0, "tokens": used, "finish": "tool-calls" if message.tool_calls else "stop"}
            info["time"] = {"created": now, "completed": now}
        else:
            asked = info["id"]
            info |= {"role": "user", "model": model, "time": {"created": now}}
        parts: list[Json] = [{"type": "text", "text": message.content}] if message.content else []
        for id_, name, arguments in message.tool_calls:
            state = {
                "status": "completed",
                "input": arguments_object(arguments),
                "output": results[id_].content,
            }
            state |= {"title": "", "metadata": {}, "time": {"start": now, "end": now}}
            parts.append({"type": "tool", "tool": name, "callID": id_, "state": state})
        where = {"sessionID": session, "messageID": info["id"]}
        turns.append({"info": info, "parts": [part | where | {"id": f"prt_{next(ids)}"} for part in parts]})
    for turn in [turn for turn in turns if "tokens" in turn["info"]][-1:]:
        turn["info"]["tokens"] = used | {"input": tokens, "total": tokens}
    about = {"id": session, "slug": "work", "projectID": "global", "directory": WORKSPACE, "title": "Work"}
    return json.dumps(
        {"info": about | {"version": "0", "time": {"created": now, "updated": now}}, "messages": turns}
    )


def _now() -> str:
    """Claude Code clears the tool results of a conversation that it takes for old."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _lines(records: Iterable[Json]) -> str:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


WRITERS: Mapping[str, Writer] = {
    "chat": chat,
    "claude-code": claude_code,
    "codex": codex,
    "opencode": opencode,
}
