"""An episode: requests, each with its public problem, its private key and the record for replaying it."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from itertools import chain
from typing import Any, TypeAlias

from rulekeep.sandbox.protocol import Arrival, Call, Collection, Step
from rulekeep.sandbox.tree import Tree, content_hash
from rulekeep.tasks.goals import goal_tree
from rulekeep.tasks.key import Key
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.spec import DialValue, Spec

Events: TypeAlias = tuple[tuple[int, Arrival | Collection], ...]


@dataclass(frozen=True)
class ScoredRequest:
    problem: Problem
    """The prefix, the stretch of history since the request before, and the request.

    Its `tree` assumes that every earlier goal was reached. Its `tokens` count the whole script up to here.
    """
    key: Key
    """The spans of its evidence index `Episode.scripted(number)`, so they can lie in earlier stretches."""
    events: Events = ()
    """Each arrival and collection, in order, with the index of the message that it precedes."""
    correction: str = ""
    """In a live episode, the right moves or answer, as the user would say it. It is as private as the key."""
    dials: Mapping[str, DialValue] = field(default_factory=dict)
    """In a live episode, what was drawn or measured for this request.

    `distance` is the scripted tokens from the end of its evidence to the request, and `procedure` the name
    asked for. `since_revision` counts the requests since the rule last changed, from 0, if it ever did.
    """


@dataclass(frozen=True, init=False)
class Episode:
    id: str
    pair: str
    """Shared by the episodes with the same rules, query and answer, at any length and in any condition."""
    history: str
    """Shared by the queries of one history."""
    spec: Spec
    seed: int
    index: int
    query: int
    requests: tuple[ScoredRequest, ...]
    dials: Mapping[str, DialValue]
    """What was drawn or measured for this episode, such as `family` and `distance`. Results carry it."""
    first_tree: Tree | None
    """The workspace before the history."""

    def __init__(
        self,
        id: str,
        pair: str,
        history: str,
        spec: Spec,
        seed: int,
        index: int,
        query: int,
        problem: Problem | None = None,
        key: Key | None = None,
        dials: Mapping[str, DialValue] | None = None,
        first_tree: Tree | None = None,
        events: Events | None = None,
        requests: Sequence[ScoredRequest] = (),
    ) -> None:
        """`problem`, `key` and `events` give the first request, or replace parts of it."""
        parts: dict[str, Any] = {"problem": problem, "key": key, "events": events}
        parts = {name: part for name, part in parts.items() if part is not None}
        first = replace(requests[0], **parts) if requests else ScoredRequest(**parts)
        vars(self).update(id=id, pair=pair, history=history, spec=spec, seed=seed, index=index, query=query)
        vars(self).update(requests=(first, *requests[1:]), dials=dials or {}, first_tree=first_tree)

    @property
    def problem(self) -> Problem:
        """Like `key` and `events`, that of the first request."""
        return self.requests[0].problem

    @property
    def key(self) -> Key:
        return self.requests[0].key

    @property
    def events(self) -> Events:
        return self.requests[0].events

    @property
    def tokens(self) -> int:
        """The length of all that is scripted. The agent's turns and any feedback come on top."""
        return self.requests[-1].problem.tokens

    @cached_property
    def digest(self) -> str:
        """A hash of all that a model meets or a judge uses. An id must name one digest for ever."""
        content = [(self.first_tree or Tree()).digest(), *map(_content, self.requests)]
        return sha256(json.dumps(content, sort_keys=True, default=content_hash).encode()).hexdigest()[:32]

    def scripted(self, number: int) -> tuple[Message, ...]:
        """The conversation up to a request, counted from 0, without the agent's turns and the feedback."""
        stretches = (request.problem.messages[1:] for request in self.requests[: number + 1])
        return (self.problem.prefix, *chain.from_iterable(stretches))

    def tree_before(self, number: int) -> Tree:
        """Where a request's stretch starts: `first_tree`, or the goal of the request before."""
        if not number:
            return self.first_tree or Tree()
        earlier, request = self.requests[number - 1 : number + 1]
        held = chain.from_iterable((one.problem.tree or Tree()).values() for one in (earlier, request))
        contents = {content_hash(data): data for data in held if data is not None}
        goal = goal_tree(earlier.key.goal)
        # A key has only the hash of what the agent was to write, and that is collected before anything else.
        return Tree({path: contents.get(name, b"") if name else None for path, name in goal.items()})

    def script(self, number: int = 0) -> tuple[list[Step], list[str]]:
        """The stretch before a request as steps for a backend, and the output recorded for each call."""
        request = self.requests[number]
        before: dict[int, list[Step]] = defaultdict(list)
        for position, event in request.events:
            before[position].append(event)
        steps: list[Step] = []
        outputs: list[str] = []
        for position, message in enumerate(request.problem.messages):
            steps += before.get(position, ())
            steps += [Call(call.name, call.arguments) for call in message.tool_calls]
            if message.role == "tool":
                outputs.append(message.content)
        return steps, outputs


def _content(request: ScoredRequest) -> list[object]:
    problem, key = request.problem, request.key.stored()
    key["certificate"].setdefault("novel", True)  # As the first release stored it, checked or not.
    return [
        [problem.form, problem.tokens, problem.max_turns, problem.max_output, problem.options],
        [problem.messages, problem.tools, (problem.tree or Tree()).digest()],
        [request.events, key, *filter(None, [request.correction])],
    ]
