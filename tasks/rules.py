"""Rules, examples, and what anyone may infer from them. Nothing here is secret.

A domain chooses two types. `U` is a unit: an input that rules act on independently of any other, such
as a number, or a file with its versions. `R` is a rule over units. Both are hashable values.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypeVar

U = TypeVar("U")


class Family(Protocol):
    """A finite set of rules. Its domain says how they are listed."""

    @property
    def name(self) -> str: ...
    @property
    def domain(self) -> str: ...
    @property
    def summary(self) -> str: ...
    @property
    def version(self) -> int:
        """Raised whenever the family's rules change, since they are part of an episode's identity."""

    def __hash__(self) -> int: ...


class Rule(Protocol[U]):
    @property
    def family(self) -> str: ...

    def apply(self, unit: U, stage: int = 0) -> U:
        """Defined on every unit. `stage` is the place in a chain, for rules that take an operand from it."""

    def describe(self) -> str: ...


R = TypeVar("R", bound=Rule[Any])

Notice: TypeAlias = Literal["none", "announced", "patch", "revert"]


@dataclass(frozen=True, slots=True)
class Example(Generic[U]):
    before: U
    after: U
    counter: int | None = field(default=None, compare=False)
    """As read from a history: where its job left the procedure's counter, if it used one."""


@dataclass(frozen=True)
class Showing(Generic[U]):
    """One occasion on which a procedure is shown: all that the prompt says about it there."""

    name: str
    examples: Sequence[Example[U]]
    notice: Notice = "none"
    part: str = ""
    """For a patch, the words that say which clause has changed."""
    earlier: Sequence[Sequence[Example[U]]] = field(default=(), compare=False)
    """For a writer whose procedures keep a state: the examples of each showing of this one before."""


class Catalogue(Protocol[R, U]):
    """Every rule that a procedure could be."""

    def fitting(self, examples: Sequence[Example[U]]) -> Iterator[R]:
        """All the rules that fit, lazily, the simplest first."""

    def patched(self, rule: R, patch: Showing[U]) -> Iterable[R]:
        """All that `rule` could have become, given a patch's announcement and its examples, if any."""

    def imitate(self, examples: Sequence[Example[U]], unit: U, stage: int = 0) -> U:
        """What comes of copying the example that is most like `unit`."""


def after_patch(catalogue: Catalogue[R, U], before: Iterable[R], patch: Showing[U]) -> list[R]:
    return list(dict.fromkeys(new for old in before for new in catalogue.patched(old, patch)))


def run_chain(rules: Iterable[Rule[U]], unit: U) -> U:
    for stage, rule in enumerate(rules):
        unit = rule.apply(unit, stage)
    return unit
