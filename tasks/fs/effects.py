"""What a job does besides moving files: it gives out numbers, and adds lines to logs.

Rules act on each group by itself, so a rule leaves a blank where a number goes, and hands its lines on with
the group. `enact` then goes through a whole batch with a journal, which holds the counters.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple, Self, TypeAlias

from rulekeep.tasks.fs.files import File, Group, all_files, destinations
from rulekeep.tasks.fs.journal import Journal
from rulekeep.tasks.rules import Example

NUMBER = "{number}"
"""Stands for the procedure's next number, in a path or a line."""
BLANK = re.compile(r"\{(\d+)\}")
"""The same once it is known which stage of the chain the number comes from."""
ISSUED = re.compile(r"(?<!\d)\d{5}(?!\d)")
"""The number itself. Nothing else in a name has five digits."""

Fate: TypeAlias = tuple[str | tuple[str, str], ...]
"""What becomes of one file: its paths, and then each log with the line that it gains."""
Past: TypeAlias = Sequence[Sequence[Example[Group]]]
"""The examples of each of a procedure's jobs so far."""


class Line(NamedTuple):
    stage: int
    origin: str
    """That of the file which it is about."""
    log: str
    text: str


class Logged(tuple[File, ...]):
    """A group with the lines that have been written about it. They outlast its files."""

    lines: frozenset[Line]

    def __new__(cls, files: Iterable[File], lines: Iterable[Line] = ()) -> Self:
        group = super().__new__(cls, files)
        group.lines = frozenset(lines)
        return group

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and tuple.__eq__(self, other) and _written(self) == _written(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


def lines_of(group: Group) -> frozenset[Line]:
    return group.lines if isinstance(group, Logged) else frozenset()


def _written(group: Group) -> list[tuple[str, str]]:
    """Without the stages. A stage whose line another would write in its place makes no difference."""
    return sorted((line.log, line.text) for line in lines_of(group))


def with_lines(files: Group, lines: Iterable[Line]) -> Group:
    return Logged(files, lines) if (lines := frozenset(lines)) else files


def fate_in(file: File, after: Group) -> Fate:
    """What became of a file in an example."""
    if not isinstance(after, Logged):
        return destinations(file, after)
    written = ((line.log, line.text) for line in after.lines if line.origin == file.origin)
    return (*destinations(file, after), *sorted(written))


def blank(stage: int) -> str:
    return f"{{{stage}}}"


def blanks(group: Group) -> set[str]:
    """The stages that have given this group a number."""
    texts = [*(file.path for file in group), *(line.text for line in lines_of(group))]
    return {stage for text in texts if "{" in text for stage in BLANK.findall(text)}


def subject_of(line: str, files: Iterable[File]) -> File | None:
    """The file that a reader takes a line to be about: that of which it quotes the most."""

    def quoted(file: File) -> tuple[bool, int]:
        parts = (file.path, file.name, file.stem)
        return file.name in line, max((len(part) for part in parts if part in line), default=0)

    return max((file for file in files if file.stem in line), key=quoted, default=None)


class Enacted(NamedTuple):
    """A batch as a job leaves it."""

    files: list[File]
    lines: Mapping[str, Sequence[str]]
    """Log -> the lines that it has gained."""


def resume(pasts: Sequence[Past]) -> Journal:
    """The journal in which each stage's counter stands where its procedure's jobs have left it."""
    journal = Journal()
    for stage, past in enumerate(pasts):
        examples = [example for job in past for example in job]
        # A procedure is older than the history. Its first job fixes where it had got to, at every length.
        first = sha256(examples[0].before[0].path.encode()).digest() if examples else b""
        given = sum(bool(blanks(example.after) - blanks(example.before)) for example in examples)
        journal.counters[str(stage)] = 100 + int.from_bytes(first[:4], "big") % 9000 + given
    return journal


def enact(groups: Iterable[Group], journal: Journal) -> Enacted:
    """Gives out the numbers and puts the lines in order, as the prompt says. The counters move on."""
    done: list[Group] = []
    lines: list[tuple[int, str, str, str, str]] = []
    for group in sorted(groups, key=_date):
        numbers = {blank(int(stage)): f"{journal.count(stage):05}" for stage in blanks(group)}
        done.append(tuple(f._replace(path=_filled(f.path, numbers)) for f in group) if numbers else group)
        for line in lines_of(group):
            text = _filled(line.text, numbers)
            lines.append((line.stage, _date(group), text.lower(), line.log, text))
    logs: dict[str, list[str]] = {}
    for *_, log, text in sorted(lines):
        logs.setdefault(log, []).append(text)
    return Enacted(all_files(done), dict(sorted(logs.items())))


def enact_showing(examples: Sequence[Example[Group]], earlier: Past) -> Enacted:
    journal = resume([[*earlier, [Example(examples[0].before, examples[0].before)]]] if examples else [])
    return enact((example.after for example in examples), journal)


def _filled(text: str, numbers: Mapping[str, str]) -> str:
    return BLANK.sub(lambda found: numbers[found[0]], text)


def _date(group: Group) -> str:
    origins = [each.origin for each in group] or [line.origin for line in lines_of(group)]
    return File(origins[0], "").date if origins else ""
