"""A plan: all that a run will do, worked out and checked before anything is paid for or written."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from pydantic import BaseModel

from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.scaffold import Scaffold
from rulekeep.agents.scaffolds import obstacle, open_scaffold
from rulekeep.agents.scaffolds.command import Command
from rulekeep.agents.scaffolds.plain import Full, Window
from rulekeep.budget import prices
from rulekeep.budget.estimate import Shape, Workload, measure, shortened
from rulekeep.budget.ledger import Spend, spent_in
from rulekeep.config.overrides import ARMS, dial_names
from rulekeep.config.run_options import Options
from rulekeep.config.validation import validated
from rulekeep.runs.builders import Builders
from rulekeep.runs.cells import describe
from rulekeep.runs.resume import (
    joined,
    refuse_changes,
    refuse_other_contents,
    refuse_other_generator,
    stored_suite,
)
from rulekeep.runs.selection import Selection, SuiteLike, given_settings, select
from rulekeep.runs.windows import fit_windows
from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import Block, Manifest, cell_id, remaining
from rulekeep.store.reader import MANIFEST, open_run
from rulekeep.store.writer import refuse_other_files

Workloads: TypeAlias = dict[tuple[str, str, str], Workload]

_ROOM_TO_WORK = 4000
"""Beside an agent's own prompt: for the prefix, the request, a listing and a reply."""
"""By cell, model and scaffold."""


class Estimate(NamedTuple):
    """What one model has still to do. A cost is None when a price is unknown."""

    episodes: int
    prompt_tokens: int
    """The first prompts alone, in our tokens."""
    tokens: int
    """Input and output over all turns, in the model's tokens."""
    high_tokens: int
    cost: float | None
    high_cost: float | None
    memory_tokens: int = 0
    memory_cost: float | None = None
    """The part of `tokens` and `cost` that goes on building memories."""


