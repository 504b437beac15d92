"""What the commands do, as functions. Keyword arguments have the names of the flags."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, Unpack

from rulekeep.config.keywords import GridKeywords, RunKeywords
from rulekeep.runs.budget_stop import unlimited_resume
from rulekeep.runs.builders import Builders
from rulekeep.runs.execution import Ended, default_folder, execute
from rulekeep.runs.plan import Plan, make_plan
from rulekeep.runs.selection import Selection, SuiteLike, select
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.generate import Library, build
from rulekeep.tasks.spec import Spec

T = TypeVar("T")


def plan(
    suite: SuiteLike = None, *, out: str | os.PathLike[str] | None = None, **settings: Unpack[RunKeywords]
) -> Plan:
    """A dry run: what `run` would do with the same arguments. It calls no model and writes nothing."""
    return make_plan(suite, out, settings)


def run(
    suite: SuiteLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
    **settings: Unpack[RunKeywords],
) -> Ended:
    """Run a suite or a grid, or resume the run in `out`. Errors and budget stops leave `.complete` false."""
    planned = make_plan(suite, out, settings)
    if warning := unlimited_resume(planned):
        logging.getLogger(__name__).warning(warning)
    ended = execute(planned, planned.out or default_folder(planned.manifest.name))
    if ended.interrupted:
        raise KeyboardInterrupt
    if report:
        from rulekeep.report.page import write_report

        write_report(ended)
    return ended


def choose(suite: SuiteLike, settings: Mapping[str, Any]) -> Selection:
    """The cells of a suite or a grid that can be built, with their seed and their plug-ins."""
    selection = select(suite, {**settings, "workers": None})
    if selection.source:
        raise InputError("This suite repeats stored episodes, so there is nothing to generate.")
    with Builders(selection.registry, settings.get("workers")) as builders:
        return selection.possible(builders).buildable(builders)


def generate(suite: SuiteLike = None, **settings: Unpack[GridKeywords]) -> Iterator[Episode]:
    """The episodes of a suite or a grid, sample by sample. They are built as they are read."""
    histories = for_each_history(choose(suite, settings), _episodes, settings.get("workers"))
    return (episode for episodes in histories for episode in episodes)


def for_each_history(
    selection: Selection, work: Callable[[Library, Spec, int, int, int], T], workers: int | None = None
) -> Iterator[T]:
    """`work(library, spec, seed, index, queries)` on all cores, with its results in order."""
    calls = (
        (spec, selection.seed, index, selection.suite.queries)
        for index in range(max(selection.samples.values()))
        for cell, spec in selection.cells.items()
        if index < selection.samples[cell]
    )
    with Builders(selection.registry, workers) as builders:
        yield from builders.map(work, calls)


def _episodes(library: Library, spec: Spec, seed: int, index: int, queries: int) -> list[Episode]:
    return build(spec, seed, index, library, queries)
