"""What a reader who passes through once has to keep: each name's examples, as text of a bounded size."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from rulekeep.tasks.rules import Showing
from rulekeep.tasks.scattered.entries import Entry, Job, Retraction, Trade
from rulekeep.tasks.scattered.notation import Notation

_PATCH = "patch: "
_NO_TICKET = "0"


class Ledger:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.procedures: dict[str, list[list[Job]]] = {}
        """Present name -> the jobs of each version. The procedure that worked last comes last."""
        self._withdrawn: set[int | None] = set()
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Trade):
            names = {entry.one: entry.other, entry.other: entry.one}
            self.procedures = {names.get(name, name): kept for name, kept in self.procedures.items()}
        elif isinstance(entry, Retraction):
            self._withdrawn.add(entry.ticket)
        else:
            versions = self.procedures[entry.showing.name] = self.procedures.pop(entry.showing.name, [])
            if not versions or entry.ticket is None or entry.showing.notice != "none":
                versions.append([])
            versions[-1].append(entry)

    def showings(self, name: str) -> list[Showing[Any]]:
        """Each version, as if it had been shown all at once."""
        return [
            replace(jobs[0].showing, name=name, examples=examples)
            for jobs in self.procedures[name]
            if (examples := [example for job in self._right(jobs) for example in job.showing.examples])
        ]

    def in_force(self, name: str) -> list[list[Job]]:
        """The last version that was shown whole, and the patches since."""
        versions = self.procedures[name]
        start = len(versions) - 1
        while start and versions[start][0].showing.notice == "patch":
            start -= 1
        return [right for jobs in versions[start:] if (right := self._right(jobs))]

    def _right(self, jobs: Iterable[Job]) -> list[Job]:
        return [job for job in jobs if job.ticket not in self._withdrawn]

    def text(self, notation: Notation) -> str:
        """Each name on a line, and under it a line for each job that still counts."""
        return "".join(
            f"{name}\n" + "".join(job_lines(job, notation) for jobs in self.in_force(name) for job in jobs)
            for name in self.procedures
        )


def job_lines(job: Job, notation: Notation) -> str:
    patch = f"{_PATCH}{job.showing.part}\n" if job.showing.notice == "patch" else ""
    examples = "\t".join(sorted(map(notation.write, job.showing.examples)))
    return f"{patch}{job.ticket or _NO_TICKET} {examples}\n"


def read_state(text: str, notation: Notation) -> Iterator[Job]:
    """The way back from `Ledger.text`. A line that was cut short is passed over."""
    name, part = "", ""
    for line in text.splitlines():
        ticket, _, examples = line.partition(" ")
        if line.startswith(_PATCH):
            part = line.removeprefix(_PATCH)
        elif not ticket.isdigit():
            name = line
        elif not line.endswith("[cut]"):
            read = [notation.read(example) for example in examples.split("\t")]
            yield Job(int(ticket) or None, Showing(name, read, "patch" if part else "none", part))
            part = ""


def largest_state(entries: Iterable[Entry], notation: Notation, count: Callable[[str], int]) -> int:
    """The most tokens that the ledger's lines ever come to."""
    ledger, sizes, names, most = Ledger(), dict[int | None, int](), set[str](), 0
    for entry in entries:
        ledger.add(entry)
        if isinstance(entry, Job):
            sizes[entry.ticket] = count(job_lines(entry, notation))
            versions = (jobs for name in ledger.procedures for jobs in ledger.in_force(name))
            most = max(most, sum(sizes[job.ticket] for jobs in versions for job in jobs))
            names.add(entry.showing.name)
        elif isinstance(entry, Trade):
            names.update(entry)
    return most + sum(count(f"{name}\n") for name in names)
