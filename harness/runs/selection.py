"""Which episodes a command is about: a suite with its flags, its plug-ins, its seed and its cells."""

import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from rulekeep.budget.estimate import Shape, shape_of
from rulekeep.config.overrides import override
from rulekeep.config.suite import Suite, read_suite
from rulekeep.plugins import Plugin, Registry, load_registry
from rulekeep.runs.builders import Builders
from rulekeep.runs.cells import (
    describe,
    idle_dials,
    impossible,
    log_remarks,
    resolve_cells,
    too_short,
    unpaired_cells,
)
from rulekeep.runs.repeat import refuse_redacted, suite_to_repeat
from rulekeep.sandbox.errors import InputError
from rulekeep.store.episode_index import EpisodeIndex
from rulekeep.store.manifest import Block, Manifest, Skipped, labels_in
from rulekeep.store.packing import Files
from rulekeep.store.reader import Run, is_bundle, open_run
from rulekeep.tasks.errors import TooShort
from rulekeep.tasks.spec import Spec

SuiteLike: TypeAlias = Suite | str | os.PathLike[str] | None

_SEED_BITS = 63
"""Ids are hashes of the seed, and are handed to agents. It must be too large to find by trying."""


class StoredEpisodes:
    """The episodes of an earlier run or of a file, as the source of a new run. No generator is involved."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.store: Run | EpisodeIndex
        self.fitted: Mapping[str, int] = {}
        if not (os.path.isdir(path) or is_bundle(path)):
            self.store = file = EpisodeIndex(path)
            self.seed, self._cells, self._ids = file.seed, file.cells, file.ids
            return
        self.store = run = open_run(path)
        self.seed, self._cells, self.fitted = run.manifest.seed, run.manifest.cells, run.manifest.fitted
        # Ids come from the results, since another version of the generator would name episodes otherwise.
        rows = (row for row in run.rows() if not run.withholds(row))
        self._ids = {(row.cell, row.index, row.query): row.episode for row in rows}

    def cells(self, suite: Suite) -> tuple[dict[str, Spec], dict[str, int]]:
        """The cells, and how many samples of each are stored with every query, up to the suite's limit."""
        dials = {dial for grid in suite.grid for dial in grid} - {"samples"}
        dials |= {"fit"} if suite.fit else set()
        dials |= {"seed"} if suite.seed not in (None, self.seed) else set()
        if dials:
            raise InputError(f"The episodes in {self.store.path} are fixed. Leave out --{min(dials)}.")
        limit = suite.grid[0].get("samples") or len(self._ids)
        samples = dict.fromkeys(self._cells, 0)
        for cell in samples:
            while samples[cell] < limit and all(
                (cell, samples[cell], query) in self._ids for query in range(suite.queries)
            ):
                samples[cell] += 1
        if not any(samples.values()):
            held = "results for samples" if isinstance(self.store, Run) else "first sample (index 0)"
            raise InputError(f"{self.store.path} has no {held} with {suite.queries} queries each.")
        return {cell: spec for cell, spec in self._cells.items() if samples[cell]}, samples

    def notes(self, used: int) -> tuple[str, ...]:
        if used == len(self._ids):
            return ()
        return (
            f"Using {used:,} of {len(self._ids):,} stored episodes. Each cell ends at --samples, "
            "or at the first sample that lacks one of the --queries.",
        )

    def shape(self, cell: str) -> Shape:
        return shape_of(self.store.episode(self._ids[cell, 0, 0]))

    def read(self, cell: str, sample: int, queries: Sequence[int]) -> tuple[list[str], Files]:
        ids = [self._ids[cell, sample, query] for query in queries]
        return ids, self.store.files(ids)


