"""What a live episode claims beyond its single requests, derived again from its messages."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from rulekeep.sandbox.tree import content_hash, files_under
from rulekeep.tasks.dials import REQUESTS
from rulekeep.tasks.episode import Episode, ScoredRequest
from rulekeep.tasks.goals import TreeGoal
from rulekeep.tasks.messages import transcript
from rulekeep.tasks.rules import Example
from rulekeep.tasks.text.tokens import get_tokenizer
from rulekeep.validity.case import NUMBERED, Case
from rulekeep.validity.checker import derive_stages
from rulekeep.validity.findings import Findings

COPIED = 6
"""How many of the latest corrections a copier is given."""
_TOLERANCE = 0.01
"""Of a claimed distance. A tokenizer may count a stretch alone otherwise than in its place."""
_STEP = re.compile(r'(move|copy|delete|write) ([^;"]+?)(?: as ("(?:\\.|[^"\\])*"))?; ')


def each_request(episode: Episode) -> list[Episode]:
    """An episode of its own for each request, whose history is all that is sure to precede it."""
    if len(episode.requests) == 1:
        return [episode]
    alone, events, start = [], list[Any](), 0
    for number, request in enumerate(episode.requests):
        events += [(start + at, event) for at, event in request.events]
        start += len(request.problem.messages) - 1
        problem = replace(request.problem, messages=episode.scripted(number))
        last = number + 1 == len(episode.requests)
        # Only the last request has to end at the length.
        spec = episode.spec if last else episode.spec.model_copy(update={"length": None})
        whole = replace(request, problem=problem, events=tuple(events))
        alone.append(replace(episode, spec=spec, requests=(whole,)))
    return alone


def check_live(alone: Sequence[Episode], cases: Sequence[Case | None], findings: Sequence[Findings]) -> None:
    """Each has an entry for every request. A case is None where there are no rules."""
    requests = [episode.requests[0] for episode in alone]
    for number, (episode, found) in enumerate(zip(alone, findings, strict=True)):
        found.note("determined", next(_unmarked(episode, number, len(alone)), None))
        found.note("certificate", _misplaced(episode))
        found.note("feedback", _wrong_correction(requests[number]))
        found.note("feedback", next(_repeated(requests[number], requests[:number]), None))
    readable = [
        (case, found)
        for case, found in zip(cases, findings, strict=True)
        if case and case.names and "determined" not in found.breaches
    ]
    if len(readable) == len(alone):
        _check_rules(readable)


def _check_rules(requests: Sequence[tuple[Case, Findings]]) -> None:
    answered: list[tuple[object, int, list[Example[Any]]]] = []
    for number, (case, found) in enumerate(requests):
        stages, outcome = list(derive_stages(case)), case.query
        for at, stage in enumerate(stages):
            outcome = [stage.rule.apply(unit, at) for unit in outcome]
        # Names can be traded, so a procedure is known by its first showing.
        procedure, versions = stages[0].versions[0].showing.examples, len(stages[0].versions)
        own = [(shown, examples) for other, shown, examples in answered if other == procedure]
        everything = [example for *_, examples in answered for example in examples]
        latest = [examples for shown, examples in own if shown == versions][-COPIED:]
        rehearsed = [example for examples in latest for example in examples]
        found.note("feedback", next(_given_away(case, outcome, everything, rehearsed), None))
        derived = {
            "procedure": ", ".join(case.reading.names),
            "asked_before": len(own),
            "since_revision": sum(shown == versions for shown, _ in own) if versions > 1 else None,
        }
        for dial, value in derived.items():
            if (claimed := case.episode.requests[0].dials.get(dial)) != value:
                found.note("certificate", f"it claims {dial} = {claimed}, and the messages give {value}")
        wanted = {0: 1, len(requests) - 1: case.episode.spec.edits + 1}.get(number, versions)
        if versions != wanted:
            found.note("every revision counts", f"{versions} versions precede the request, not {wanted}")
        answered.append((procedure, versions, [*map(Example, case.query, outcome)]))


def _given_away(
    case: Case, outcome: Sequence[Any], answered: Sequence[Example[Any]], rehearsed: Sequence[Example[Any]]
) -> Iterator[str]:
    """`answered` is all that corrections can have shown, and `rehearsed` the latest on this version."""
    search = case.search
    seen = {mark for each in answered for unit in (each.before, each.after) for mark in search.marks(unit)}
    for unit in (*case.query, *outcome):
        if not seen.isdisjoint(search.marks(unit)):
            yield f"{search.spell(unit)} is in the query or its answer, and also in an earlier one"
    shown = [*case.showings[case.names[0]][-1].examples, *rehearsed]
    for examples in [rehearsed, *[shown] * (len(case.names) == 1)] if rehearsed else ():
        if case.is_goal([case.reading.catalogue.imitate(examples, unit) for unit in case.query]):
            yield "copying the most similar corrected example gives the right answer"


def _unmarked(episode: Episode, number: int, count: int) -> Iterator[str]:
    """An agent has to be able to tell its own work, which may be wrong, from the record."""
    if count != REQUESTS.of(episode.spec):
        yield f"the episode has {count} requests, not {REQUESTS.of(episode.spec)}"
    marks = [NUMBERED.match(message.content) for message in episode.problem.messages]
    if not marks[-1] or [int(mark[1]) for mark in marks if mark] != [*range(1, number + 2)]:
        yield "the requests so far are not numbered in order"
    if "no part of the record" not in episode.problem.prefix.content:
        yield "the prefix does not say that the agent's own work shows nothing"


def _misplaced(episode: Episode) -> str | None:
    messages, claimed = episode.problem.messages, episode.requests[0].dials.get("distance")
    ends = [evidence.messages[1] for evidence in episode.key.evidence if evidence.messages]
    if not ends:
        return None if claimed is None else f"it claims distance = {claimed}, and has no evidence"
    if max(ends) >= len(messages):
        return "its evidence does not precede it"
    distance = get_tokenizer(episode.spec.tokenizer).count(transcript(messages[max(ends) : -1]))
    if isinstance(claimed, int) and abs(claimed - distance) <= _TOLERANCE * distance + 2:
        return None
    return f"it claims distance = {claimed}, and the messages give {distance}"


def _wrong_correction(request: ScoredRequest) -> str | None:
    """Whether to do as it says reaches the goal."""
    goal, tree = request.key.goal, request.problem.tree
    if not isinstance(goal, TreeGoal):
        right = request.correction.endswith(f": {goal.answer}")
    else:
        assert tree is not None
        before, wanted = files_under(tree.listing(), goal.scope), files_under(goal.tree, goal.scope)
        steps = list(_steps(request.correction, before))
        gone = {source for verb, source, *_ in steps if verb in ("move", "delete")}
        after: dict[str, str | None] = {path: held for path, held in before.items() if path not in gone}
        after |= {target: before.get(source) for _, source, target, _ in steps if target}
        after |= {path: content_hash(json.loads(text).encode()) for _, path, _, text in steps if text}
        right = after == wanted
    return None if right else f"the correction does not lead to the goal: {request.correction}"


def _steps(correction: str, files: Collection[str]) -> Iterator[tuple[str, str, str, str]]:
    """Each verb, with its file, target and text. A name can hold spaces, and even the word "to"."""
    for verb, paths, text in _STEP.findall(correction.partition("/ was to ")[2]):
        source = next((file for file in files if paths.startswith(f"{file} to ")), paths)
        yield verb, source, paths.removeprefix(source).removeprefix(" to "), text


def _repeated(request: ScoredRequest, earlier: Sequence[ScoredRequest]) -> Iterator[str]:
    """An answer that was wanted before, or what an earlier goal has left in the workspace."""
    for number, other in enumerate(earlier, 1):
        if _answer(other) == _answer(request):
            yield f"request {number} has the same answer"
        goal, before, tree = other.key.goal, other.problem.tree, request.problem.tree
        if isinstance(goal, TreeGoal) and before is not None and tree is not None:
            for path in sorted((goal.tree.keys() - before.keys()) & tree.keys()):
                yield f"{path} is left from the goal of request {number}"


def _answer(request: ScoredRequest) -> object:
    """With a workspace, the files that have to change."""
    goal, tree = request.key.goal, request.problem.tree
    if not isinstance(goal, TreeGoal):
        return goal.answer
    assert tree is not None
    before, after = files_under(tree.listing(), goal.scope), files_under(goal.tree, goal.scope)
    return {path for path, _ in before.items() ^ after.items()}
