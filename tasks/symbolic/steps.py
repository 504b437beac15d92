"""Steps, and families of them: all that a plug-in needs in order to add operators."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, Generic, TypeVar

V = TypeVar("V")


@dataclass(frozen=True, slots=True)
class Step(Generic[V]):
    """A function of `a`, or of `a` and `b`. It must accept any value, an empty one too."""

    words: str
    """What it does. No two steps of a family share them."""
    arity: int
    work: Callable[..., V] = field(compare=False)
    split: Callable[..., bool] | None = field(default=None, compare=False)
    """For a step with two cases, which one the arguments fall in. Examples then show both."""
    edges: tuple[V, ...] = field(default=(), compare=False)
    """Values of `a` that are always shown, such as those on either side of a threshold."""


class OperatorFamily(ABC, Generic[V]):
    """A kind of step. `V` is `int`, `str` or `frozenset[int]`, for the domain that `domain` names."""

    name: str
    domain: str
    summary: str
    """The prompt quotes it, so it should let a reader guess any of the steps from a few examples."""
    version: int = 1

    @abstractmethod
    def steps(self) -> Iterable[Step[V]]:
        """Every step, always in the same order, the simplest first."""


def _steps(
    arity: int,
    words: str,
    work: Callable[..., V],
    *,
    split: Callable[..., bool] | None = None,
    edges: Callable[..., Iterable[V]] | None = None,
    **grid: Iterable[Any],
) -> Iterator[Step[V]]:
    """A step for each combination of the parameters in `grid`.

    `words` is formatted with them. `work`, `split` and `edges` receive them by name, after any arguments.
    """
    for combination in product(*grid.values()):
        chosen = dict(zip(grid, combination, strict=True))
        yield Step(
            words.format(**chosen),
            arity,
            partial(work, **chosen),
            partial(split, **chosen) if split else None,
            tuple(edges(**chosen)) if edges else (),
        )


unary: Callable[..., Iterator[Step[Any]]] = partial(_steps, 1)
"""`unary("a + {c}", lambda a, c: a + c, c=range(1, 10))` is nine steps of one argument."""
binary: Callable[..., Iterator[Step[Any]]] = partial(_steps, 2)
"""The same for steps of two arguments, `a` and `b`."""
