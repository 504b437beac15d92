"""The requests that a trajectory can be asked, each with its answer and how hard it is to reach."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rulekeep.tasks.trace.trajectory import Ask, Trajectory

LEAST_SEARCHES = 6
FILES_ASKED = range(3, 13)
_LATEST_START = 0.65
"""A request reaches back at least to this share of the jobs."""
_OLD_PATHS = 8


class Hop(NamedTuple):
    """A file reaches a path."""

    job: int
    operation: int
    """Counted from 1 over the whole trajectory. Deliveries are not counted."""
    before: str | None
    after: str


@dataclass(eq=False)
class Trail:
    """One file's life."""

    hops: list[Hop] = field(default_factory=list)
    followers: dict[int, Hop] = field(default_factory=dict)
    """File -> the latest hop on which this one left a path that that file was the next to take."""

    @property
    def path(self) -> str:
        return self.hops[-1].after


class Followed(NamedTuple):
    """A file that a request is about."""

    trail: Trail
    hops: list[Hop]
    """From the one that the request refers to: its arrival, its move in the job, its entry to the folder."""

    @property
    def then(self) -> str:
        """Its path on arrival, or before that first hop."""
        return self.hops[0].before or self.hops[0].after

    @property
    def now(self) -> str:
        return self.trail.path

    @property
    def jobs(self) -> list[int]:
        return list(dict.fromkeys(hop.job for hop in self.hops))


@dataclass(frozen=True)
class Question:
    ask: Ask
    files: list[Followed]
    """In the order in which an answer in words lists them."""

    @property
    def searches(self) -> int:
        """With an ideal search, which is given a path and a job, and finds the next job to move that file."""
        return max(len(file.jobs) for file in self.files)

    @property
    def jobs(self) -> set[int]:
        return {hop.job for file in self.files for hop in file.hops}


class Survey:
    """Follows every file through a trajectory, once."""

    sizes = FILES_ASKED

    def __init__(self, trajectory: Trajectory) -> None:
        self.operations = 0
        self.most_files = 0
        self.trails: dict[int, Trail] = {}
        """Those of the files that still exist."""
        self._jobs = len(trajectory.jobs)
        self._marks: dict[Ask, dict[int, int]] = defaultdict(dict)
        """For a delivery or a change: file -> which of its hops that was."""
        self._visits: dict[str, dict[int, int]] = defaultdict(dict)
        """The same for the first entry to each folder, by its present path."""
        self._left: dict[str, tuple[Trail, Hop]] = {}
        for number, job in enumerate(trajectory.jobs):
            for _, (verb, source, target, _), changes in job.entries:
                self.operations += verb != "write"
                if verb == "move_folder":
                    self._visits[target] = self._visits.pop(source, {})
                for file, before, after in changes:
                    if after is None:
                        del self.trails[file]
                        continue
                    place = self._hop(file, Hop(number, self.operations, before, after))
                    if verb == "write" and job.delivery:
                        self._marks[Ask("return", job.delivery)].setdefault(file, place)
                    elif before and job.change:
                        self._marks[Ask("undo", job.change)].setdefault(file, place)
                self.most_files = max(self.most_files, len(self.trails))

    @property
    def changed_files(self) -> int:
        """How many old paths a reader has to keep, for jobs that may be undone."""
        return sum(len(files) for ask, files in self._marks.items() if ask.kind == "undo")

    def questions(self) -> Iterator[Question]:
        """Those that neither a few searches, nor the last pages, nor the files' names can answer."""
        gathers = {Ask("gather", folder): files for folder, files in self._visits.items()}
        for ask, marks in (self._marks | gathers).items():
            places = [(self.trails[file], at) for file, at in marks.items() if file in self.trails]
            if len(places) in self.sizes:
                files = [Followed(trail, trail.hops[at:]) for trail, at in places]
                files.sort(key=lambda file: file.now if ask.kind == "gather" else file.then)
                if self._hard(question := Question(ask, files)):
                    yield question

    def wrong_turns(self, file: Followed) -> Mapping[str, Hop]:
        """Where a reader that misses one hop of a file ends up instead -> the latest such hop.

        It follows the next file to take the path or, if none does, still has the file there.
        """
        present = {trail.path for trail in self.trails.values()}
        stale = {
            hop.before: hop for hop in file.hops[-_OLD_PATHS:] if hop.before and hop.before not in present
        }
        return stale | {
            self.trails[other].path: hop
            for other, hop in file.trail.followers.items()
            if other in self.trails and hop.operation >= file.hops[0].operation
        }

    def _hop(self, file: int, hop: Hop) -> int:
        trail = self.trails.get(file) or self.trails.setdefault(file, Trail())
        if (left := self._left.pop(hop.after, None)) and left[0] is not trail:
            left[0].followers[file] = left[1]
        if hop.before:
            self._left[hop.before] = trail, hop
        place = len(trail.hops)
        trail.hops.append(hop)
        self._visits[hop.after.rpartition("/")[0]].setdefault(file, place)
        return place

    def _hard(self, question: Question) -> bool:
        old = min(file.hops[0].job for file in question.files) <= _LATEST_START * self._jobs
        renamed = sum(_name(file.hops[0].after) != _name(file.now) for file in question.files)
        return old and renamed >= 2 and any(map(_out_of_reach, question.files))


def _out_of_reach(file: Followed) -> bool:
    """Whether it takes enough searches, and has had a new name since the first few."""
    if len(jobs := file.jobs) < LEAST_SEARCHES:
        return False
    reached = next(hop for hop in file.hops if hop.job == jobs[LEAST_SEARCHES - 2])
    return _name(reached.before or "") != _name(file.now)


def _name(path: str) -> str:
    return path.rpartition("/")[2]
