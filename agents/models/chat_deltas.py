"""Puts a Chat Completions message together from the pieces of a stream, in whatever shape they come."""

from rulekeep.agents.models.wire import Json, as_written, json_object

REASONING_TEXTS = ("reasoning_content", "reasoning", "encrypted_content")


def texts_of(chat: Json) -> dict[str, str]:
    """Those of a message or a delta. Mistral sends `content` as typed chunks, thinking among them."""
    texts = {field: _text(chat.get(field)) for field in ("content", "refusal", *REASONING_TEXTS)}
    chunks = chat["content"] if isinstance(chat.get("content"), list) else ()
    if thought := "".join(_text(chunk.get("thinking")) for chunk in chunks if isinstance(chunk, dict)):
        texts["thinking"] = thought
    return texts


def _text(value: object) -> str:
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("text")) if value.get("type") not in ("thinking", "reasoning") else ""
    return "" if value is None else str(value)


def add_delta(message: Json, delta: Json) -> None:
    for field, text in texts_of(delta).items():
        if text:
            message[field] = message.get(field, "") + text
    for part in delta.get("tool_calls") or ():
        _add_call_part(message["tool_calls"], part)
    for part in delta.get("reasoning_details") or ():
        _add_detail(message["reasoning_details"], part)


def _add_call_part(calls: list[Json], part: Json) -> None:
    index, id_, function = part.get("index"), part.get("id"), part.get("function") or {}
    call = next((call for call in reversed(calls) if call["index"] == index), None)
    if call is None or _opens_another(call, id_, function):
        call = {"index": index, "id": None, "function": {"name": "", "arguments": ""}}
        calls.append(call)
    call["id"] = call["id"] or id_
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["extra_content"] = part.get("extra_content") or call.get("extra_content")
    # An empty object may stand in the first part, for the text that follows.
    call["function"]["arguments"] += as_written(function.get("arguments") or None)


def _opens_another(call: Json, id_: str | None, function: Json) -> bool:
    """Some hosts give every call the same index, and some repeat a call's name in each of its parts."""
    if not function.get("name"):
        return False
    if id_ and call["id"] and id_ != call["id"]:
        return True
    return (
        as_written(function.get("arguments")).startswith("{")
        and json_object(call["function"]["arguments"]) is not None
    )


def _add_detail(details: list[Json], part: Json) -> None:
    """Text arrives in pieces, and its signature holds only for the whole."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
    last = details[-1] if details else {}
    if field and all(last.get(key) == part.get(key) for key in ("type", "index")):
        text = (last.get(field) or "") + (part.get(field) or "")
        last |= {key: value for key, value in part.items() if value} | {field: text}
    else:
        details.append(part)
