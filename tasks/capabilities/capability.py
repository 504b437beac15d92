"""What a capability supplies. The builder, the audit and the report do the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from random import Random
from typing import Generic, NamedTuple, Protocol

from rulekeep.tasks.build.procedures import Version, draw_procedure
from rulekeep.tasks.dials import Dial
from rulekeep.tasks.domain import World
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.spec import MAX_QUERIES, Spec


class Stages(NamedTuple, Generic[R, U]):
    """The hidden procedures, in the order in which the request applies them."""

    versions: Sequence[Version[R, U]]
    """The last version of each. Every version before it is shown too."""
    witnesses: Sequence[U] = ()
    """Inputs that between them show every stage at work, for a chain in which few do."""


class Capability:
    """Subclass it, or one of ours, and set `name`. The first line of its docstring is its summary."""

    name: str
    dials: Sequence[Dial] = ()
    """Its own. Giving one of them chooses this capability, unless `--task` says otherwise."""
    showing: str = ""
    """What a report calls each showing of the hidden rules, before its number."""
    position: float | tuple[float, float] | None = None
    """The share of the length at which its last evidence ends, or a range. None spreads the evidence out."""
    keeps_gap: bool = False
    """Whether a length is refused if the evidence cannot end at that position."""
    chained: bool = False
    """Whether its rules follow one another. If not, all must suit the same input."""
    wrong_options: Sequence[str] = ("retrieval_similar",)
    """The mistakes that a base model is offered, beside a random one. See `build/choices.py`."""

    def resolve(self, spec: Spec) -> Spec:
        """Check its dials, and set what follows from them. Doing so twice must change nothing more."""
        return spec

    def draw(self, world: World[R, U], spec: Spec, rng: Random) -> Stages[R, U]:
        """There are `spec.depth` procedures, each revised `spec.edits` times. The audit holds it to that."""
        return Stages([draw_procedure(world, spec.edits, spec.revision, rng)])

    def chains(self, spec: Spec) -> int:
        """How many times `draw` is called for a live episode. Each request asks for one of the results."""
        return 1

    def most_queries(self, spec: Spec) -> int:
        """How many queries one history can serve."""
        return MAX_QUERIES

    def ignores(self, spec: Spec) -> Sequence[str]:
        """The common dials that have no effect on this cell."""
        return ()

    def unpaired(self, spec: Spec) -> str | None:
        """Why this cell shares no query with another length, if it does not."""
        return None

    def checks(self, episode: Episode) -> Iterable[tuple[str, str | None]]:
        """For the audit, beside the guarantees: each check's name, and what is wrong or None."""
        return ()


class HistoryBuilder(Protocol):
    def minimum_length(self) -> int: ...

    def build(self, queries: int) -> list[Episode]: ...


class FreeCapability(Capability, ABC):
    """A capability without rules. It builds its own episodes, and its `checks` derive their certificates."""

    baselines: Sequence[str] = ("noop",)
    """The built-in models that the audit expects to fail."""

    def baselines_for(self, episode: Episode) -> Sequence[str]:
        """Those that this episode is made to defeat. It must go by the make-up, and never by an outcome."""
        return self.baselines

    @abstractmethod
    def builder(self, spec: Spec, seed: int, index: int) -> HistoryBuilder:
        """`spec` is resolved."""
