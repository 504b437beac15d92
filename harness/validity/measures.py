"""Checks of what an episode says about its own size and shape."""

from collections import Counter
from dataclasses import replace

from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import OptionsGoal
from rulekeep.tasks.scattered.settings import is_scattered
from rulekeep.tasks.text.tokens import get_tokenizer
from rulekeep.validity.findings import Findings

_EXACT_FROM = 8000
_TOLERANCE = 0.01
_SHORTEST_FILLER = 50
"""Tokens. A short prompt cannot be placed more finely than that."""


def check_length(episode: Episode, found: Findings, bounded: bool) -> None:
    """`bounded` is false for a domain whose length counts only part of the prompt."""
    problem, length = episode.problem, episode.spec.length
    tokens, fault = get_tokenizer(episode.spec.tokenizer).count(problem.text), None
    if tokens != problem.tokens:
        fault = f"the prompt has {tokens:,} tokens, and claims {problem.tokens:,}"
    elif bounded and length and not (length >= _EXACT_FROM) * length * (1 - _TOLERANCE) <= tokens <= length:
        fault = f"the prompt has {tokens:,} tokens, where {length:,} were asked for"
    found.note("length", fault)


def check_gap(episode: Episode, found: Findings) -> None:
    """The share of the prompt that lies after the last evidence: as recorded, and as asked for."""
    problem, spec = episode.problem, episode.spec
    spans = [(evidence.name, *evidence.messages) for evidence in episode.key.evidence if evidence.messages]
    # Scattered jobs go by other names, and are checked one by one elsewhere.
    for name, start, end in [] if is_scattered(spec) else spans:
        if not any(name in message.content for message in problem.messages[start:end]):
            found.note("certificate", f"messages {start} to {end} do not show {name!r}")
    if not spans:
        return
    tail = replace(problem, messages=problem.messages[max(end for *_, end in spans) :], tools=())
    gap = get_tokenizer(spec.tokenizer).count(tail.text) / problem.tokens
    if abs(gap - (claimed := episode.key.certificate.gap or 0)) > _TOLERANCE:
        found.note("certificate", f"it claims a gap of {claimed:.1%}, and the messages give {gap:.1%}")
    if spec.edits and spec.position not in (None, 1):
        found.note("every revision counts", gap_fault(episode, gap, 1 - (spec.position or 0)))


def gap_fault(episode: Episode, gap: float, share: float) -> str | None:
    if abs(gap - share) > _TOLERANCE + _SHORTEST_FILLER / episode.problem.tokens:
        return f"the gap after the last version is {gap:.1%}, not {share:.1%}"
    return None


def check_options(episode: Episode, found: Findings) -> None:
    """In each set that a base model chooses from, the answer stands once, and no option twice."""
    if not isinstance(goal := episode.key.goal, OptionsGoal):
        return
    options = goal.options
    right = [option for option in options if option.text.strip() == goal.answer]
    if right != [option for option in options if option.kind == "correct"]:
        found.note("determined", "the options marked correct are not those that equal the answer")
    if {option.group for option in right} != {option.group for option in options}:
        found.note("determined", "a set of options lacks the answer")
    for (group, text), count in Counter((option.group, option.text) for option in options).items():
        if count > 1:
            found.note("determined", f"the {group} options hold {text!r} {count} times")
