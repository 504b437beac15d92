"""When the requests of a live trace fall, and what each asks."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from random import Random

from rulekeep.tasks.build.layout import stretches
from rulekeep.tasks.trace.dials import FIRST_STEPS
from rulekeep.tasks.trace.questions import Question

NEW_PATHS = 2
"""An answer holds at least this many paths that any one earlier answer does not."""
_GRAIN = 1_000_000


class Pacing:
    """`done` is the share of the whole trajectory that has been drawn, and `steps` its operations."""

    def __init__(self, requests: int, rng: Random) -> None:
        self._requests = requests
        later = stretches(_GRAIN, requests - 1, rng) if requests > 1 else []
        self._shares = [end / _GRAIN for end in accumulate(later)]
        """For each request but the first, its place in what the first leaves."""
        self._made: list[float] = []

    def progress(self, done: float, steps: int) -> float:
        """Towards the first request. All that can be asked about has to begin before that."""
        return done if self._requests == 1 else min(done * self._requests, steps / FIRST_STEPS)

    def is_due(self, done: float, steps: int) -> bool:
        """Whether a request other than the last is."""
        if len(self._made) == self._requests - 1:
            return False
        if not self._made:
            return self.progress(done, steps) >= 1
        return done >= self._made[0] + (1 - self._made[0]) * self._shares[len(self._made) - 1]

    def made(self, done: float) -> None:
        self._made.append(done)


def next_question(offered: Iterable[Question], earlier: Sequence[Question]) -> Question | None:
    """The one whose subject has gone unasked longest, if no earlier answer comes near its own."""
    asked = {_subject(question): number for number, question in enumerate(earlier)}
    answers = [_paths(question) for question in earlier]
    fresh = (one for one in offered if all(len(_paths(one) - old) >= NEW_PATHS for old in answers))
    return min(fresh, key=lambda question: asked.get(_subject(question), -1), default=None)


def _subject(question: Question) -> tuple[str, int]:
    """By the job with which it begins, since a folder changes its name."""
    return question.ask.kind, min(question.jobs)


def _paths(question: Question) -> set[str]:
    return {file.now for file in question.files}
