"""Which hidden chain each request asks for, and before which request each version of it is shown."""

from random import Random
from typing import NamedTuple


class Schedule(NamedTuple):
    """Requests, chains and versions are numbered from 0. A chain may be a single procedure."""

    asked: list[int]
    """For each request, its chain."""
    versions: list[int]
    """For each request, the version that is in force."""
    openings: list[int]
    """For each chain, the request before which it is first shown."""

    def due(self, chain: int, version: int) -> int:
        """The request before which this is shown."""
        return max(self.openings[chain], sum(shown < version for shown in self.versions))


def draw_schedule(requests: int, chains: int, edits: int, rng: Random) -> Schedule:
    # A chain may wait long for its first request, which no earlier work on it can then have rehearsed.
    firsts = [0, *sorted(rng.sample(range(1, requests), chains - 1))]
    asked = [
        firsts.index(number) if number in firsts else rng.randrange(sum(first < number for first in firsts))
        for number in range(requests)
    ]
    openings = [rng.randint(0, first) for first in firsts]
    if requests == 1:
        return Schedule(asked, [edits], openings)
    # The first request meets the first version, and no stretch has two edits until all have one.
    stretches = rng.sample(range(1, requests), requests - 1)
    revised = [stretches[edit % len(stretches)] for edit in range(edits)]
    return Schedule(asked, [sum(at <= number for at in revised) for number in range(requests)], openings)
