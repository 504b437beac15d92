"""What an agent program did, for reading: its launches, prompts, output and home."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rulekeep.agents.activity import Activity, SentPrompt
from rulekeep.report.scores import Scores
from rulekeep.report.steps import Step
from rulekeep.report.words import counted, one_line
from rulekeep.sandbox.errors import InputError
from rulekeep.store.result import Result
from rulekeep.tasks.messages import render, tool_from_chat

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_OF_PROGRAMS = {"own conversation", "job by job", "one file", "one prompt", "pages"}
"""The deliveries that a scaffold's name does not imply."""


def describe_agent(result: Result, activity: Activity | None) -> str:
    if activity is None:
        return ""
    facts = [f"version {activity.version}"] * bool(activity.version) + [f"delivery: {result.delivery}"]
    facts += [f"{len(activity.launches):,} launch" + "es" * (len(activity.launches) != 1)]
    facts += [counted(activity.compactions, "compaction")] * bool(activity.compactions)
    facts += [f"tools left out: {', '.join(activity.left_out)}"] * bool(activity.left_out)
    return "; ".join(facts)


def prompt_steps(result: Result, activity: Activity) -> list[Step]:
    """One line for each prompt, under its launch."""
    left_at = result.evidence.left_at if result.evidence else None
    lines: dict[int, list[Step]] = defaultdict(list)
    for number, prompt in enumerate(activity.prompts, activity.earlier + 1):
        if number == left_at:
            lines[prompt.launch].append(Step("gap", "the evidence leaves the view here"))
        lines[prompt.launch].append(Step("prompt", f"{number}: {_about(prompt)}"))
    steps = []
    for number, launch in enumerate(activity.launches):
        what = "the request" if launch.phase == "request" else f"the history to message {launch.shown:,}"
        end = "ended" if launch.status is None else f"exit {launch.status}"
        steps += [Step("launch", f"{number + 1}: {what}; {end} after {launch.seconds:.1f} s"), *lines[number]]
        steps += [Step("gap", f"over the limit, and removed: {one_line(path)}") for path in launch.removed]
    return steps


def trace_steps(activity: Activity) -> list[Step]:
    """The output of each launch, and then the home."""
    outputs = [(n, _COLOURS.sub("", launch.output).strip()) for n, launch in enumerate(activity.launches, 1)]
    steps = [Step("output", f"launch {number}", text) for number, text in outputs if text]
    return steps + [Step("home", one_line(path), text) for path, text in activity.home.items()]


def sent_prompt(activity: Activity | None, number: int) -> str:
    """The whole of one prompt, counted from 1."""
    if activity is None:
        raise InputError("Only an agent program's prompts are saved. --prompt prints the episode's own.")
    for place, (prompt, messages) in enumerate(
        zip(activity.prompts, activity.conversations(), strict=True), 1
    ):
        if place == number and prompt.refused:
            raise InputError(f"Prompt {number} was too long. The model never saw it, so it was not saved.")
        if place == number:
            return render(messages, [*map(tool_from_chat, activity.tools_of(prompt))])
    raise InputError(
        f"The agent sent {counted(len(activity.prompts), 'prompt')}, so there is no prompt {number}."
    )


def delivery_notes(scores: Scores) -> Iterator[str]:
    """Agents that got the history in different ways did different tasks, whatever their labels say."""
    ways: dict[str, dict[str, None]] = defaultdict(dict)
    for row in scores.rows:
        if row.status != "error":
            ways[row.delivery][row.dials["arm"].name] = None
    if len(ways) > 1 and ways.keys() & _OF_PROGRAMS:
        listed = "; ".join(f"{one_line(way)}: {', '.join(arms)}" for way, arms in sorted(ways.items()))
        yield f"The history was delivered in different ways ({listed})."


def _about(prompt: SentPrompt) -> str:
    size = f"{prompt.tokens:,} tokens"
    if prompt.refused:
        return f"{size}, refused as too long"
    return (
        f"{size}, {counted(prompt.shared + len(prompt.messages), 'message')}"
        + ", to compact" * prompt.compaction
    )
