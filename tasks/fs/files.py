"""A file in a batch, as rules see it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple, TypeAlias

from rulekeep.tasks.fs.script import is_phrase, words_in

SIDECAR = "meta"
"""The extension of a companion file, which has the same stem as its partner."""

DATE = re.compile(r"\d{4}-\d\d-\d\d")
VERSION = re.compile(r"(?<![A-Za-z0-9])([vV])(\d+)(?![A-Za-z0-9])")
NO_TEXT = "none"
LONGEST_TEXT = 160
"""Bytes. With the status and the reference, it fits the smallest file that has any text."""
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
    phrases = [field for field in stem.lower().split("_") if " " in field and is_phrase(field)]
    words = frozenset([*words_in(stem), *phrases])
    return _Parts(tuple(folders), stem, extension, words, date[0] if date else "")


class File(NamedTuple):
    """Files arrive with names such as `inbox/harbor_invoice_2024-03-18_v2.pdf`; rules may leave any."""

    path: str
    """From the top of the batch."""
    origin: str
    """The path that it arrived with, which stands for its content."""
    size: int | None = None
    status: str | None = None
    """From its first line. Like `size`, it is None in an example whose job did not look it up."""
    text: str | None = None
    """From its second line, in an episode where some family or condition looks at that."""
    neighbours: "tuple[File, ...]" = ()
    """For a condition: the other files that came with its date."""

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
        """The runs of letters in the stem, and any field of several words, in lower case."""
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

    def saying(self, sentence: str) -> "File":
        """The same file, with this added to its text."""
        return self._replace(text=f"{self.text or ''} {sentence}".strip())

    def beside(self, path: str) -> "File":
        """Another file like this one, to arrive with it."""
        return self._replace(path=path, origin=path)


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


def head(status: str | None, text: str | None = None) -> str:
    """A file's first line and, if it has text, its second."""
    return f"Status: {status}\n" + ("" if text is None else f"Note: {text or NO_TEXT}\n")


def read_head(content: str) -> tuple[str | None, str | None]:
    """The status and the text, as far as they are there."""
    found = re.match(r"Status: (.+)(?:\nNote: (.+))?", content)
    return (found[1], "" if found[2] == NO_TEXT else found[2]) if found else (None, None)


def log_heading(heading: str, batch: str) -> str:
    """What a log holds as it arrives. It differs from batch to batch, so it must be read to be kept."""
    return f"{heading}\nRef: {sha256(batch.encode()).hexdigest()[:8]}\n" if heading else ""


def content(file: File, batch: str) -> bytes:
    """Bytes of the file's size that no other file has, and that say nothing of where it should go."""
    reference = sha256(f"{batch}/{file.origin}".encode()).hexdigest()[:16]
    start = int(reference[:2], 16)
    text = f"{head(file.status or 'filed', file.text)}Ref: {reference}\n{_BODY[start:]}"
    return text.encode()[: (file.size or 120 + start) - 1] + b"\n"
