"""The record of the work on one request."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from rulekeep.agents.activity import Activity
from rulekeep.agents.model import OptionScore, Usage
from rulekeep.sandbox.tree import Listing
from rulekeep.tasks.messages import Message

Ending: TypeAlias = Literal[
    "finished",
    "turn_limit",
    "output_limit",
    "time_limit",
    "refusal",
    "outgrew_window",
    "broke_sandbox",
    "overflow",
    "error",
]
"""Why the work on a request ended. All but the last two are the agent's own doing, and are scored."""


@dataclass
class Rollout:
    messages: list[Message] = field(default_factory=list)
    """The turns after the final request. The history belongs to the episode."""
    memory: list[Message] = field(default_factory=list)
    """The turns that a scaffold spent on building its memory, without the history that they read."""
    calls: list[Usage] = field(default_factory=list)
    """The usage of every model call, in order. Prices can depend on the size of each."""
    ending: Ending = "finished"
    error: str | None = None
    served: str | None = None
    delivery: str = "messages"
    """How the history reached the agent."""
    option_scores: list[OptionScore] = field(default_factory=list)
    """In the `completion` form, one for each of the problem's options."""
    memory_limits: dict[str, int] = field(default_factory=dict)
    """Ending -> how many of the conversations that built the memory were cut off by it."""
    held: str = ""
    """What a `Memory` held at the request, if it says."""
    recalled: str = ""
    """What it put before the agent."""
    activity: Activity | None = None
    """Of an agent program."""
    feedback: str | None = None
    """In a live episode, what the agent was told of this work before the conversation went on."""

    @property
    def usage(self) -> Usage:
        return Usage(*map(sum, zip(*self.calls, strict=True)))

    @property
    def answer(self) -> str:
        """The visible text of the last reply."""
        return next((m.content for m in reversed(self.messages) if m.role == "assistant"), "")


class Work(NamedTuple):
    """All that is kept of one request, and all that its verdict depends on."""

    rollout: Rollout
    outcome: Listing | None
    """The workspace as the agent left it."""
