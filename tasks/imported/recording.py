"""What a real history did to files, in one form for every kind of source."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import Literal, NamedTuple

from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.limits import to_bytes
from rulekeep.sandbox.tree import parents
from rulekeep.tasks.fs.journal import Operation

MAX_ENTRIES = 9_000
"""Files and folders at one time. The rest of a workspace's 10,000 is for distractors and the answer."""
MAX_OPERATIONS = 200_000
_MAX_NAME_BYTES, _MAX_PATH_BYTES, _MAX_DEPTH = 230, 900, 50
"""A workspace's limits, less room for the folders above and for a suffix."""
_AWKWARD = re.compile(r'["*;`\\]|(?<= )\+(?= )|^ | $')
"""What would read as a pattern, a quote, or the gap between two paths of an answer."""


class Step(NamedTuple):
    """A commit, or one call of an agent."""

    note: str
    operations: list[Operation]


class Files:
    """The files that exist, and the folders that they imply."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self.folders = Counter[str]()
        """How many files lie below each."""

    def do(self, operation: Operation) -> None:
        verb, source, target, _ = operation
        if verb in ("move", "delete"):
            self.paths.remove(source)
            for folder in parents(source):
                self.folders[folder] -= 1
                if not self.folders[folder]:
                    del self.folders[folder]
        if new := source if verb == "write" else target:
            self.paths.add(new)
            self.folders.update(parents(new))

    def is_free(self, path: str) -> bool:
        return path not in self.paths and path not in self.folders and self.paths.isdisjoint(parents(path))

    def under(self, folder: str) -> list[str]:
        return sorted(path for path in self.paths if path.startswith(f"{folder}/"))


class Recording:
    """Operations that can be done in order, with no overwriting. A folder lasts while it holds a file."""

    def __init__(self, kind: Literal["git", "logs"], source: str) -> None:
        self.kind, self.source = kind, source
        self.steps: list[Step] = []
        self.files = Files()
        self.counts = Counter[str]()
        """By verb."""
        self.remarks = Counter[str]()
        """What was left out or changed -> how often, or 0 if it is not counted."""
        self.contents: dict[str, bytes] = {}
        """Of the files at the end, if they are to be kept."""
        self._spellings: dict[str, str] = {}
        self._names: set[str] = set()

    def begin(self, note: str) -> None:
        """The operations from here on are one step."""
        if self.steps and not self.steps[-1].operations:
            self.steps.pop()
        self.steps.append(Step(note, []))

    def do(self, operation: Operation) -> None:
        self.files.do(operation)
        self.steps[-1].operations.append(operation)
        self.counts[operation.verb] += 1
        self.check_size(len(self.files.paths) + len(self.files.folders))
        if self.counts.total() > MAX_OPERATIONS:
            raise InputError(
                f"{self.source} has over {MAX_OPERATIONS:,} file operations, which is the limit. "
                f"{'Give --last N, or a subfolder' if self.kind == 'git' else 'Give fewer logs'}."
            )

    def check_size(self, entries: int) -> None:
        if entries > MAX_ENTRIES:
            raise InputError(
                f"{self.source} holds over {MAX_ENTRIES:,} files and folders at one time, which is the "
                f"limit. {'Give a subfolder' if self.kind == 'git' else 'Give fewer logs'}."
            )

    def spell(self, path: str) -> str | None:
        """The path as an episode has it, or None if a workspace cannot hold it."""
        parts = [self._spell(name) for name in path.split("/")]
        spelt = "/".join(parts)
        fits = len(parts) <= _MAX_DEPTH and len(spelt.encode()) <= _MAX_PATH_BYTES
        sound = all(name not in ("", ".", "..") and len(name.encode()) <= _MAX_NAME_BYTES for name in parts)
        return spelt if fits and sound else None

    def digest(self) -> str:
        """Of what an episode can show, so that neither the source's place nor its encoding counts."""
        steps = [step for step in self.steps if step.operations]
        contents = {path: sha256(content).hexdigest() for path, content in self.contents.items()}
        return sha256(json.dumps([self.kind, steps, contents], sort_keys=True).encode()).hexdigest()

    def _spell(self, name: str) -> str:
        if name not in self._spellings:
            spelt = "".join(_characters(name))
            while spelt in self._names:  # Both `a*` and `a%2A` are there.
                spelt += "~"
            if spelt != name:
                self.remarks["Names in which an odd byte or character is spelt %XX"] += 1
            self._spellings[name] = spelt
            self._names.add(spelt)
        return self._spellings[name]


def _characters(name: str) -> Iterator[str]:
    awkward = {found.start() for found in _AWKWARD.finditer(name)}
    for place, character in enumerate(name):
        plain = character.isprintable() and place not in awkward
        yield character if plain else "".join(f"%{byte:02X}" for byte in to_bytes(character))
