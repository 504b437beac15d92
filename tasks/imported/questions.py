"""The requests that a real history can be asked. Its files move seldom, and mostly keep their names."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Set
from itertools import takewhile
from math import comb
from posixpath import dirname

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
        self._fullest = max(Counter(map(dirname, self._paths)).values(), default=0)
        self._with: dict[str, list[str]] = defaultdict(list)
        for path in self._paths:
            for word in words(path):
                self._with[word].append(path)

    def misleading(self, question: Question) -> int:
        """After how many searches in a row a guess at the most similar file still goes wrong."""
        asked = {file.now for file in question.files}
        return max(self._misleading(file, asked, question.ask.kind == "gather") for file in question.files)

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

    def guessable(self, question: Question) -> bool:
        """Whether so few files are left that picking some at random is too often right."""
        return comb(len(self._paths), len(question.files)) < _CROWD

    def _hard(self, question: Question) -> bool:
        """A file has moved since, and the answer is not what the final tree alone would suggest."""
        (kind, subject), asked = question.ask, {file.now for file in question.files}
        places = {dirname(path) for path in asked}
        if kind == "gather" and (places == {subject} or subject not in self._folders):
            return False
        fullest = len(places) == 1 and len(asked) == self._fullest
        return question.searches >= self._searches and not fullest

    def _misleading(self, file: Followed, asked: Set[str], any_order: bool) -> int:
        believed = list({hop.job: hop.after for hop in file.hops}.values())[:MOST_MISLEADING]
        accepted = asked if any_order else {file.now}
        return len(list(takewhile(lambda path: self._misleads(path, accepted, asked), believed)))

    def _misleads(self, believed: str, accepted: Set[str], asked: Set[str]) -> bool:
        if believed in accepted:
            return False
        right, ties = max(alike(believed, path) for path in accepted), set()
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
