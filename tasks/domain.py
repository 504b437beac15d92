"""What a domain with rules supplies. Capabilities and conditions are written once, over these.

A `World` draws one episode's rules, examples and inputs. A `Writer` turns them into messages. A
`Reading` turns messages back into examples, for programs that stand where a model would.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Generic, Literal, Protocol, Self, TypeVar, runtime_checkable

from rulekeep.sandbox.protocol import Arrival, Collection, ToolSpec
from rulekeep.sandbox.tree import Tree
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import Form
from rulekeep.tasks.rules import Catalogue, Example, Family, R, Rule, Showing, U
from rulekeep.tasks.spec import Distractor, Spec

T = TypeVar("T")


@dataclass(frozen=True)
class Lesson(Generic[R, U]):
    """Examples chosen to teach one rule."""

    examples: Sequence[Example[U]]
    fair: Callable[[U], bool]
    """Whether they settle a unit for a reader who has never seen the catalogue."""


@dataclass(frozen=True)
class Patch(Generic[R]):
    """The change that a lesson has to teach, when it need not teach the whole rule."""

    old: R
    part: str


@dataclass(frozen=True)
class Block:
    """A stretch of the prompt: one job, or one passage."""

    messages: Sequence[Message]
    events: Sequence[tuple[int, Arrival | Collection]] = ()
    """Each with the index in `messages` that it precedes."""
    keep: Callable[[], None] | None = None
    """Called once the block is in the prompt, if later blocks depend on that."""


@dataclass(frozen=True)
class Question(Generic[U]):
    """The final request about one query."""

    block: Block
    answer: Callable[[Sequence[U]], str]
    """Each unit's outcome -> the answer, in the form that `Foil.answer` takes."""
    answer_kind: Literal["number", "string", "set", "paths"] = "string"
    batch: str | None = None
    tree: Callable[[Sequence[U]], Tree] | None = None
    """Each unit's state -> the whole workspace, once the history is written."""
    steps: int = 1
    """How many calls, or lines of working, one stage can take."""
    nudge: Callable[[U, Random], U] | None = None
    """An outcome -> one that is written almost the same. It makes a wrong option for a base model."""


class Writer(Protocol[U]):
    """Writes one history. Only `chore` may depend on the blocks kept before it."""

    @property
    def tools(self) -> tuple[ToolSpec, ...]: ...
    @property
    def first_tree(self) -> Tree | None: ...

    def prefix(self) -> Message: ...

    def showing(self, showing: Showing[U], rng: Random) -> Block: ...

    def prose(self, text: str, rng: Random) -> Block: ...

    def chore(self, rng: Random) -> Block:
        """Unrelated work. Asked only of a domain that lists `chores` among its distractors."""

    def question(self, names: Sequence[str], query: Sequence[U], rng: Random) -> Question[U]: ...


@runtime_checkable
class Stateful(Protocol):
    """A writer or a reading whose procedures keep a state from job to job, such as a counter."""

    def resumed(self, pasts: Sequence[Sequence[Sequence[Example[Any]]]]) -> Self:
        """One for the request, given for each stage the examples of each job that its procedure did."""


def resumed(one: T, pasts: Sequence[Sequence[Sequence[Example[U]]]]) -> T:
    return one.resumed(pasts) if isinstance(one, Stateful) else one


class World(Protocol[R, U]):
    """One episode's vocabulary and ranges. It keeps no state: all chance comes from the `rng` passed in."""

    @property
    def catalogue(self) -> Catalogue[R, U]: ...
    @property
    def query_size(self) -> int:
        """Units in a query. With 1, that unit must expose every mistake; with more, the batch may grow."""

    @property
    def dials(self) -> Mapping[str, str]: ...
    @property
    def associative(self) -> bool:
        """Whether the rules rest on world knowledge, so that the proof rests on a table of it."""

    def draw_unit(self, rng: Random) -> U:
        """An input for a query."""

    def draw_rule(self, rng: Random, anywhere: bool = False) -> R:
        """A rule from the settings' families or, `anywhere`, from the whole catalogue."""

    def draw_patch(self, rule: R, rng: Random) -> tuple[R, str] | None:
        """`rule` with one clause changed, and the words for that clause. None if it has none to change."""

    def near_misses(self, rule: R) -> Iterable[R]:
        """Rules that a careless reader could take for this one, the crudest first. A query exposes them."""

    def admits(self, rule: R, before: U, after: U) -> bool:
        """Whether this step may be part of a query: its values stay small, and its meaning clear."""

    def teach(self, rule: R, rng: Random, patch: Patch[R] | None = None) -> Lesson[R, U] | None:
        """None if this rule cannot be shown fairly."""

    def sketch(self, rule: R, rng: Random) -> Lesson[R, U] | None:
        """Examples that look like those of `teach` but need prove nothing, for a rule that is never asked."""

    def marks(self, unit: U) -> Iterable[Hashable]:
        """What a reader would recognise a unit by. A query shares none with an example."""

    def compatible(self, states: Sequence[U], others: Sequence[U]) -> bool:
        """Whether two units can share a query, given the states that each passes through."""

    def writer(self, form: Form, rng: Random) -> Writer[U]: ...


