"""`run.json`: what a run set out to do, in which order, and with which settings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import product
from operator import not_
from typing import Any, NamedTuple

from pydantic import Field

from rulekeep.tasks.library import Library, builtin_library
from rulekeep.tasks.record import Record
from rulekeep.tasks.spec import GENERATOR_VERSION, Spec

RUN_FORMAT = 2
"""Version 1 lacks `labels`, and the `digest` of each result."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def cell_id(spec: Spec) -> str:
    return spec.fingerprint()[:12]


class AttemptId(NamedTuple):
    """One attempt to be made: one result."""

    cell: str
    sample: int
    query: int
    model: str
    scaffold: str
    trial: int

    @property
    def arm(self) -> tuple[str, str, str]:
        """The key of `Manifest.planned`."""
        return self.cell, self.model, self.scaffold


class Block(Record):
    """One arm's share of one cell."""

    cell: str
    model: str
    scaffold: str
    samples: int
    queries: int = 1
    trials: int = 1
    first: int = Field(default=0, exclude_if=not_)
    """Its samples run from this one to `samples`. Above 0 only where a search chose them."""

    @property
    def arm(self) -> tuple[str, str, str]:
        return self.cell, self.model, self.scaffold

    def holds(self, attempt: AttemptId) -> bool:
        """Of an attempt by its arm, in its cell."""
        within = attempt.query < self.queries and attempt.trial < self.trials
        return within and self.first <= attempt.sample < self.samples


def planned(blocks: Iterable[Block]) -> dict[tuple[str, str, str], int]:
    # A resume may ask for more trials of fewer samples, so blocks overlap.
    counts: Counter[tuple[str, str, str]] = Counter()
    reached: dict[object, int] = {}
    blocks = list(blocks)
    for block in sorted(blocks, key=lambda block: block.first):
        for repeat in product([block.arm], range(block.queries), range(block.trials)):
            start = max(reached.get(repeat, 0), block.first)
            reached[repeat] = max(start, block.samples)
            counts[block.arm] += reached[repeat] - start
    return {block.arm: counts[block.arm] for block in blocks}


def in_order(blocks: Sequence[Block]) -> Iterator[AttemptId]:
    """Sample by sample across all cells and arms, so that a stop at any point is balanced and paired."""
    by_cell: dict[str, list[Block]] = defaultdict(list)
    for block in blocks:
        by_cell[block.cell].append(block)
    for sample in range(max((block.samples for block in blocks), default=0)):
        for cell, arms in by_cell.items():
            attempts = dict.fromkeys(
                AttemptId(cell, sample, query, block.model, block.scaffold, trial)
                for block in arms
                if block.first <= sample < block.samples
                for query, trial in product(range(block.queries), range(block.trials))
            )
            yield from sorted(attempts, key=lambda attempt: (attempt.trial, attempt.query))


def remaining(blocks: Sequence[Block], done: Set[AttemptId]) -> Counter[tuple[str, str, str]]:
    """(cell, model, scaffold) -> how many of its attempts are still to do."""
    by_arm: dict[tuple[str, str, str], list[Block]] = defaultdict(list)
    for block in blocks:
        by_arm[block.arm].append(block)
    finished = Counter(
        attempt.arm for attempt in done if any(block.holds(attempt) for block in by_arm[attempt.arm])
    )
    return Counter(planned(blocks)) - finished


class Skipped(Record):
    """A cell of the grid that cannot be built."""

    spec: Spec
    reason: str
    minimum: int | None = None
    """The shortest length that holds its examples."""
    model: str | None = Field(default=None, exclude_if=not_)
    """The one model that skips it, if the others run it."""


class Ladder(Record):
    """One arm's cells that differ only in the dial that is searched."""

    model: str
    scaffold: str
    title: str
    """The other settings, in words."""
    cells: dict[str, int | float]
    """Cell -> the dial's value there. The first gives the base score."""


class Search(Record):
    """What `rulekeep find-limit` looks for."""

    dial: str
    low: int | float
    high: int | float
    base: int | float
    """Where the base score is measured. For length, 0 is the zero-distance condition."""
    threshold: float
    absolute: bool = False
    """The threshold is an accuracy, and not a share of the base score."""
    precision: float
    ladders: list[Ladder] = []


class Labels(Record):
    """The words of dials and capabilities, so that a report needs no plug-in."""

    axes: dict[str, str]
    """Dial -> the title of its axis, for those that are drawn as a curve."""
    showings: dict[str, str]
    """Task -> what to call each showing of its hidden rules."""


def labels_in(library: Library) -> Labels:
    return Labels(
        axes={dial.name: dial.axis for dial in library.dials if dial.axis},
        showings={name: one.showing for name, one in library.capabilities.items()},
    )


class Manifest(Record):
    """Settings are kept as plain JSON, so that a run stays readable after their classes change."""

    format: int = RUN_FORMAT
    version: str = Field(default_factory=lambda: version("rulekeep"))
    generator: int = GENERATOR_VERSION
    created: str = Field(default_factory=now)
    name: str | None = None
    """The suite's name, if there was one."""
    seed: int
    cells: dict[str, Spec]
    """Each with the length that was asked for."""
    fitted: dict[str, int] = {}
    """Cell -> the shorter length that `--fit` chose."""
    skipped: list[Skipped] = []
    blocks: list[Block] = []
    models: dict[str, dict[str, Any]] = {}
    """Label -> settings."""
    scaffolds: dict[str, dict[str, Any]] = {}
    judge: dict[str, Any] | None = None
    sandbox: str = "virtual"
    images: dict[str, str] = {}
    """Name -> the id of each container image that was used."""
    plugins: dict[str, str] = {}
    """Name -> the SHA-256 of its source."""
    suite: dict[str, Any] = {}
    """All that was asked of this folder, flags included. A resume starts from it."""
    labels: Labels = Field(default_factory=lambda: labels_in(builtin_library()))
    search: Search | None = Field(default=None, exclude_if=not_)

    @property
    def arms(self) -> list[tuple[str, str]]:
        """Each model label and scaffold label, in the order that they were asked for."""
        return list(dict.fromkeys((block.model, block.scaffold) for block in self.blocks))

    @property
    def planned(self) -> dict[tuple[str, str, str], int]:
        """(cell, model, scaffold) -> how many results a complete run has, trials included."""
        return planned(self.blocks)

    def adaptive(self, attempt: AttemptId) -> bool:
        """Whether a search chose it in the light of earlier results, so that it would bias a plain mean."""
        return bool(self.search) and not any(
            not block.first and block.arm == attempt.arm and block.holds(attempt) for block in self.blocks
        )

    def built(self, cell: str) -> Spec:
        """The settings that the cell's episodes are built from."""
        spec = self.cells[cell]
        return spec.model_copy(update={"length": self.fitted[cell]}) if cell in self.fitted else spec
