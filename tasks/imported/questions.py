"""The requests that a real history can be asked. Its files move seldom, and mostly keep their names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from itertools import takewhile

from rulekeep.sandbox.tree import parents
from rulekeep.tasks.trace.likeness import alike, words
from rulekeep.tasks.trace.questions import FILES_ASKED, Followed, Question, Survey
from rulekeep.tasks.trace.trajectory import Trajectory

MOST_MISLEADING = 4
_CROWD = 50
"""Among this many files that look as alike as the right one, a guess is right 2% of the time."""


class RealSurvey(Survey):
    sizes = range(1, FILES_ASKED.stop)

    def __init__(self, trajectory: Trajectory, searches: int) -> None:
        super().__init__(trajectory)
        self._trajectory, self._searches = trajectory, searches
        self._paths = [trail.path for trail in self.trails.values()]
        self._folders = {folder for path in self._paths for folder in parents(path)}
        self._with: dict[str, list[str]] = defaultdict(list)
        for path in self._paths:
            for word in words(path):
                self._with[word].append(path)

    def misleading(self, question: Question) -> int:
        """After how many searches in a row a guess at the most similar file still goes wrong."""
        asked = {file.now for file in question.files}
        return max(self._misleading(file, asked) for file in question.files)

    def state_tokens(self, count: Callable[[str], int]) -> int:
        """A bound on notes that give each file's path, its labels with its paths then, and its folders."""
        held: dict[int, int] = defaultdict(int)
        now = most = 0
        for job in self._trajectory.jobs:
            for file, before, after in (change for entry in job.entries for change in entry.changes):
                if after is None:
                    now -= held.pop(file)
                    continue
                label = job.delivery or (before and job.change)
                mark = count(f" {label} {before or after}") if label else 0
                added = mark + 2 * count(f" {after}") + 2
                held[file], now = held[file] + added, now + added
                most = max(most, now)
        return most

    def _hard(self, question: Question) -> bool:
        kind, subject = question.ask
        if kind != "gather":
            return question.searches >= self._searches
        left = any(file.now.rpartition("/")[0] != subject for file in question.files)
        return left and subject in self._folders and question.searches >= self._searches

    def _misleading(self, file: Followed, asked: Set[str]) -> int:
        believed = list({hop.job: hop.after for hop in file.hops}.values())[:MOST_MISLEADING]
        return len(list(takewhile(lambda path: self._misleads(path, file.now, asked), believed)))

    def _misleads(self, believed: str, now: str, asked: Set[str]) -> bool:
        if believed == now:
            return False
        right, ties = alike(believed, now), set()
        for other in self._sharing(believed, right[0]):
            if other not in asked and (likeness := alike(believed, other)) >= right:
                ties.add(other)
                if likeness > right or len(ties) >= _CROWD:
                    return True
        return False

    def _sharing(self, path: str, count: int) -> Iterable[str]:
        """Every file whose name has `count` of this one's words, and some others.

        Such a name cannot lack all the rarest, which spares a look at each file with the same extension.
        """
        if not count:
            return self._paths
        holders = sorted((self._with.get(word, []) for word in words(path)), key=len)
        return (other for some in holders[: len(holders) - count + 1] for other in some)
