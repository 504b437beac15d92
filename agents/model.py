"""What a model is: messages and tools in, one reply out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message


class Usage(NamedTuple):
    """Tokens as the provider counted them. `input` includes both cache figures, `output` the reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    charged: float = 0
    """US dollars, if the host said what the call cost."""

    def plus(self, other: "Usage") -> "Usage":
        return Usage._make(a + b for a, b in zip(self, other, strict=True))


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    max_output: int = 4096
    past: int = 0
    """How many leading messages, the prefix included, are recorded history and not this agent's turns.

    They end at a cache breakpoint, and `--history text` sends all but the prefix as one transcript.
    """
    tokens: int = 0
    """Our own count of the prompt, or 0 if unknown. Budgets reserve by it, and it exposes a silent cut."""
    reused: bool = False
    """Later calls will start with the same history, so it is worth caching. Offering tools implies it."""
    json_schema: Mapping[str, Any] | None = None
    """The reply must be JSON of this strict schema or, if it is empty, any object. The prompt says so too."""
    cached: int = 0
    """In a live episode, how many leading messages an earlier prompt ended with.

    The breakpoint then goes there, and not at `past`: a host looks for an entry only just before one.
    """
    builds_memory: bool = False
    """The reply is saved, and any query of the same history that sends this prompt gets it for nothing."""


@dataclass(frozen=True)
class Reply:
    message: Message
    usage: Usage = Usage()  # noqa: RUF009 (a tuple)
    stop: Literal["end", "tools", "length", "refusal"] = "end"
    served: str | None = None
    """The model id that the host reported."""


class Model(Protocol):
    """One instance serves many episodes at once, from several threads."""

    def reply(self, request: Request) -> Reply: ...


class OptionScore(NamedTuple):
    logprob: float
    """Summed over the option's tokens."""
    tokens: int


@runtime_checkable
class Scorer(Protocol):
    """A model that can say how likely each continuation of a prompt is."""

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]: ...


class ModelError(RuntimeError):
    """The provider failed, retries included. The result is an `error`, redone on resume."""


class FatalModelError(ModelError):
    """Every further call would fail too, as with a bad key or a spent quota. The model's arms stop."""


class Overflow(RuntimeError):
    """The prompt did not fit the model's window, or the host cut it."""

    def __init__(self, message: str = "", usage: Usage | None = None) -> None:
        super().__init__(message)
        self.usage = usage
        """What the call cost, if the host answered a prompt that it had cut."""