@runtime_checkable
class Shaped(Protocol[R]):
    """A world whose rules differ in a way that the query shows, such as their number of arguments."""

    def draw_like(self, rule: R, rng: Random, anywhere: bool) -> R:
        """As `World.draw_rule`, but one that could stand in a query where `rule` does."""


@runtime_checkable
class Narrowable(Protocol):
    """A world in which one input does not suit every rule."""

    def narrowed(self, rng: Random) -> Self:
        """With only rules of one shape, so that every version and look-alike can answer the query."""


class Design(Protocol[U]):
    """The inputs of one batch, with traits that hold half the time. The rule's clauses are among those."""

    @property
    def size(self) -> int: ...

    def draw(self, rng: Random) -> U: ...

    def traits(self, unit: U) -> Sequence[bool] | None:
        """None for a unit that comes out the same whichever of them hold."""


@runtime_checkable
class Balanced(Protocol[U]):
    """A world whose batches could betray a rule, since each must show every clause at work."""

    def design(self, rule: Any, rng: Random) -> Design[U]: ...


def draw_like(world: World[R, U], rule: R, rng: Random, anywhere: bool) -> R:
    """A rule to take the place of `rule`: its next version, or a rival."""
    if isinstance(world, Shaped):
        like: R = world.draw_like(rule, rng, anywhere)
        return like
    return world.draw_rule(rng, anywhere)


@runtime_checkable
class Conditional(Protocol[R]):
    """A world whose rules are an action and the conditions for it."""

    def with_other_conditions(self, rule: R, rng: Random) -> R: ...


def draw_akin(world: World[R, U], rule: R, rng: Random) -> R:
    """A rule that is seen to do what `rule` does, but to other inputs; failing that, any like it."""
    if isinstance(world, Conditional):
        akin: R = world.with_other_conditions(rule, rng)
        return akin
    return draw_like(world, rule, rng, anywhere=False)


@runtime_checkable
class Screened(Protocol):
    """A world whose catalogue is too large to search for every job."""

    def may_settle(self, rule: Any, few: Sequence[Example[Any]], lesson: Sequence[Example[Any]]) -> bool:
        """As `settle`, but quick. It may say True where a search would not."""


def settle(world: World[R, U], rule: R, few: Sequence[Example[U]], lesson: Sequence[Example[U]]) -> bool:
    """Whether a few examples of `rule` leave no other rule that the rest of their lesson would rule out."""
    if isinstance(world, Screened):
        return world.may_settle(rule, few, lesson)
    return all(
        other.apply(each.before) == each.after for other in world.catalogue.fitting(few) for each in lesson
    )


class Operands(ABC, Generic[R, U]):
    """A base for worlds whose queries give a stage a further operand, which must suit the value it meets."""

    @abstractmethod
    def bindings(self, rule: R, unit: U, rng: Random) -> Iterable[Rule[U]]:
        """`rule` with its operand fixed, in a few ways. The first that keeps the guarantees is taken."""

    @abstractmethod
    def pose(self, unit: U, bound: Sequence[Rule[U]]) -> U:
        """`unit` as a query that gives these operands."""


class Reading(Protocol[R, U]):
    """What the messages alone say."""

    @property
    def catalogue(self) -> Catalogue[R, U]: ...
    @property
    def names(self) -> Sequence[str]:
        """The procedures that the final request asks for, in order."""

    @property
    def shown(self) -> Sequence[str]:
        """The procedure's name at each showing in view, in order."""

    def showing(self, number: int) -> Showing[U]:
        """The showing at that place in `shown`."""

    def respond(self, work: Callable[[Sequence[U]], Sequence[U]]) -> Message:
        """The next turn: a look at the query, or whatever delivers `work(query)`, or a last word."""


@runtime_checkable
class RuleDomain(Protocol[R, U]):
    @property
    def name(self) -> str: ...
    def __hash__(self) -> int: ...
    @property
    def families(self) -> Sequence[Family]:
        """Its own families, which every catalogue holds."""

    @property
    def forms(self) -> Sequence[Form]:
        """The default first."""

    def distractors(self, form: Form) -> Mapping[Distractor, float]:
        """The kinds that it can write, with their default shares."""

    def resolve(self, spec: Spec, families: Sequence[Family]) -> Spec:
        """Check the dials that only this domain understands, and drop those that it ignores."""

    def world(self, spec: Spec, families: Sequence[Family], rng: Random) -> World[R, U]:
        """`families` is the whole catalogue, of which `spec.families` are to be drawn."""

    def read(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], families: Sequence[Family]
    ) -> Reading[R, U]: ...
