"""A file of episodes, opened so that a run can take any of them at any time."""

import json
import os
import threading
import weakref
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from rulekeep.sandbox.errors import InputError
from rulekeep.store.episode_files import read_episodes
from rulekeep.store.manifest import cell_id
from rulekeep.store.packing import Files, encode, pack
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.lines import from_line, to_line
from rulekeep.tasks.spec import Spec


class EpisodeIndex:
    """It is read whole before any call, into a private copy: a later change to it cannot reach the run."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.cells: dict[str, Spec] = {}
        self.ids: dict[tuple[str, int, int], str] = {}
        """By cell, sample and query."""
        self._digests: dict[str, str] = {}
        self._spans: dict[str, tuple[int, int]] = {}
        self._copy, self._lock = TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        seeds = set()
        for episode in read_episodes(path):
            seeds.add(episode.seed)
            if len(seeds) > 1:
                raise InputError(
                    f"{path} holds episodes of several seeds, and a run has one. Split it by seed."
                )
            self._add(episode)
        if not seeds:
            raise InputError(f"{path} holds no episodes. Give a file from `rulekeep import` or `generate`.")
        self.seed = seeds.pop()

    def digest(self, episode: str) -> str | None:
        return self._digests.get(episode)

    def episode(self, episode: str) -> Episode:
        start, size = self._spans[episode]
        with self._lock:
            self._copy.seek(start)
            stored = self._copy.read(size)
        return from_line(json.loads(zlib.decompress(stored)))

    def files(self, ids: Sequence[str]) -> Files:
        return pack([self.episode(episode) for episode in ids])

    def _add(self, episode: Episode) -> None:
        name, cell = episode.id, cell_id(episode.spec)
        # An id becomes the name of a file in the run's folder.
        if not (
            isinstance(name, str) and name.replace("-", "").replace("_", "").isalnum() and len(name) < 200
        ):
            raise InputError(
                f"{self.path} holds the id {name!r:.80}. An id has only letters, digits, - and _."
            )
        slot = cell, episode.index, episode.query
        if name in self._digests or slot in self.ids:
            if (self.ids.get(slot), self._digests.get(name)) == (name, episode.digest):
                return
            raise InputError(f"{self.path} holds two different episodes in the place of {name}. Remove one.")
        stored = zlib.compress(encode(to_line(episode)), 1)
        self.cells[cell], self.ids[slot], self._digests[name] = episode.spec, name, episode.digest
        self._spans[name] = self._copy.tell(), self._copy.write(stored)
