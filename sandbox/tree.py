"""A file tree as a plain value, with a digest and a diff."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TypeAlias

Listing: TypeAlias = Mapping[str, str | None]
"""Path -> the SHA-256 of the content, or None for a folder.

Paths are relative, with `/` between the parts. Whatever is neither file nor folder has its kind in
place of a hash (`link:TARGET`, `special`), so it can never equal a goal.
"""


def content_hash(content: bytes) -> str:
    return sha256(content).hexdigest()


def parents(path: str) -> Iterator[str]:
    """The folders above `path`, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def under(path: str, folder: str) -> bool:
    return path.startswith(folder + "/")


def digest(listing: Listing) -> str:
    """One hash for every path, type and content in a listing, whatever its order."""
    text = "".join(f"{path}\0{listing[path] or ''}\0" for path in sorted(listing))
    return content_hash(text.encode("utf-8", "surrogateescape"))


def files_under(listing: Listing, folder: str) -> dict[str, str]:
    """All but the folders below `folder`, by their path from there."""
    return {p[len(folder) + 1 :]: h for p, h in listing.items() if h is not None and under(p, folder)}


class Tree(Mapping[str, bytes | None]):
    """Path -> content, or None for a folder. The folders above each path are added."""

    def __init__(self, entries: Mapping[str, bytes | None] | None = None) -> None:
        folders = dict.fromkeys(parent for path in entries or () for parent in parents(path))
        self._entries: dict[str, bytes | None] = dict(sorted({**folders, **(entries or {})}.items()))

    def __getitem__(self, path: str) -> bytes | None:
        return self._entries[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Tree({self._entries!r})"

    def listing(self) -> dict[str, str | None]:
        return {p: None if data is None else content_hash(data) for p, data in self._entries.items()}

    def digest(self) -> str:
        return digest(self.listing())


@dataclass(frozen=True)
class Diff:
    """How an actual tree departs from the wanted one. False when they are equal."""

    misplaced: dict[str, str] = field(default_factory=dict)
    """Wanted path -> the path where that content lies instead."""
    missing: list[str] = field(default_factory=list)
    extra: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """Paths in both trees, with another content or type."""

    def __bool__(self) -> bool:
        return bool(self.misplaced or self.missing or self.extra or self.changed)


def diff(wanted: Listing, actual: Listing) -> Diff:
    strays: dict[str | None, list[str]] = defaultdict(list)
    for path in sorted(actual.keys() - wanted.keys()):
        strays[actual[path]].append(path)
    found = Diff()
    for path, content in sorted(wanted.items()):
        if path in actual:
            if actual[path] != content:
                found.changed.append(path)
        elif content is not None and strays[content]:
            found.misplaced[path] = strays[content].pop(0)
        else:
            found.missing.append(path)
    found.extra.extend(sorted(path for paths in strays.values() for path in paths))
    return found
