"""What an agent program did, as seen from outside it: its launches, the prompts that it sent, its home."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from rulekeep.tasks.messages import Message, from_chat

Phase: TypeAlias = Literal["job", "request"]


@dataclass
class Launch:
    phase: Phase
    shown: int
    """How many of the history's messages had been delivered by then."""
    status: int | None = None
    """None if the program was ended."""
    output: str = ""
    """The last few thousand characters."""
    seconds: float = 0
    removed: list[str] = field(default_factory=list)
    """The files that were over the limit on its home, once it had ended."""


@dataclass
class SentPrompt:
    """Most prompts extend an earlier one, so each is stored as the difference."""

    launch: int
    tokens: int
    """Our count, tools included."""
    compaction: bool = False
    """It asks for the summary that takes the conversation's place."""
    refused: bool = False
    """It was too long, so the model never saw it. Its messages are not kept."""
    base: int | None = None
    """The earlier prompt whose first `shared` messages it starts with."""
    shared: int = 0
    messages: list[dict[str, Any]] = field(default_factory=list)
    tools: list[dict[str, Any]] | None = None
    """None means those of `base`."""


@dataclass
class Activity:
    version: str | None = None
    conversation: str | None = None
    """The format in which the history was seeded, if it was."""
    launches: list[Launch] = field(default_factory=list)
    prompts: list[SentPrompt] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Tools that the program offered and the model was not shown."""
    home: dict[str, str] = field(default_factory=dict)
    """Path -> text, at the end."""
    earlier: int = 0
    """How many prompts a live episode's earlier requests sent. Those may be bases, so read it `joined`."""

    @property
    def compactions(self) -> int:
        return sum(prompt.compaction and not prompt.refused for prompt in self.prompts)

    def conversations(self) -> Iterator[list[Message]]:
        """The whole of each prompt's messages, in order."""
        whole: list[list[Message]] = []
        for prompt in self.prompts:
            start = [] if prompt.base is None else whole[prompt.base][: prompt.shared]
            whole.append([*start, *map(from_chat, prompt.messages)])
            yield whole[-1]

    def tools_of(self, prompt: SentPrompt) -> list[dict[str, Any]]:
        while prompt.tools is None and prompt.base is not None:
            prompt = self.prompts[prompt.base]
        return prompt.tools or []


def joined(activities: Sequence[Activity]) -> Activity:
    """Those of a live episode's requests as one, in which the earlier launches only built its memory."""
    whole = replace(activities[-1], launches=[], prompts=[], earlier=0)
    for activity in activities:
        launches, prompts = len(whole.launches), len(whole.prompts) - activity.earlier
        whole.launches = [*(replace(one, phase="job") for one in whole.launches), *activity.launches]
        whole.prompts += [
            replace(one, launch=one.launch + launches, base=None if one.base is None else one.base + prompts)
            for one in activity.prompts
        ]
    return whole
