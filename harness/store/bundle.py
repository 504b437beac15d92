"""A bundle: the files of a run in one zip, with a hash for each. It is read in place, never unpacked."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rulekeep.sandbox.errors import InputError
from rulekeep.store.packing import episode_path
from rulekeep.store.reader import MANIFEST, RESULTS, Run, read_manifest
from rulekeep.tasks.record import Record

BUNDLE_FORMAT = 1
CONTENTS = "bundle.json"
MAX_MEMBER_BYTES = 500_000_000
"""Of any one file, unpacked. A history of the greatest length fits."""

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""`zipfile` puts no bound on what the others expand to."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)


class Served(Record):
    """One model id that a host reported for a label, and when."""

    model: str
    served: str | None
    first: str
    last: str
    results: int


class Contents(Record):
    """`bundle.json`."""

    format: int = BUNDLE_FORMAT
    version: str
    """Of the rulekeep that exported it."""
    served: list[Served]
    plugins: dict[str, str]
    images: dict[str, str]
    haystacks: list[str]
    needles: list[str]
    """These four hold SHA-256 hashes."""
    withheld: list[str]
    """The cells with a user's needles. They have results, but no episodes or transcripts."""
    files: dict[str, str]
    """Path -> SHA-256."""


class Bundle(Run):
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except _DAMAGE as error:
            raise InputError(f"Cannot read the bundle {path}: {error}. Fetch or export it again.") from error
        self.contents = self._contents()
        super().__init__(path, read_manifest(self.read(MANIFEST), path))

    def holds(self, episode: str) -> bool:
        return episode_path(episode) in self.contents.files

    def read(self, name: str) -> bytes:
        if name not in self.contents.files:
            why = " Episodes with a user's needles are left out." * bool(self.contents.withheld)
            raise InputError(f"The bundle {self.path} does not hold {name}.{why}")
        content = self._member(name)
        if sha256(content).hexdigest() != self.contents.files[name]:
            raise InputError(f"{name} in {self.path} has changed since it was exported: its hash differs.")
        return content

    def _lines(self) -> Iterator[bytes]:
        return io.BytesIO(self.read(RESULTS))

    def _contents(self) -> Contents:
        names = self._zip.namelist()
        if CONTENTS not in names:
            raise InputError(
                f"{self.path} is not a bundle: it has no {CONTENTS}. `rulekeep export` makes one."
            )
        try:
            stored: Any = json.loads(self._member(CONTENTS))
            found = stored["format"]
            contents = Contents.model_validate(stored) if found == BUNDLE_FORMAT else None
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else repr(error)
            raise InputError(f"{CONTENTS} in {self.path} is damaged: {cause}.") from error
        if contents is None:
            raise InputError(
                f"{self.path} has format {found!r}, and we read {BUNDLE_FORMAT}. Upgrade rulekeep."
            )
        # Else `unzip` could show a reader other files than those that were checked.
        if sorted(names) != sorted([CONTENTS, *contents.files]):
            raise InputError(
                f"{self.path} has changed since it was exported: its files are not those listed."
            )
        for name in names:
            if "\\" in name or {"", ".", ".."} & {*name.split("/")}:
                raise InputError(f"{self.path} holds {name!r}, which is not a path inside a run.")
        return contents

    def _member(self, name: str) -> bytes:
        entry = self._zip.getinfo(name)
        if entry.compress_type not in _METHODS:
            raise InputError(f"{name} in {self.path} is compressed in another way than `export` does it.")
        try:
            if entry.file_size <= MAX_MEMBER_BYTES:
                with self._zip.open(entry) as file:
                    content = file.read(entry.file_size + 1)
                if not content.startswith(b"\x1f\x8b") or _unpacked_size(content) <= MAX_MEMBER_BYTES:
                    return content
        except _DAMAGE as error:
            raise InputError(f"{name} in {self.path} is damaged: {error}. Fetch it again.") from error
        raise InputError(f"{name} in {self.path} is over the limit of {MAX_MEMBER_BYTES:,} bytes.")


def _unpacked_size(packed: bytes) -> int:
    """Counted only up to the limit, and never held in memory."""
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
        return file.seek(MAX_MEMBER_BYTES + 1)
