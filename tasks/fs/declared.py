"""A rule family declared in a suite file, with no Python."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from string import Formatter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from rulekeep.sandbox.errors import unknown
from rulekeep.tasks.fs.family import FileFamily
from rulekeep.tasks.fs.files import File, Group
from rulekeep.tasks.fs.selectors import Clause, selector
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.record import Record
from rulekeep.tasks.seeds import label_hash
from rulekeep.tasks.spec import MAX_COMPLEXITY

PLACEHOLDERS = ("path", "folder", "name", "stem", "extension", "date", "year", "month", "day")


def _first_of_month(day: date) -> date:
    if day.day != 1:
        raise ValueError(f"{day} is not the first of a month")
    return day


_Word = Annotated[str, StringConstraints(pattern="^[A-Za-z]+$", to_lower=True)]
_Label = Annotated[str, StringConstraints(pattern=r"^\.?[A-Za-z0-9][A-Za-z0-9_-]*/?$")]
_Month = Annotated[date, AfterValidator(_first_of_month)]
_Size = Annotated[int, Field(ge=200, le=1900, multiple_of=100)]


class Conditions(Record):
    word: _Word | None = None
    extension: _Label | None = None
    folder: _Label | None = None
    status: _Word | None = None
    since: _Month | None = None
    min_size: _Size | None = None

    def clauses(self) -> Iterator[Clause]:
        if self.word:
            yield Clause("word", self.word)
        if self.extension:
            yield Clause("extension", self.extension.strip("./").lower())
        if self.folder:
            yield Clause("folder", self.folder.strip("./").lower())
        if self.status:
            yield Clause("status", self.status)
        if self.since:
            yield Clause("date", self.since.isoformat())
        if self.min_size:
            yield Clause("size", self.min_size)


class DeclaredRule(Record):
    """A `[[rules]]` table."""

    name: Annotated[str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9_-]*$")]
    do: Literal["move", "copy", "delete"] = "move"
    to: str | tuple[str, ...] = ()
    """Where a picked file goes. Given several paths, each episode draws one."""
    where: Conditions = Conditions()
    unless: Conditions = Conditions()
    """With neither `where` nor `unless`, each episode draws a selector."""

    @property
    def templates(self) -> tuple[str, ...]:
        listed = (self.to,) if isinstance(self.to, str) else self.to
        return tuple(path + "{name}" if path.endswith("/") else path for path in listed)

    @property
    def clauses(self) -> list[Clause]:
        return [*self.where.clauses(), *(clause.opposite() for clause in self.unless.clauses())]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.templates) == (self.do == "delete"):
            raise ValueError("a rule that deletes has no `to`, and any other needs one")
        if len(self.clauses) > MAX_COMPLEXITY:
            raise ValueError(f"`where` and `unless` may hold {MAX_COMPLEXITY} conditions between them")
        for template in self.templates:
            fields = {field for _, field, _, _ in Formatter().parse(template) if field is not None}
            for field in fields.difference(PLACEHOLDERS):
                raise unknown("placeholder", field, PLACEHOLDERS)
            if fields.isdisjoint(("path", "name", "stem")):
                raise ValueError(
                    f"{template!r} needs {{name}}, {{stem}} or {{path}}; end it with / for a folder"
                )
            plain = re.fullmatch(r"(?:\{\w+\}|[A-Za-z0-9_./-])+", template)
            if not plain or template.startswith("/") or ".." in template:
                raise ValueError(
                    f"{template!r} must stay inside the batch, and use letters, digits and _ . - only"
                )
        return self


class DeclaredFamily(FileFamily):
    def __init__(self, rule: DeclaredRule) -> None:
        self._rule, self.name = rule, rule.name
        self.summary = (
            "delete them" if rule.do == "delete" else f"{rule.do} them to a path made from their own"
        )
        # An edit to the declaration is a new version, so that old and new episodes never share an id.
        self.version = int(label_hash(rule.model_dump_json())[:7], 16)
        self.selector = selector(True, rule.clauses) if rule.clauses else None

    def variants(self, theme: Theme) -> Iterable[str]:
        return self._rule.templates or [""]

    def apply(self, template: str, file: File, group: Group) -> Sequence[str]:
        if not template:
            return []
        parts = {"year": file.date[:4], "month": file.date[5:7], "day": file.date[8:]}
        parts |= {key: getattr(file, key) for key in PLACEHOLDERS if key not in parts}
        path = "/".join(filter(None, template.format_map(parts).split("/")))
        return list({path, file.path}) if self._rule.do == "copy" else [path]

    def describe(self, template: str) -> str:
        return f"{self._rule.do} them to {template}" if template else "delete them"