@dataclass(frozen=True)
class Plan:
    selection: Selection
    options: Options
    out: Path | None
    previous: Manifest | None
    """What the folder held when the plan was made."""
    manifest: Manifest
    blocks: list[Block]
    """What is asked for this time, which may be less than the manifest holds."""
    workloads: Workloads
    left: Counter[tuple[str, str, str]]
    spent: Spend

    def estimates(self) -> dict[str, Estimate]:
        """By model label."""
        rows: dict[str, list[tuple[float, ...]]] = {block.model: [] for block in self.blocks}
        for arm, count in self.left.items():
            load = self.workloads[arm]
            likely, high, memory = load.likely(), load.high(), load.memory()
            figures = (1, load.prompt, likely.tokens, high.tokens, likely.cost, high.cost, *memory)
            rows[arm[1]].append(tuple(count * figure for figure in figures))
        unpriced = {arm[1] for arm, load in self.workloads.items() if not load.priced}
        sums = {model: Estimate(*map(sum, zip((0,) * 8, *some, strict=True))) for model, some in rows.items()}
        return {
            model: one._replace(cost=None, high_cost=None, memory_cost=None) if model in unpriced else one
            for model, one in sums.items()
        }

    def unpredictable(self) -> dict[str, list[str]]:
        """Model label -> the scaffolds under which its use is unknown, and may be far above the estimate."""
        arms = sorted({arm[1:] for arm in self.left if not self.workloads[arm].predictable})
        return {model: [scaffold for _, scaffold in own] for model, own in groupby(arms, itemgetter(0))}

    def samples_within_budget(self) -> int | None:
        """How many more samples of every cell and arm the budget is likely to buy, if there is one."""
        if self.unpredictable():
            return None
        repeats = self.selection.suite.queries * self.selection.suite.trials
        loads = [load.likely() for load in self.workloads.values()]
        tokens, cost = (repeats * sum(figures) for figures in zip(*loads, strict=True))
        room = self.options.limit.minus(self.spent)
        bought: list[float] = [room.tokens // tokens] if self.options.max_tokens else []
        bought += [room.cost // cost] if self.options.max_cost and cost else []
        return max(0, int(min(bought))) if bought else None

    def beyond_windows(self) -> dict[str, list[str]]:
        """Model label -> the cells whose prompt, turns and output are unlikely to fit its window."""
        cells: dict[str, dict[str, None]] = {}
        for (_, model, _), load in self.workloads.items():
            if (room := load.room()) is not None and room < load.prompt - load.shape.beyond:
                cells.setdefault(model, {})[describe(load.spec)] = None
        return {model: list(described) for model, described in cells.items()}


def make_plan(
    suite: SuiteLike, out: str | os.PathLike[str] | None, settings: Mapping[str, Any], quick: bool = False
) -> Plan:
    """A `quick` plan is only to be read. It is made in this process, where each sample is drawn once."""
    given = given_settings(settings)
    options = validated(Options, {name: given.pop(name) for name in Options.model_fields if name in given})
    folder = None if out is None else Path(out).expanduser()
    if folder:
        refuse_other_files(folder)
    run = open_run(folder) if folder and (folder / MANIFEST).is_file() else None
    previous = run.manifest if run else None
    if previous:
        refuse_other_generator(previous)
    base = stored_suite(previous) if previous and suite is None else suite
    selection = select(base, given, previous.seed if previous else None)
    library = selection.registry.library
    names_more = suite is not None or given.keys() & (dial_names(library) | ARMS) - {"samples"}
    carried = None if names_more else previous
    with Builders(selection.registry, 1 if quick else options.workers) as builders:
        selection = selection.possible(builders)
        shapes = _shapes(selection, builders)
        to_fit = _workloads(selection, shapes, options)
        if carried:
            to_fit = {arm: to_fit[arm] for arm in to_fit.keys() & carried.planned.keys()}
        selection = fit_windows(selection, to_fit, previous).buildable(builders, quick)
    workloads = _workloads(selection, shapes, options)
    selection = replace(selection, notes=(*selection.notes, *_arm_notes(selection, workloads, options)))
    blocks = selection.blocks(workloads)
    if carried:
        refuse_changes(carried, _manifest(selection, blocks), library.dials)
        blocks = _carried_on(carried, blocks, given.keys())
    arms = {(block.cell, block.model, block.scaffold) for block in blocks}
    workloads = {arm: load for arm, load in workloads.items() if arm in arms}
    _check(selection, workloads, options)
    manifest = _manifest(selection, blocks)
    if run:
        refuse_changes(run.manifest, manifest, library.dials)
        refuse_other_contents(run, selection, blocks)
        manifest = joined(run.manifest, manifest)
    left = remaining(blocks, run.done() if run else set())
    spent = spent_in(run.path) if run else Spend()
    return Plan(selection, options, folder, previous, manifest, blocks, workloads, left, spent)


def _shapes(selection: Selection, builders: Builders) -> dict[str, Shape]:
    if source := selection.source:
        return {cell: source.shape(cell) for cell in selection.cells}
    short = {cell: shortened(spec, selection.registry.library) for cell, spec in selection.cells.items()}
    # Of the cells that differ only in length, the shortest stands for all.
    kinds = {cell: spec.model_copy(update={"length": None}).fingerprint() for cell, spec in short.items()}
    by_length = sorted(short, key=lambda cell: -(short[cell].length or 0))
    samples = {kinds[cell]: short[cell] for cell in by_length}
    calls = [(spec, selection.seed) for spec in samples.values()]
    shapes = dict(zip(samples, builders.map(measure, calls), strict=True))
    return {cell: shapes[kind] for cell, kind in kinds.items()}


def _scaffolds(selection: Selection) -> dict[str, Scaffold]:
    return {one.title: open_scaffold(one, selection.registry.scaffolds) for one in selection.suite.scaffolds}


def _workloads(selection: Selection, shapes: Mapping[str, Shape], options: Options) -> Workloads:
    workloads: Workloads = {}
    scaffolds = _scaffolds(selection).items()
    beyond = {(cell_id(skip.spec), skip.model) for skip in selection.skipped if skip.model}
    for cell, model, (title, scaffold) in product(selection.cells, selection.suite.models, scaffolds):
        spec = selection.built(cell)
        # A scaffold with a budget of its own never sends the whole prompt.
        if (cell, model.label) in beyond and not getattr(scaffold, "budget", None):
            continue
        if not obstacle(scaffold, model.name, spec.form or "text"):
            _check_room(scaffold, title, model)
            single_turn = (
                spec.form == "text" and type(scaffold) in (Full, Window) and not shapes[cell].earlier
            )
            batch = options.batch and single_turn and model.preset.batches
            workloads[cell, model.label, title] = Workload(
                selection.suite, spec, shapes[cell], model, scaffold, batch
            )
    return workloads


def _check_room(scaffold: Scaffold, title: str, model: ModelSettings) -> None:
    overhead = scaffold.overhead if isinstance(scaffold, Command) else None
    if overhead and (window := prices.window(model)) and window < (least := overhead + _ROOM_TO_WORK):
        raise InputError(
            f"{title} needs a window of at least {least:,} tokens, since its own prompt takes about "
            f"{overhead:,}. That of {model.label} is {window:,}."
        )


def _arm_notes(selection: Selection, workloads: Workloads, options: Options) -> Iterator[str]:
    forms = dict.fromkeys(spec.form or "text" for spec in selection.cells.values())
    obstacles = dict.fromkeys(
        f"{model.label} with {title}: {reason}."
        for model, (title, scaffold), form in product(
            selection.suite.models, _scaffolds(selection).items(), forms
        )
        if (reason := obstacle(scaffold, model.name, form))
    )
    if not workloads:
        raise InputError(f"Nothing can run. {[*obstacles, *selection.remarks()[::-1]][0]}")
    yield from (f"Skipping {line}" for line in obstacles)
    if options.batch and not all(load.batch for load in workloads.values()):
        yield "Episodes of several turns, and models with no batch API, run at once and at full price."


def _carried_on(previous: Manifest, possible: list[Block], given: Set[str]) -> list[Block]:
    """With no new cell or arm named, a resume pairs no arm with a cell that it was never asked for."""
    by_arm = {(block.cell, block.model, block.scaffold): block for block in possible}
    counts = {"samples", "queries", "trials"} & given
    blocks = []
    for block in previous.blocks:
        if (now := by_arm.get((block.cell, block.model, block.scaffold))) is None:
            raise InputError(
                f"Cannot resume: {describe(previous.cells[block.cell])} cannot be built with these settings. "
                "It may be too short for the new samples. Name the cells that you want, as with --length."
            )
        blocks.append(block if block.first else block.model_copy(update=now.model_dump(include=counts)))
    return list(dict.fromkeys(blocks))


def _check(selection: Selection, workloads: Workloads, options: Options) -> None:
    suite = selection.suite
    for load in workloads.values():
        if options.max_cost and not load.priced:
            raise InputError(
                f"--max-cost needs the price of {load.model.label} and of any judge, and one is not listed. "
                "Give --price INPUT,OUTPUT in dollars per million tokens, or use --max-tokens."
            )
        if suite.sandbox != "docker" and load.spec.form == "shell":
            raise InputError("--tools shell runs a model's commands, so it needs --sandbox docker.")
        if suite.sandbox != "docker" and isinstance(load.scaffold, Command):
            raise InputError("An agent program runs in a container. Add --sandbox docker.")
    if options.batch and not any(load.batch for load in workloads.values()):
        raise InputError(
            "--batch takes single-turn episodes (a symbolic or latent domain, or --tools none; one request "
            "each) under the full or window scaffold, on an anthropic/ or openai/ model. This run has none."
        )


def _manifest(selection: Selection, blocks: list[Block]) -> Manifest:
    suite = selection.suite
    pinned = {"container": suite.container.model_dump(mode="json")} if suite.sandbox == "docker" else {}
    used, scaffolds = {block.cell for block in blocks}, _scaffolds(selection)
    return selection.manifest(
        cells={cell: spec for cell, spec in selection.cells.items() if cell in used},
        fitted={cell: length for cell, length in selection.fitted.items() if cell in used},
        blocks=blocks,
        models={model.label: model.model_dump(mode="json") for model in suite.models},
        scaffolds={
            one.title: {"name": one.name} | _defaults(scaffolds[one.title]) | one.options
            for one in suite.scaffolds
        },
        suite=suite.table() | pinned,
    )


def _defaults(scaffold: Scaffold) -> dict[str, Any]:
    """Recorded too, since they may differ in another version."""
    return scaffold.model_dump(mode="json") if isinstance(scaffold, BaseModel) else {}
