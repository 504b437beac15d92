"""Messages as steps for a person to read, each call beside its result."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from rulekeep.report.words import clip, counted
from rulekeep.tasks.messages import Message

_LOOKS = ("get_file_info", "read_text_file")
_LOOKS_SHOWN = 2


class Step(NamedTuple):
    kind: Literal["user", "says", "calls", "fails", "gap", "launch", "prompt", "output", "home"]
    text: str
    result: str = ""


def steps_of(messages: Iterable[Message]) -> list[Step]:
    steps: list[list[Any]] = []
    waiting: dict[str | None, list[list[Any]]] = defaultdict(list)
    for message in messages:
        if message.role == "tool":
            if not (unanswered := waiting[message.tool_call_id]):
                steps.append(["calls", "", ""])
            step = unanswered.pop(0) if unanswered else steps[-1]
            step[0], step[2] = "fails" if message.is_error else "calls", message.content
        elif message.content:
            steps.append(["says" if message.role == "assistant" else "user", message.content, ""])
        for call in message.tool_calls:
            steps.append(["calls", f"{call.name} {call.arguments}", ""])
            waiting[call.id].append(steps[-1])
    return list(map(Step._make, steps))


def clip_steps(steps: Sequence[Step], characters: int, most: int, batch: str | None) -> list[Step]:
    """At most so many steps, each cut short, with `…/` for the batch's folder."""
    steps = list(_fewer_looks(steps))
    if len(steps) > most + 1:
        gap = Step("gap", f"{counted(len(steps) - most, 'line')} left out")
        steps = [*steps[: most // 4], gap, *steps[len(steps) - (most - most // 4) :]]
    # What the agent says is the point of reading a rollout, so it gets more room than a tool's output.
    return [
        Step(kind, clip(_brief_call(text, batch), characters), clip(result.rstrip("\n"), characters))
        if kind in ("calls", "fails")
        else Step(kind, clip(text, 4 * characters), clip(result, 2 * characters))
        for kind, text, result in steps
    ]


def _fewer_looks(steps: Sequence[Step]) -> Iterator[Step]:
    """An agent that inspects every file would bury its few moves."""
    for (kind, name), alike in groupby(steps, lambda step: (step.kind, step.text.partition(" ")[0])):
        run = list(alike)
        if kind == "calls" and name in _LOOKS and len(run) > _LOOKS_SHOWN + 1:
            run[_LOOKS_SHOWN:] = [Step("gap", f"{len(run) - _LOOKS_SHOWN:,} more calls of {name}")]
        yield from run


def _brief_call(call: str, batch: str | None) -> str:
    """`move_file …/a …/b`. Arguments that are not a JSON object stay as they were written."""
    name, _, text = call.partition(" ")
    try:
        arguments = dict(from_json(text).items())
    except (ValueError, AttributeError, TypeError):
        return call
    words = [name]
    for field in ("path", "source", "destination"):
        if isinstance(path := arguments.get(field), str) and path.split() == [path]:
            del arguments[field]
            path = f"…{path.removeprefix(batch)}" if batch and path.startswith(f"{batch}/") else path
            words.append("→ " * (field == "destination") + path)
    return " ".join(words + [f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in arguments.items()])
