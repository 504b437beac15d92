"""What sets one symbolic domain apart from another, besides its families."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Generic, Literal

from rulekeep.tasks.symbolic.steps import Step, V


@dataclass(frozen=True, slots=True)
class Condition(Generic[V]):
    """Something that may be true of a first argument."""

    feature: str
    """What it looks at. No operator looks at one feature twice."""
    words: str
    holds: Callable[[V], bool] = field(compare=False)


class Values(ABC, Generic[V]):
    """One type of value: how it is drawn, bounded and written."""

    kind: Literal["number", "string", "set"]
    pattern: str
    """A regular expression for a written value, with no group of its own."""
    about: str
    """The conventions that a reader needs to know."""
    examples: int
    """How many examples teach a step that has one case."""
    conditions: Sequence[Condition[V]]
    extras: Sequence[Step[V]]
    """The steps that may follow a main step, under a condition. After a patch one of them may be all that
    is left to remember, so there must be too many to guess."""
    about_extras: str

    @abstractmethod
    def draw(self, rng: Random) -> V:
        """The value that a query starts from."""

    @abstractmethod
    def draw_operand(self, first: V, rng: Random) -> V:
        """A second argument to go with `first`."""

    @abstractmethod
    def draw_example(self, level: int, rng: Random) -> tuple[V, V]:
        """Two arguments. Levels count up from 0, the easiest to read, and vary the sizes."""

    def wrap(self, value: V) -> V:
        """A step's result, brought back into range."""
        return value

    def workable(self, value: V) -> bool:
        """Whether it is small, and yet big enough for every step to have a clear meaning on it."""
        return True

    def presentable(self, value: V) -> bool:
        """Whether it is small, and yet too big to be guessed."""
        return True

    @abstractmethod
    def size(self, value: V) -> int: ...

    @abstractmethod
    def distance(self, one: V, other: V) -> float: ...

    @abstractmethod
    def nudge(self, value: V, rng: Random) -> V:
        """A value that is written almost the same."""

    def write(self, value: V) -> str:
        return str(value)

    @abstractmethod
    def parse(self, text: str) -> V: ...
