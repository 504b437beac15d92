"""A file in a batch, as rules see it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple, TypeAlias

SIDECAR = "meta"
"""The extension of a companion file, which has the same stem as its partner."""

DATE = re.compile(r"\d{4}-\d\d-\d\d")
VERSION = re.compile(r"(?<![A-Za-z0-9])([vV])(\d+)(?![A-Za-z0-9])")
_WORD = re.compile("[a-z]+")
_BODY = (
    "Kept for the record and checked on arrival. Queries go to whoever sent it in, with the reference "
    "above. Figures are as supplied and have not been adjusted. Earlier copies may differ in layout. "
) * 12


class _Parts(NamedTuple):
    folders: tuple[str, ...]
    stem: str
    extension: str
    words: frozenset[str]
    date: str


@lru_cache(maxsize=1 << 14)
def _parse(path: str) -> _Parts:
    *folders, name = path.split("/")
    stem, _, extension = name.rpartition(".") if "." in name else (name, "", "")
    date = DATE.search(stem)
    return _Parts(
        tuple(folders), stem, extension, frozenset(_WORD.findall(stem.lower())), date[0] if date else ""
    )


class File(NamedTuple):
    """Files arrive with names such as `inbox/harbor_invoice_2024-03-18_v2.pdf`; rules may leave any."""

    path: str
    """From the top of the batch."""
    origin: str
    """The path that it arrived with, which stands for its content."""
    size: int | None = None
    status: str | None = None
    """From its first line. Like `size`, it is None in an example whose job did not look it up."""

    @property
    def folders(self) -> tuple[str, ...]:
        return _parse(self.path).folders

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return _parse(self.path).stem

    @property
    def extension(self) -> str:
        return _parse(self.path).extension

    @property
    def fields(self) -> list[str]:
        """The parts of the stem between underscores."""
        return self.stem.split("_")

    @property
    def words(self) -> frozenset[str]:
        """The runs of letters in the stem, in lower case."""
        return _parse(self.path).words

    @property
    def date(self) -> str:
        """The `YYYY-MM-DD` in the name, or an empty string."""
        return _parse(self.path).date

    @property
    def version(self) -> int | None:
        found = VERSION.search(self.stem)
        return int(found[2]) if found else None

    def moved(self, *folders: str) -> str:
        """The path with the same name, in these folders."""
        return "/".join([*filter(None, folders), self.name])

    def renamed(self, stem: str, extension: str | None = None) -> str:
        """The path in the same folder, with another stem and perhaps another extension."""
        extension = self.extension if extension is None else extension
        return "/".join([*self.folders, f"{stem}.{extension}" if extension else stem])


Group: TypeAlias = tuple[File, ...]
"""The domain's unit: a file with its other versions, its sidecar and its copies, sorted by path."""


def into_groups(files: Iterable[File]) -> list[Group]:
    """The groups in a batch as it arrives. Relatives carry the same date, and no other two files do."""
    groups: dict[str, list[File]] = {}
    for file in sorted(files):
        groups.setdefault(file.date or file.path, []).append(file)
    return [tuple(group) for group in groups.values()]


def all_files(groups: Iterable[Sequence[File]]) -> list[File]:
    return sorted(file for group in groups for file in group)


def destinations(file: File, group: Iterable[File]) -> tuple[str, ...]:
    """Where the content of `file` lies in a later state of its group."""
    return tuple(other.path for other in group if other.origin == file.origin)


def status_line(status: str | None) -> str:
    return f"Status: {status}\n"


def content(file: File, batch: str) -> bytes:
    """Bytes of the file's size that no other file has, and that say nothing of where it should go."""
    reference = sha256(f"{batch}/{file.origin}".encode()).hexdigest()[:16]
    start = int(reference[:2], 16)
    text = f"{status_line(file.status or 'filed')}Ref: {reference}\n{_BODY[start:]}"
    return (text[: (file.size or 120 + start) - 1] + "\n").encode()
