"""How much of an episode's evidence a model had before it. It is worked out after the attempt has ended."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, TypeAlias

from rulekeep.agents.activity import Activity
from rulekeep.agents.presets.shell_tools import SHELL_TOOLS
from rulekeep.agents.prompt_log import PromptLog, Text, texts
from rulekeep.tasks.key import Evidence
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.record import Record

View: TypeAlias = Literal["whole", "fetched", "memory", "part", "none"]

_SHORTEST = 12
"""A shorter phrase, such as `Moved.`, also comes from the agent's own work."""


class EvidenceView(Record):
    """Shares of the evidence, from 0 to 1."""

    view: View
    at_request: float
    """In the prompt that put the request."""
    with_lookups: float
    """In that prompt, or in any later one."""
    read_for_memory: float
    """In the prompts before it."""
    left_at: int | None = None
    """Of an agent program's saved prompts, counted from 1: the first to lack some of it for good."""


def evidence_view(
    messages: Sequence[Message], evidence: Sequence[Evidence], log: PromptLog
) -> EvidenceView | None:
    """None if the episode shows no evidence, or no prompt held the request as it was written.

    Scaffolds quote, page and search a history, so it goes by phrases: those that only the evidence holds.
    """
    spans = _spans(messages, evidence)
    if not spans or not log.first:
        return None
    if not log.before and texts(messages[n] for span, _ in spans for n in span) <= log.first:
        return EvidenceView(view="whole", at_request=1, with_lookups=1, read_for_memory=0)
    if not (telling := _telling(messages, spans)):
        return None
    before, first, later = (
        telling.intersection(_phrases(sent)) for sent in (log.before, log.first, log.later)
    )
    return _view(telling, before, first, later)


def program_view(problem: Problem, evidence: Sequence[Evidence], activity: Activity) -> EvidenceView | None:
    """The same from an agent program's saved prompts, which may spell the calls in its own tools."""
    history = (
        SHELL_TOOLS[activity.conversation].own(problem.history) if activity.conversation else problem.history
    )
    messages, request = [problem.prefix, *history, problem.request], problem.request.content.strip()
    if not (telling := _telling(messages, _spans(messages, evidence))):
        return None
    in_message = cache(lambda text: telling.intersection(_phrases([text])))
    read: set[str] = set()
    last_seen: dict[str, int] = {}
    turns: dict[int, set[str]] = {}
    asked, uses_tools = None, any(prompt.tools for prompt in activity.prompts)
    for number, (prompt, sent) in enumerate(zip(activity.prompts, activity.conversations(), strict=True), 1):
        found = set[str]().union(*map(in_message, texts(sent)))
        # A summary or a title is asked for on the side, and says nothing of what the next turn has in view.
        if not (prompt.refused or prompt.compaction) and (activity.tools_of(prompt) or not uses_tools):
            turns[number] = found
            in_request = activity.launches[prompt.launch].phase == "request"
            asked = asked or (number if in_request and any(request in one.content for one in sent) else None)
        read |= set() if asked else found
        last_seen.update(dict.fromkeys(found, number))
    if asked is None:
        return None
    later = set[str]().union(*(found for number, found in turns.items() if number > asked))
    gone = min(last_seen.values(), default=len(activity.prompts))
    left_at = next((number for number in turns if number > gone), None)
    return _view(telling, read, turns[asked], later).model_copy(update={"left_at": left_at})


def _spans(messages: Sequence[Message], evidence: Sequence[Evidence]) -> list[tuple[range, str]]:
    return [(range(len(messages))[slice(*span)], one.rule) for one in evidence for span in one.spans]


def _view(telling: set[str], before: set[str], first: set[str], later: set[str]) -> EvidenceView:
    seen = first | later
    view: View = "part" if seen or before else "none"
    if first == telling:
        view = "whole"
    elif seen == telling:
        view = "fetched"
    elif seen | before == telling:
        view = "memory"
    at_request, with_lookups, read = (round(len(found) / len(telling), 4) for found in (first, seen, before))
    return EvidenceView(view=view, at_request=at_request, with_lookups=with_lookups, read_for_memory=read)


def _telling(messages: Sequence[Message], spans: Sequence[tuple[range, str]]) -> set[str]:
    inside: set[Text] = set()
    for span, rule in spans:
        shown = texts(messages[number] for number in span)
        # A needle is one line of a long message.
        inside |= {(rule, ())} if any(rule in content.split("\n") for content, _ in shown) else shown
    covered = {number for span, _ in spans for number in span}
    outside = texts(message for number, message in enumerate(messages) if number not in covered)
    return {phrase for phrase in _phrases(inside) if len(phrase) >= _SHORTEST}.difference(_phrases(outside))


def _phrases(sent: Iterable[Text]) -> list[str]:
    """Lines, cut again at each colon, so that a label or a file's name in front of one changes nothing."""
    lines = []
    for content, calls in sent:
        lines.append(content)
        lines += [f"{call.name} {call.arguments}" for call in calls]
    return "\n".join(lines).replace(": ", "\n").split("\n")
