"""The audit's own account of scattered evidence. It goes backwards, where the builder goes forwards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import Showing
from rulekeep.tasks.scattered.entries import Job, Read, Retraction, Trade, read_entries


class Trail(NamedTuple):
    """All that the history says of one procedure. Each number is a place among the entries."""

    versions: list[list[int]]
    """The jobs of each, withdrawn or not."""
    trades: list[int]


class Followed:
    """A `Reading` in which each version of a procedure is one showing, under the name that it ends with."""

    def __init__(self, messages: Sequence[Message], read: Read) -> None:
        self._request = read(messages)
        self.catalogue, self.names = self._request.catalogue, self._request.names
        found = list(read_entries(messages, read))
        self.entries, self.spans = [entry for entry, _ in found], [span for _, span in found]
        self.jobs = {at: entry for at, entry in enumerate(self.entries) if isinstance(entry, Job)}
        tickets = {job.ticket: at for at, job in self.jobs.items()}
        self.withdrawn = {
            tickets.get(entry.ticket): at
            for at, entry in enumerate(self.entries)
            if isinstance(entry, Retraction)
        }
        """The place of a job -> that of its retraction."""
        trades = (entry for entry in self.entries if isinstance(entry, Trade))
        names = {job.showing.name for job in self.jobs.values()}.union(*trades)
        self.trails = {name: self._follow(name) for name in sorted(names)}
        versions = ((jobs, name) for name, trail in self.trails.items() for jobs in trail.versions)
        self._versions = sorted(versions, key=lambda version: version[0][-1])
        self.shown = [name for _, name in self._versions]

    def _follow(self, name: str) -> Trail:
        versions, trades = [list[int]()], []
        for at in reversed(range(len(self.entries))):
            entry = self.entries[at]
            if isinstance(entry, Trade) and name in entry:
                (name,) = {*entry} - {name}
                trades.append(at)
            elif isinstance(entry, Job) and entry.showing.name == name:
                versions[-1].append(at)
                if entry.showing.notice != "none":
                    versions.append([])
        return Trail([jobs[::-1] for jobs in reversed(versions) if jobs], trades[::-1])

    def right(self, jobs: Sequence[int]) -> Iterator[Showing[Any]]:
        return (self.jobs[at].showing for at in jobs if at not in self.withdrawn)

    def showing(self, number: int) -> Showing[Any]:
        jobs, name = self._versions[number]
        examples = [example for showing in self.right(jobs) for example in showing.examples]
        return replace(self.jobs[jobs[0]].showing, name=name, examples=examples)

    def respond(self, work: Callable[[Sequence[Any]], Sequence[Any]]) -> Message:
        return self._request.respond(work)


def in_force(reading: Followed, trail: Trail) -> list[int]:
    """The jobs of the last version that was shown whole, and of the patches since."""
    patch = [reading.jobs[jobs[0]].showing.notice == "patch" for jobs in trail.versions]
    whole = max((number for number, patched in enumerate(patch) if not patched), default=0)
    return [at for jobs in trail.versions[whole:] for at in jobs]
