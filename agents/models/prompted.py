"""`--tool-calls prompted`: tools described in the prompt and called in text, for models with no tool API."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rulekeep.agents.model import Model, Reply, Request
from rulekeep.agents.models.memo import HistoryMemo
from rulekeep.agents.models.wire import json_object, not_to_replay
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall

# These are the tags that most open models were tuned on.
_CALL, _CALL_END = "<tool_call>", "</tool_call>"
_RESULT, _RESULT_END = "<tool_response>", "</tool_response>"
_OFFER = "\n\nYou can call these tools:\n"
_HOW = (
    f'\nTo call one, write {_CALL}{{"name": "NAME", "arguments": {{"KEY": "VALUE"}}}}{_CALL_END}. You may '
    f"make several calls in one reply. Then stop: each result comes back in {_RESULT} tags. "
    "When the work is done, reply with no call."
)
_TAG = re.compile(f"{_CALL}|{_RESULT}")
_FENCE = re.compile(r"\s*(?:```(?:json)?\s*)?")
_ANOTHER = re.compile(r'[\s,]*(?=\{\s*"name")')
_NAME = re.compile(r'"name"\s*:\s*"([\w-]+)"')
_RESULTS = re.compile(f"{_RESULT}\n(.*?)\n{_RESULT_END}(?:\n\n|\\Z)", re.DOTALL)


class PromptedTools:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._past = HistoryMemo(_in_text)

    def reply(self, request: Request) -> Reply:
        past = request.past
        messages = self._past(request.messages[:past]) + _in_text(request.messages[past:])
        if not request.tools:
            return self._model.reply(replace(request, messages=messages))
        if messages[0].role != "system":
            messages.insert(0, Message("system"))
            past += 1
        messages[0] = _with_offer(messages[0], request.tools)
        reply = self._model.reply(
            replace(request, messages=messages, tools=(), past=past, reused=True, cached=0)
        )
        message, ran_on = _with_calls(reply.message, f"p{len(messages)}")
        if ran_on and message.reasoning:
            message = message._replace(reasoning=not_to_replay(message.reasoning))
        # A native API would have stopped before the made-up results, and so never reached the limit.
        whole = reply.stop == "end" or (reply.stop == "length" and ran_on)
        return replace(reply, message=message, stop="tools" if message.tool_calls and whole else reply.stop)


def _with_offer(system: Message, tools: Sequence[ToolSpec]) -> Message:
    listed = "\n".join(json.dumps(tool._asdict()) for tool in tools)
    return Message("system", system.content + _OFFER + listed + _HOW)


def _in_text(messages: Sequence[Message]) -> list[Message]:
    return [_written(m) if m.tool_calls or m.role == "tool" else m for m in messages]


def _written(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", f"{_RESULT}\n{message.content}\n{_RESULT_END}")
    lines = [message.content] if message.content else []
    for call in message.tool_calls:
        body = call.arguments
        if json_object(body) is not None:
            body = f'{{"name": {json.dumps(call.name)}, "arguments": {body}}}'
        lines.append(_CALL + body + _CALL_END)
    return message._replace(content="\n".join(lines), tool_calls=())


def _with_calls(message: Message, id_prefix: str) -> tuple[Message, bool]:
    """The message with its written calls made real, and whether it ran on to make up their results."""
    text, position = message.content, 0
    prose: list[str] = []
    calls: list[ToolCall] = []
    while (tag := _TAG.search(text, position)) and tag[0] == _CALL:
        prose.append(text[position : tag.start()])
        bodies, position = _call_bodies(text, tag.end())
        for body in bodies:
            calls.append(ToolCall(f"{id_prefix}_{len(calls)}", *_name_and_arguments(body)))
    if not calls:
        return message, False
    prose.append(text[position : tag.start() if tag else None])
    content = "\n".join(filter(None, map(str.strip, prose)))
    return message._replace(content=content, tool_calls=tuple(calls)), tag is not None


def _call_bodies(text: str, start: int) -> tuple[list[str], int]:
    """The text of each call in the tag that opens at `start`, and where it ends. It may not be closed."""
    fence = _FENCE.match(text, start)
    start = fence.end() if fence else start
    bodies = []
    while (value_end := _value_end(text, start)) > start and (more := _ANOTHER.match(text, value_end)):
        bodies.append(text[start:value_end])
        start = more.end()
    following = _TAG.search(text, value_end)
    limit = following.start() if following else len(text)
    closing = text.find(_CALL_END, value_end, limit)
    end, resume = (limit, limit) if closing < 0 else (closing, closing + len(_CALL_END))
    return [*bodies, text[start : value_end if value_end > start else end].strip()], resume


def _value_end(text: str, start: int) -> int:
    """A string argument may itself hold a tag, so the JSON says where it ends. `start` if it is malformed."""
    try:
        return json.JSONDecoder().raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return start


def _name_and_arguments(body: str) -> tuple[str, str]:
    call = json_object(body)
    if call is None:
        # The sandbox answers malformed arguments with a tool error, as it does for a native call.
        name = _NAME.search(body)
        return name[1] if name else "", body
    arguments = call.get("arguments", call.get("parameters", {}))
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return str(call.get("name", "")), text


class WritesPromptedCalls:
    """The other end: lets a program that makes native calls read and write the tags."""

    def __init__(self, program: Model) -> None:
        self._program = program

    def reply(self, request: Request) -> Reply:
        system, offered, offer = request.messages[0].content.rpartition(_OFFER)
        if not offered:
            return self._program.reply(request)
        tools = [ToolSpec(**json.loads(line)) for line in offer.removesuffix(_HOW).split("\n")]
        messages = [Message("system", system), *_native(request.messages[1:])]
        reply = self._program.reply(replace(request, messages=messages, tools=tools))
        return replace(
            reply, message=_written(reply.message), stop="end" if reply.stop == "tools" else reply.stop
        )


def _native(messages: Sequence[Message]) -> Iterator[Message]:
    waiting: list[ToolCall] = []
    for number, message in enumerate(messages):
        if message.role == "assistant":
            message, _ = _with_calls(message, f"p{number}")
            waiting = list(message.tool_calls)
            yield message
            continue
        position = 0
        while waiting and (result := _RESULTS.match(message.content, position)):
            yield Message("tool", result[1], tool_call_id=waiting.pop(0).id)
            position = result.end()
        if rest := message.content[position:]:
            yield message._replace(content=rest)
