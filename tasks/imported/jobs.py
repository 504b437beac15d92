"""From a recording to a trajectory: its steps become numbered deliveries and jobs."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from posixpath import dirname
from random import Random

from rulekeep.sandbox.tree import parents
from rulekeep.tasks.fs.journal import Journal, Operation
from rulekeep.tasks.imported.quoting import one_line
from rulekeep.tasks.imported.recording import Files, Recording
from rulekeep.tasks.trace.questions import FILES_ASKED
from rulekeep.tasks.trace.trajectory import ROOT, Job, Trajectory

TOP = f"{ROOT}/work"
"""Beside the folders that requests send files to, so that no real folder can clash with those."""
_NOTE_CHARACTERS = 120


def trajectory_of(recording: Recording, rng: Random) -> tuple[Trajectory, dict[int, bytes]]:
    """With each file's stand-in content, by id. Those are all of one size, and say nothing."""
    journal, files, jobs = Journal([TOP]), Files(), []
    count = recording.counts.total()
    numbers = iter(rng.sample(range(10_000, max(100_000, 10_000 + 2 * count)), count))
    for step in recording.steps:
        note = one_line(step.note, _NOTE_CHARACTERS)
        for part in _parts([_placed(operation) for operation in step.operations]):
            while part:
                made = {dirname(one.target) for one in part if one.target} - {TOP}
                made = {folder for folder in made if folder not in files.folders}
                done, emptied = _advance(part, files)
                entries = [
                    journal.write(one.source, f"{rng.getrandbits(128):032x}\n".encode())
                    if one.verb == "write"
                    else journal.do(one)
                    for one in done
                ]
                delivery = f"DEL-{next(numbers)}" if done[0].verb == "write" else ""
                change = f"CHG-{next(numbers)}" if _can_be_undone(done) else ""
                jobs.append(Job(entries, delivery, change, note=note, made=made, emptied=emptied))
                part, note = part[len(done) :], ""
    tree = {TOP: None} | {path: journal[path].content for path in files.paths}
    return Trajectory([TOP], jobs, tree), journal.made


def _placed(operation: Operation) -> Operation:
    verb, source, target, _ = operation
    return Operation(verb, f"{TOP}/{source}", target and f"{TOP}/{target}")


def _parts(operations: Sequence[Operation]) -> Iterator[list[Operation]]:
    """A delivery goes to one folder, and is small enough to be asked for."""
    for folder, run in groupby(operations, lambda one: one.verb == "write" and dirname(one.source)):
        alike = list(run)
        size = max(FILES_ASKED) if folder else len(alike)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _advance(operations: Sequence[Operation], files: Files) -> tuple[list[Operation], list[str]]:
    """Does as many as one job can, and gives the outermost folders that it leaves empty.

    Those go only when the job ends, so it ends before a file takes the path of one.
    """
    done: list[Operation] = []
    visited: set[str] = set()
    for operation in operations:
        if operation.target in visited:
            break
        files.do(operation)
        done.append(operation)
        visited.update(parents(operation.source))
    empty = {folder for folder in visited - {ROOT, TOP} if folder not in files.folders}
    return done, sorted(folder for folder in empty if dirname(folder) not in empty)


def _can_be_undone(operations: Sequence[Operation]) -> bool:
    """Not if it moves a copy of its own, which had no path before it."""
    moved = [one.source for one in operations if one.verb == "move"]
    copies = {one.target for one in operations if one.verb == "copy"}
    return 0 < len(moved) <= max(FILES_ASKED) and copies.isdisjoint(moved)
