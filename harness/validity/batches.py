"""A query's batch of files, as the trained guesser sees it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rulekeep.tasks.fs.catalogue import MONTHS, FileCatalogue
from rulekeep.tasks.fs.files import SIDECAR, File
from rulekeep.tasks.fs.selectors import Clause
from rulekeep.tasks.fs.themes import Theme
from rulekeep.validity.case import Case
from rulekeep.validity.checker import associative, derive_stages

SLOTS = ("patched", "subject", "kind", "prefix", "suffix", "extension", "folder", "status", "date", "size")
"""The parts of a file that a condition can look at."""
_MOST = 32
"""Groups in a batch, and families."""


class Condition(NamedTuple):
    slot: int
    meets: int
    """A bit for each group."""
    gap: int = 0
    """For a threshold, how far apart the values on its two sides are, from 0 to 7."""


class Batch(NamedTuple):
    """The groups that the action would change if they were picked."""

    size: int
    clauses: int
    family: int
    conditions: Sequence[Condition]
    patched: bool
    """Whether the first condition is the one that a patch showed."""
    capitalised: int
    accompanied: int
    changed: int
    """The answer. The guesser learns from it, and never sees it in a batch that it is tested on."""


class Kind(NamedTuple):
    """The batches that one guesser is trained on."""

    clauses: int
    patch: bool

    @property
    def limit(self) -> float | None:
        """The share that the guesser may pass. One condition and a given action leave too little to guess."""
        return 0.03 if self.patch or self.clauses == 2 else 0.01 if self.clauses == 3 else None

    def __str__(self) -> str:
        return f"complexity {self.clauses}" + ", after a patch" * self.patch


def read_batch(case: Case) -> tuple[Kind, Batch] | None:
    """None unless the request is for one file procedure, which is shown and was drawn from all families."""
    spec, catalogue = case.episode.spec, case.reading.catalogue
    if not isinstance(catalogue, FileCatalogue) or spec.condition == "zero-example":
        return None
    if spec.depth > 1 or spec.families or associative(case):
        return None
    (stage,) = derive_stages(case)
    action, patch = stage.rule.action, stage.versions[-1].showing.notice == "patch"
    groups = [g for g in case.query if any(action.paths(file, g) != (file.path,) for file in g)][:_MOST]
    files = [min(group, key=lambda file: file.extension == SIDECAR) for group in groups]
    shown = {*stage.rule.selector.clauses} - {*stage.versions[-2].rule.selector.clauses} if patch else ()
    known = [Condition(0, _bits(map(clause.holds, files))) for clause in shown]
    # No batch has been seen in which a clause of the rule is far from even, and they make most selectors.
    likely = [
        c for c in _conditions(files, catalogue.theme) if 0.2 <= c.meets.bit_count() / len(files) <= 0.8
    ]
    return Kind(spec.complexity, patch), Batch(
        size=len(groups),
        clauses=spec.complexity,
        family=catalogue.families.index(action.family) % _MOST,
        conditions=known + likely,
        patched=bool(known),
        capitalised=_bits(not file.stem.islower() for file in files),
        accompanied=_bits(any(file.extension == SIDECAR for file in group) for group in groups),
        changed=_bits(stage.rule.apply(group) != group for group in groups),
    )


def _conditions(files: Sequence[File], theme: Theme) -> Iterator[Condition]:
    words = (theme.subjects, theme.kinds, theme.prefixes, theme.suffixes)
    plain = [
        *([Clause("word", word) for word in each] for each in words),
        [Clause("extension", extension) for extension in theme.extensions],
        [Clause("folder", folder) for folder in theme.folders],
        [Clause("status", status) for status in theme.statuses],
    ]
    for slot, clauses in enumerate(plain, 1):
        yield from (Condition(slot, _bits(map(clause.holds, files))) for clause in clauses)
    months, bands = [MONTHS.index(f.date[:7]) for f in files], [(f.size or 0) // 100 for f in files]
    for name, values in (("date", months), ("size", bands)):
        for value in sorted(set(values))[1:]:
            gap = min(value - max(other for other in values if other < value), 7)
            yield Condition(SLOTS.index(name), _bits(other >= value for other in values), gap)


def _bits(truths: Iterable[bool]) -> int:
    return sum(truth << place for place, truth in enumerate(truths))