@dataclass(frozen=True)
class Selection:
    suite: Suite
    registry: Registry
    seed: int
    cells: Mapping[str, Spec]
    """By id, each with the length that was asked for."""
    samples: Mapping[str, int]
    fitted: Mapping[str, int]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    """What the user should know before anything starts."""
    source: StoredEpisodes | None = None
    """Where the episodes are to be read, if they are not to be built."""

    def built(self, cell: str) -> Spec:
        spec = self.cells[cell]
        return spec.model_copy(update={"length": self.fitted[cell]}) if cell in self.fitted else spec

    def remarks(self) -> list[str]:
        return [*self.notes, *(f"Skipped {describe(skip.spec)}: {skip.reason}." for skip in self.skipped)]

    def blocks(self, arms: Iterable[tuple[str, str, str]]) -> list[Block]:
        """For each cell, model and scaffold, its share of the work."""
        repeats = {"queries": self.suite.queries, "trials": self.suite.trials}
        return [
            Block(cell=cell, model=model, scaffold=scaffold, samples=self.samples[cell], **repeats)
            for cell, model, scaffold in arms
        ]

    def manifest(self, **more: Any) -> Manifest:
        """What a run of these episodes records, whoever attempts them."""
        suite, library = self.suite, self.registry.library
        own = {
            "name": suite.name,
            "seed": self.seed,
            "cells": self.cells,
            "fitted": self.fitted,
            "skipped": self.skipped,
            "judge": suite.judge and suite.judge.model_dump(mode="json"),
            "sandbox": suite.sandbox,
            "plugins": self.registry.hashes,
            "labels": labels_in(library),
        }
        return Manifest.model_validate(own | more)

    def without(self, skipped: Mapping[str, Skipped]) -> "Selection":
        """The other cells. If there is none, the first reason is the error."""
        cells = {cell: spec for cell, spec in self.cells.items() if cell not in skipped}
        if not cells:
            cell, skip = min(skipped.items(), key=lambda entry: entry[1].minimum or 0)
            if skip.minimum and skip.spec.length and cell not in self.fitted:
                raise TooShort(skip.spec.length, skip.minimum)
            raise InputError(f"Nothing can run. {describe(skip.spec)}: {skip.reason}.")
        fitted = {cell: length for cell, length in self.fitted.items() if cell in cells}
        return replace(self, cells=cells, fitted=fitted, skipped=(*self.skipped, *skipped.values()))

    def possible(self, builders: Builders) -> "Selection":
        """Without the cells that no length would mend. If that is all of them, building says why."""
        skipped = {} if self.source or len(self.cells) == 1 else impossible(self.cells, self.seed, builders)
        return self.without(skipped) if 0 < len(skipped) < len(self.cells) else self

    def buildable(self, builders: Builders, quick: bool = False) -> "Selection":
        """Without the cells that are too short."""
        if self.source:
            return self
        built = {cell: self.built(cell) for cell in self.cells}
        skipped, unsure = too_short(built, self.samples, self.seed, builders, quick)
        for cell in skipped.keys() & self.fitted.keys():
            reason = f"--fit leaves {self.fitted[cell]:,} tokens, which is {skipped[cell].reason}"
            skipped[cell] = skipped[cell].model_copy(update={"spec": self.cells[cell], "reason": reason})
        notes = [
            f"This dry run drew one sample of the long chains. If a later one does not fit, the run will "
            f"skip its cell, before any call. Cells in doubt: {len(unsure):,}, such as {describe(spec)}."
            for spec in sorted(unsure, key=lambda spec: (spec.length or 0) / spec.depth)[:1]
        ]
        return replace(self, notes=(*self.notes, *notes)).without(skipped)


def given_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are None, and with those under `dials` among the rest."""
    flat = {**settings, **(settings.get("dials") or {}), "dials": None}
    return {name: value for name, value in flat.items() if value is not None}


def select(suite: SuiteLike, settings: Mapping[str, Any], seed: int | None = None) -> Selection:
    """`seed` serves if neither the settings nor the suite have one."""
    settings = given_settings(settings)
    plugins = settings.get("plugins", [])
    plugins = list(plugins) if isinstance(plugins, list | tuple) else [plugins]
    settings["plugins"] = [plugin for plugin in plugins if not isinstance(plugin, Plugin)]
    remarks: tuple[str, ...] = ()
    bundle = suite if isinstance(suite, str | os.PathLike) and is_bundle(suite) else None
    if bundle:
        suite, remarks = suite_to_repeat(bundle, settings)
    base = suite if isinstance(suite, Suite) else Suite() if suite is None else read_suite(suite, plugins)
    suite = override(base, settings, load_registry([*base.plugins, *plugins]).library)
    if bundle:
        refuse_redacted(bundle, suite)
    registry = load_registry([*suite.plugins, *(p for p in plugins if isinstance(p, Plugin))], suite.rules)
    if suite.episodes:
        source = StoredEpisodes(suite.episodes)
        cells, samples = source.cells(suite)
        remarks += source.notes(sum(samples.values()) * suite.queries)
        return Selection(suite, registry, source.seed, cells, samples, source.fitted, (), remarks, source)
    cells, samples = resolve_cells(suite, registry)
    seed = next(one for one in (suite.seed, seed, secrets.randbits(_SEED_BITS)) if one is not None)
    notes = (*idle_dials(suite.grid, cells, registry.library), *_idle_families(suite, registry, cells))
    notes += (*unpaired_cells(cells, registry.library), *log_remarks(cells))
    return Selection(suite, registry, seed, cells, samples, {}, notes=notes)


def _idle_families(suite: Suite, registry: Registry, cells: Mapping[str, Spec]) -> list[str]:
    used = {name for spec in cells.values() for name in spec.catalogue}
    idle = sorted(registry.library.families.keys() - load_registry().library.families.keys() - used)
    if not (suite.plugins and idle):
        return []
    return [f"A plug-in's rules are used only when named. Add --family {idle[0]} to use that one."]
