"""A short way to write an example down, and read it back. None uses a tab or a line break."""

import re
from ast import literal_eval
from itertools import accumulate, pairwise
from string import ascii_lowercase
from typing import Any
from urllib.parse import quote, unquote

from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.fs.effects import Line, lines_of, with_lines
from rulekeep.tasks.fs.files import NO_TEXT, File, Group, destinations
from rulekeep.tasks.rules import Catalogue, Example
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.operators import Term
from rulekeep.tasks.symbolic.values import Values

_DATE = re.compile(r"_20(\d\d)-(\d\d)-(\d\d)")
_SHORT_DATE = re.compile(r"<(\d\d)(\d\d)(\d\d)")
_MARKS = re.compile(r"[\s:>+!*^#<&|%]")


class Notation:
    """For a plug-in's domain. It reads back units that are made of Python's literals."""

    noun = "procedure"

    def write(self, example: Example[Any]) -> str:
        return quote(repr((example.before, example.after)), safe=" ()[]{}',:")

    def read(self, text: str) -> Example[Any]:
        return Example(*literal_eval(unquote(text)))


class _Terms(Notation):
    """`3 4 19`: the arguments, and then the result."""

    noun = "operator"

    def __init__(self, values: Values[Any]) -> None:
        self._values = values

    def write(self, example: Example[Term[Any]]) -> str:
        given = (value for value in (example.before.value, example.before.operand()) if value is not None)
        return " ".join(map(self._write, [*given, example.after.value]))

    def read(self, text: str) -> Example[Term[Any]]:
        first, *second, result = map(self._parse, text.split(" "))
        operands = tuple(second) or (None,)
        return Example(Term(first, operands), Term(result, operands))

    def _write(self, value: Any) -> str:
        return self._values.write(value)

    def _parse(self, text: str) -> Any:
        return self._values.parse(text)


class _Sets(_Terms):
    """A set as a letter for each step up from member to member: `cbz` is {2, 3, 28}. Digits cost far more."""

    def _write(self, value: frozenset[int]) -> str:
        steps = (divmod(high - low, 26) for low, high in pairwise([0, *sorted(value)]))
        return "".join(f"{rounds or ''}{ascii_lowercase[step]}" for rounds, step in steps)

    def _parse(self, text: str) -> frozenset[int]:
        steps = re.findall(r"(\d*)([a-z])", text)
        return frozenset(
            accumulate(26 * int(rounds or 0) + ascii_lowercase.index(step) for rounds, step in steps)
        )


class _Files(Notation):
    """`in/a.pdf:310:draft>out/*`: a path, what was looked up, and any new paths, with `*` for the name.

    Each line for a log follows a `&`, and a counter a `|`. Marks within a path or a text are escaped.
    """

    def write(self, example: Example[Group]) -> str:
        first, *relatives = (self._file(file, example.after) for file in example.before)
        text = " ".join([first, *(each.replace(_lead(first), "!", 1) for each in relatives)])
        return _DATE.sub(r"<\1\2\3", text) + (f"|{example.counter}" if example.counter else "")

    def _file(self, file: File, after: Group) -> str:
        facts = (
            file.path,
            str(file.size or ""),
            file.status or "",
            NO_TEXT if file.text == "" else file.text,
        )
        known, paths = ":".join(_escaped(fact or "") for fact in facts).rstrip(":"), destinations(file, after)
        lines = [f"{n.log}/{n.text}" for n in sorted(lines_of(after)) if n.origin == file.origin]
        if paths == (file.path,) and not lines:
            return known
        fate = "&".join(["+".join(map(_escaped, paths)), *map(_escaped, lines)])
        for mark, text in _abbreviations(file):
            fate = fate.replace(text, mark)
        return f"{known}>{fate}"

    def read(self, text: str) -> Example[Group]:
        before, after, lines = list[File](), list[File](), list[Line]()
        text, _, counter = text.partition("|")
        first, *relatives = _SHORT_DATE.sub(r"_20\1-\2-\3", text).split(" ")
        for written in (first, *(each.replace("!", _lead(first)) for each in relatives)):
            known, changed, fate = written.partition(">")
            path, size, status, note, *_ = *map(unquote, known.split(":")), "", "", ""
            says = "" if note == NO_TEXT else note or None
            before.append(file := File(path, path, int(size) if size else None, status or None, says))
            for mark, whole in _abbreviations(file):
                fate = fate.replace(mark, whole)
            paths, *logged = fate.split("&")
            after += (
                [file._replace(path=unquote(new)) for new in paths.split("+") if new] if changed else [file]
            )
            lines += (Line(0, path, *unquote(line).partition("/")[::2]) for line in logged)
        return Example(
            tuple(before), with_lines(tuple(sorted(after)), lines), int(counter) if counter else None
        )


def _escaped(text: str) -> str:
    return _MARKS.sub(lambda mark: quote(mark[0], safe=""), text)


def _lead(written: str) -> str:
    """What relatives have in common: the path up to the end of the date."""
    return written[: found.end() if (found := _DATE.search(written)) else None]


def _abbreviations(file: File) -> list[tuple[str, str]]:
    parts = (file.name, file.stem, file.date)
    return [(mark, _escaped(text)) for mark, text in zip("*^#", parts, strict=True) if text]


def notation_for(catalogue: Catalogue[Any, Any]) -> Notation:
    if isinstance(catalogue, FileCatalogue):
        return _Files()
    if isinstance(catalogue, OperatorCatalogue):
        return (_Sets if catalogue.values.kind == "set" else _Terms)(catalogue.values)
    return Notation()
