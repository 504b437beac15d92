"""The episodes of an earlier run, as the source of a new one. No generator is involved."""

import os
from collections.abc import Sequence

from rulekeep.runs.estimate import Shape, shape_of
from rulekeep.runs.packing import Files
from rulekeep.runs.store import open_run
from rulekeep.sandbox.errors import InputError
from rulekeep.suite import Suite
from rulekeep.tasks.spec import Spec


class StoredEpisodes:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._run = open_run(path)
        self.seed = self._run.manifest.seed
        self.fitted = self._run.manifest.fitted
        # Ids come from the results, since another version of the generator would name episodes otherwise.
        self._ids = {(row.cell, row.index, row.query): row.episode for row in self._run.rows()}

    def cells(self, suite: Suite) -> tuple[dict[str, Spec], dict[str, int]]:
        """The cells, and how many samples of each are stored with every query, up to the suite's limit."""
        dials = {dial for grid in suite.grid for dial in grid.model_fields_set} - {"samples"}
        dials |= {"fit"} if suite.fit else set()
        dials |= {"seed"} if suite.seed not in (None, self.seed) else set()
        if dials:
            raise InputError(f"The episodes in {self._run.path} are fixed. Leave out --{min(dials)}.")
        limit = suite.grid[0].samples or len(self._ids)
        samples = dict.fromkeys(self._run.manifest.cells, 0)
        for cell in samples:
            while samples[cell] < limit and all(
                (cell, samples[cell], query) in self._ids for query in range(suite.queries)
            ):
                samples[cell] += 1
        if not any(samples.values()):
            raise InputError(
                f"{self._run.path} has no results for samples with {suite.queries} queries each."
            )
        return {cell: spec for cell, spec in self._run.manifest.cells.items() if samples[cell]}, samples

    def shape(self, cell: str) -> Shape:
        return shape_of(self._run.episode(self._ids[cell, 0, 0]))

    def read(self, cell: str, sample: int, queries: Sequence[int]) -> tuple[list[str], Files]:
        ids = [self._ids[cell, sample, query] for query in queries]
        return ids, self._run.files(ids)
