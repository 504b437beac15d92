"""The unit of work, and the order in which a run takes it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import product
from sys import intern
from typing import NamedTuple

from rulekeep.runs.manifest import Block, planned
from rulekeep.runs.result import Result
from rulekeep.runs.store import Run


class Job(NamedTuple):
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


def job_of(row: Result) -> Job:
    return Job(intern(row.cell), row.index, row.query, intern(row.model), intern(row.scaffold), row.trial)


def done_in(run: Run) -> set[Job]:
    """The jobs that need no new attempt: all with a result, unless the last was an error."""
    done: set[Job] = set()
    for row in run.rows():
        (done.discard if row.status == "error" else done.add)(job_of(row))
    return done


def in_order(blocks: Sequence[Block]) -> Iterator[Job]:
    """Sample by sample across all cells and arms, so that a stop at any point is balanced and paired."""
    by_cell: dict[str, list[Block]] = defaultdict(list)
    for block in blocks:
        by_cell[block.cell].append(block)
    for sample in range(max((block.samples for block in blocks), default=0)):
        for cell, arms in by_cell.items():
            jobs = dict.fromkeys(
                Job(cell, sample, query, block.model, block.scaffold, trial)
                for block in arms
                if sample < block.samples
                for query, trial in product(range(block.queries), range(block.trials))
            )
            yield from sorted(jobs, key=lambda job: (job.trial, job.query))


def remaining(blocks: Sequence[Block], done: Set[Job]) -> Counter[tuple[str, str, str]]:
    """(cell, model, scaffold) -> how many of its jobs are still to do."""
    by_arm: dict[tuple[str, str, str], list[Block]] = defaultdict(list)
    for block in blocks:
        by_arm[block.cell, block.model, block.scaffold].append(block)
    finished = Counter(
        job.arm
        for job in done
        if any(
            job.sample < b.samples and job.query < b.queries and job.trial < b.trials for b in by_arm[job.arm]
        )
    )
    return Counter(planned(blocks)) - finished
