"""An episode: a public problem, a private key, and the record that lets a backend replay its history."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import TypeAlias

from rulekeep.sandbox.protocol import Arrival, Call, Collection, Step
from rulekeep.sandbox.tree import Tree, content_hash
from rulekeep.tasks.key import Key
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.spec import Spec

Dial: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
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
    problem: Problem
    key: Key
    dials: Mapping[str, Dial] = field(default_factory=dict)
    """What was drawn or measured for this episode, such as `family` and `distance`. Results carry it."""
    first_tree: Tree | None = None
    """The workspace before the history."""
    events: tuple[tuple[int, Arrival | Collection], ...] = ()
    """Each arrival and collection, in order, with the index of the message that it precedes."""

    @cached_property
    def digest(self) -> str:
        """A hash of all that a model meets or a judge uses. An id must name one digest for ever."""
        problem = self.problem
        request = [
            [problem.form, problem.tokens, problem.max_turns, problem.max_output, problem.options],
            [problem.messages, problem.tools, (problem.tree or Tree()).digest()],
            [self.events, self.key.model_dump(mode="json", exclude_none=True)],
        ]
        content = [(self.first_tree or Tree()).digest(), request]
        return sha256(json.dumps(content, sort_keys=True, default=content_hash).encode()).hexdigest()[:32]

    def script(self) -> tuple[list[Step], list[str]]:
        """The history as steps for a backend, and the output recorded for each call among them."""
        before: dict[int, list[Step]] = defaultdict(list)
        for position, event in self.events:
            before[position].append(event)
        steps: list[Step] = []
        outputs: list[str] = []
        for position, message in enumerate(self.problem.messages):
            steps += before.get(position, ())
            steps += [Call(call.name, call.arguments) for call in message.tool_calls]
            if message.role == "tool":
                outputs.append(message.content)
        return steps, outputs
