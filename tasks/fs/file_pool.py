"""One episode's pool: a few values for each part of a file, from which all its batches are drawn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, TypeAlias

from rulekeep.tasks.fs.catalogue import MONTHS, SIZES
from rulekeep.tasks.fs.files import SIDECAR, File, Group
from rulekeep.tasks.fs.part import Part
from rulekeep.tasks.fs.script import survives
from rulekeep.tasks.fs.selectors import Attribute, Clause
from rulekeep.tasks.fs.themes import Theme

Options: TypeAlias = Mapping[str, Sequence[Any]]
"""Slot -> the values that it is drawn from. A value listed twice is twice as likely."""

_WORD_SLOTS = ("subject", "kind", "prefix", "suffix")
_SLOTS = {"date": "month", "size": "band", "meaning": "subject"}


@dataclass(frozen=True)
class FilePool:
    options: Options
    relatives: Sequence[str]
    arrivals: Sequence[Callable[[Group, Random], Group]] = ()
    """What families and conditions add to a group once it is drawn."""
    text: str | None = None
    """What a file says before they do."""

    def slot(self, clause: Clause) -> str:
        """The part of a file that a clause looks at."""
        if clause.attribute == "word":
            return next((slot for slot in _WORD_SLOTS if clause.value in self.options[slot]), "kind")
        return _SLOTS.get(clause.attribute, clause.attribute)

    def clauses(self, slot: str) -> list[Clause]:
        """The clauses on a slot that some files of this pool meet, and some do not."""
        values = sorted(set(self.options[slot]) - {""})
        if slot == "month":
            return [Clause("date", f"{month}-01") for month in values[2:-1]]
        if slot == "band":
            return [Clause("size", band) for band in values[1:]]
        attribute = "word" if slot in _WORD_SLOTS else slot
        return [Clause(attribute, value) for value in values if "/" not in value]

    def where(self, clauses: Iterable[Clause]) -> "FilePool | None":
        """The part of the pool that meets all of `clauses`, if there is any. The user's own have no slot."""
        options = dict(self.options)
        for clause in (clause for clause in clauses if not clause.own):
            slot = self.slot(clause)
            options[slot] = [value for value in options[slot] if clause.holds(bare_file(slot, value))]
        return replace(self, options=options) if all(options.values()) else None

    def draw(self, rng: Random) -> Group:
        chance = rng.random
        part = {slot: values[int(chance() * len(values))] for slot, values in self.options.items()}
        date = f"{part['month']}-{1 + int(chance() * 28):02}"
        style, kin = chance(), chance()
        versions = [1 + int(chance() * 9)]
        extensions = [part["extension"]]
        if kin < 0.15 and "versions" in self.relatives:
            versions = rng.sample(range(1, 10), 2 if kin < 0.11 else 3)
        elif kin > 0.8 and "sidecars" in self.relatives:
            extensions.append(SIDECAR)
        files = []
        for version in versions:
            fields = [part["prefix"], part["subject"], part["kind"], date, f"v{version}", part["suffix"]]
            stem = "_".join(filter(None, fields))
            if style < 0.12 and survives(stem, styled := stem.upper() if style < 0.05 else stem.title()):
                stem = styled
            for extension in extensions:
                path = f"{part['folder']}/{stem}.{extension}".lstrip("/")
                size = part["band"] + 10 + int(chance() * 81)
                files.append(File(path, path, size, part["status"], self.text))
        group = tuple(sorted(files))
        for arrive in self.arrivals:
            group = tuple(sorted(arrive(group, rng)))
        return group


def bare_file(slot: str, value: Any) -> File:
    """A file with nothing to it but one slot's value."""
    paths = {"extension": f"_.{value}", "folder": f"{value}/_", "month": f"{value}-15"}
    path = paths.get(slot, str(value))
    return File(path, path, value if slot == "band" else None, value if slot == "status" else None)


def draw_pool(
    theme: Theme,
    width: int,
    relatives: Sequence[str],
    needed: Sequence[Clause],
    parts: Sequence[Part],
    rng: Random,
) -> FilePool:
    """`width` values for each main slot, and whatever it takes to meet and to miss the `needed` clauses."""

    def some(values: Sequence[Any], count: int, attribute: Attribute | None = None) -> list[Any]:
        return list(dict.fromkeys([*rng.sample(values, count), *wanted(attribute)]))

    def wanted(attribute: Attribute | None) -> list[Any]:
        return [clause.value for clause in needed if clause.attribute == attribute]

    def affixes(words: Sequence[str]) -> list[str]:
        drawn = [word for word in some(words, 2) if word not in wanted("word")]
        return drawn + [""] * 5

    def arrival(part: Part) -> Callable[[Group, Random], Group]:
        return lambda group, rng: part.on_arrival(group, theme, rng)

    text = "" if any("text" in part.looks for part in parts) else None
    sizes = SIZES if text is None else SIZES[2:]
    folders = some(theme.folders, width, "folder")
    nested = ["/".join(rng.sample(folders, 2)) for _ in range(width)]
    around = [
        f"{year + (month + step - 1) // 12}-{(month + step - 1) % 12 + 1:02}"
        for year, month in ((int(date[:4]), int(date[5:7])) for date in wanted("date"))
        for step in (-2, -1, 0, 1)
    ]
    options = {
        "subject": [word for word in some(theme.subjects, width) if word not in wanted("word")],
        "kind": some(theme.kinds, width, "word"),
        "prefix": affixes(theme.prefixes),
        "suffix": affixes(theme.suffixes),
        "extension": some(theme.extensions, width, "extension"),
        "folder": [""] * width + folders * 3 + nested,
        "status": some(theme.statuses, 3, "status"),
        "month": some(MONTHS, 8) + around,
        "band": some(sizes, 5) + [size + step for size in wanted("size") for step in (-100, 0)],
    }
    return FilePool(
        options, relatives, [arrival(p) for p in parts if type(p).on_arrival is not Part.on_arrival], text
    )
