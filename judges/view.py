"""How much of an episode's evidence a model had before it. It is worked out after the attempt has ended."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from rulekeep.agents.prompt_log import PromptLog, Text, texts
from rulekeep.tasks.key import Evidence
from rulekeep.tasks.messages import Message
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


def evidence_view(
    messages: Sequence[Message], evidence: Sequence[Evidence], log: PromptLog
) -> EvidenceView | None:
    """None if the episode shows no evidence, or no prompt held the request as it was written.

    Scaffolds quote, page and search a history, so it goes by phrases: those that only the evidence holds.
    """
    spans = [(range(len(messages))[slice(*span)], one.rule) for one in evidence for span in one.spans]
    if not spans or not log.first:
        return None
    if not log.before and texts(messages[n] for span, _ in spans for n in span) <= log.first:
        return EvidenceView(view="whole", at_request=1, with_lookups=1, read_for_memory=0)
    if not (telling := _telling(messages, spans)):
        return None
    before, first, later = (
        telling.intersection(_phrases(sent)) for sent in (log.before, log.first, log.later)
    )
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
