"""The plan of a search: a plan of every cell that it may choose, and a ladder of them for each arm."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rulekeep.config.grid import Grid
from rulekeep.config.run_options import Options
from rulekeep.config.suite import Suite
from rulekeep.config.validation import validated
from rulekeep.limit.curve import ladder
from rulekeep.report.labels import describe
from rulekeep.report.scores import cell_dials
from rulekeep.runs.plan import Plan, make_plan
from rulekeep.runs.resume import refuse_other_generator, stored_suite
from rulekeep.runs.selection import SuiteLike, given_settings, select
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.store.manifest import Ladder, Manifest, Search, cell_id
from rulekeep.store.reader import MANIFEST, open_run
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.dials import Dial
from rulekeep.tasks.generate import Library, resolve
from rulekeep.tasks.spec import Spec

_PROBED = 32
"""A value joins the ladder only if it holds this many samples."""
_CHOSEN = "the search chooses its own episodes, and each is a new draw"


class Wanted(NamedTuple):
    """A search as it was asked for. What is None is as it was before a resume, or else the default."""

    dial: str | None = None
    range: str | None = None
    base: str | None = None
    threshold: float | None = None
    accuracy: float | None = None
    precision: float | None = None


def plan_search(
    suite: SuiteLike, out: str | None, wanted: Wanted, settings: Mapping[str, Any], quick: bool = False
) -> Plan:
    """Its manifest has the search, and only the blocks that earlier rounds chose."""
    given = given_settings(settings)
    options = {name: given.pop(name) for name in Options.model_fields if name in given}
    previous = _previous(out)
    before = previous.search if previous else None
    name = (wanted.dial or (before.dial if before else "length")).strip().lower().replace("-", "_")
    if before and name != before.dial:
        raise InputError(f"Cannot resume: the dial was {before.dial} and is now {name}. Give a new --out.")
    for flag in sorted(given.keys() & {name, "samples", "fit", "episodes"}):
        raise InputError(
            f"Leave out --{flag.replace('_', '-')}: {_CHOSEN}, within --range and each model's window."
        )
    base = stored_suite(previous) if previous and suite is None else suite
    selection = select(base, given, previous.seed if previous else None)
    if selection.source or selection.suite.queries * selection.suite.trials > 1:
        raise InputError(f"Leave out stored episodes, --queries and --trials: {_CHOSEN}.")
    library = selection.registry.library
    numeric = {dial.name: dial for dial in library.dials if dial.kind in (int, float) and not dial.choices}
    if name not in numeric:
        raise unknown("numeric dial", name, numeric)
    search = _search(numeric[name], wanted, before)
    # Values that have results stay on the ladder, so that a new range or precision wastes none of them.
    known = {value for one in (before.ladders if before else ()) for value in one.cells.values()}
    rungs = {*ladder(search.low, search.high, search.precision, numeric[name].kind is int), *known}
    values = sorted(value for value in rungs if search.low <= value <= search.high)
    grids = [made for grid in selection.suite.grid for made in _grids(grid, search, values)]
    whole = validated(Suite, selection.suite.table() | {"grid": grids, "seed": selection.seed, "fit": False})
    plan = make_plan(whole, out, options, quick)
    ladders = [*_set_aside(plan, search, before), *_ladders(plan, search, numeric[name], values)]
    titles = _titles((plan.manifest.cells[[*one.cells][-1]] for one in ladders), name)
    ladders = [one.model_copy(update={"title": title}) for one, title in zip(ladders, titles, strict=True)]
    search = search.model_copy(update={"ladders": ladders})
    blocks = previous.blocks if previous else []
    return replace(plan, manifest=plan.manifest.model_copy(update={"search": search, "blocks": blocks}))


def asked_for(plan: Plan, ladder: Ladder) -> bool:
    """Whether this plan searches it. A resume that names one arm leaves the others as they are."""
    _, *rungs = ladder.cells
    return any((cell, ladder.model, ladder.scaffold) in plan.workloads for cell in rungs)


def _set_aside(plan: Plan, search: Search, before: Search | None) -> Iterator[Ladder]:
    """The earlier ladders that are not searched now. Their limits stay in the report."""
    for old in before.ladders if before and before.base == search.base else ():
        cells = {c: v for c, v in old.cells.items() if v == search.base or search.low <= v <= search.high}
        if len(cells) > 1 and not asked_for(plan, kept := old.model_copy(update={"cells": cells})):
            yield kept


def _previous(out: str | None) -> Manifest | None:
    if out is None or not (Path(out).expanduser() / MANIFEST).is_file():
        return None
    previous = open_run(Path(out).expanduser()).manifest
    refuse_other_generator(previous)
    if not previous.search:
        raise InputError(f"{out} holds an ordinary run, not a search. Give a new --out.")
    return previous


def _search(dial: Dial, wanted: Wanted, before: Search | None) -> Search:
    defaults = {"threshold": 0.85, "precision": 2, "base": 0 if dial.name == "length" else dial.minimum}
    fields: dict[str, Any] = before.model_dump() if before else {"dial": dial.name, **defaults}
    if wanted.range is not None or not before:
        if len(ends := (wanted.range or "").split(":")) != 2:
            example = (
                "8k:1M" if dial.name == "length" else f"{dial.minimum:g}:{min(dial.maximum or 60, 60):g}"
            )
            raise InputError(f"Give the range of {dial.name} to search, as in --range {example}.")
        fields["low"], fields["high"] = (_value(dial, "--range", end) for end in ends)
    if wanted.base is not None:
        fields["base"] = _value(dial, "--base", wanted.base)
    if wanted.threshold is not None and wanted.accuracy is not None:
        raise InputError(
            "--threshold is a share of the base score, and --accuracy is a score. Give one of them."
        )
    for flag, level in (("threshold", wanted.threshold), ("accuracy", wanted.accuracy)):
        if level is not None:
            if not 0.05 <= level <= 0.95:
                raise InputError(f"--{flag} is {level:g}, and must be from 0.05 to 0.95.")
            fields |= {"threshold": level, "absolute": flag == "accuracy"}
    if wanted.precision is not None:
        if not 1.1 <= wanted.precision <= 100:
            raise InputError("--precision is the ratio of the interval's ends, from 1.1 to 100.")
        fields["precision"] = wanted.precision
    if not fields["base"] <= fields["low"] < fields["high"]:
        raise InputError("--range must go from a lower value to a higher one, and not begin under --base.")
    return Search(**fields)


def _value(dial: Dial, flag: str, text: str) -> Any:
    try:
        value: Any = parse_count(text.strip()) if dial.kind is int else float(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None
    if not dial.minimum <= value <= (dial.maximum or float("inf")):
        most = f" to {dial.maximum:,}" if dial.maximum else " up"
        raise InputError(f"{flag} holds {text.strip()}, but {dial.name} goes from {dial.minimum:,}{most}.")
    return value


def _grids(grid: Grid, search: Search, values: list[float]) -> Iterator[Grid]:
    grid = grid | {"samples": _PROBED}
    if search.dial == "length" and not search.base:
        yield grid | {"length": values}
        yield grid | {"length": values, "condition": ["zero-distance"]}
    else:
        yield grid | {search.dial: sorted({search.base, *values})}


def _ladders(plan: Plan, search: Search, dial: Dial, values: list[float]) -> Iterator[Ladder]:
    cells, library = plan.selection.cells, plan.selection.registry.library
    kinds: dict[str, dict[str, float]] = defaultdict(dict)
    for spec in (spec for spec in cells.values() if spec.condition != "zero-example"):
        rungs = {_cell(spec, dial, value, library): value for value in values}
        if cell_id(spec) in rungs and len(rungs) > 1 and (spec.length or dial.name != "length"):
            kinds[next(iter(rungs))] = {_cell(spec, dial, search.base, library): search.base} | rungs
    if not kinds and (skipped := plan.selection.skipped):
        raise InputError(f"No value in the range can be built. At the last, {skipped[-1].reason}.")
    if not kinds:
        raise InputError(
            f"{dial.name} changes none of these episodes. {' '.join(plan.selection.notes)}".strip()
        )
    specs = (next(cells[cell] for cell in reversed(rungs) if cell in cells) for rungs in kinds.values())
    for title, rungs in zip(_titles(specs, dial.name), kinds.values(), strict=True):
        for model, scaffold in dict.fromkeys(arm[1:] for arm in plan.workloads if arm[0] in rungs):
            loads = {cell: load for cell in rungs if (load := plan.workloads.get((cell, model, scaffold)))}
            held = {
                cell: rungs[cell]
                for cell, load in loads.items()
                if (room := load.room()) is None or room >= load.prompt - load.shape.beyond
            }
            if next(iter(rungs)) not in held or len(held) < 2:
                reasons = plan.selection.remarks()[-1:] if len(loads) < len(rungs) else []
                cause = "".join(reasons) or "The model's window is too small for them."
                raise InputError(f"{model} cannot run the base and the range of {title}. {cause}")
            yield Ladder(model=model, scaffold=scaffold, title=title, cells=held)


def _titles(specs: Iterable[Spec], dial: str) -> list[str]:
    shown = [*map(cell_dials, specs)]
    others = dict.fromkeys(name for one in shown for name in one if name != dial)
    varying = [name for name in others if len({one.get(name) for one in shown}) > 1]
    names = list(dict.fromkeys(["domain", "task", *varying]))
    return [describe(names, [dials.get(name) for name in names]) for dials in shown]


def _cell(spec: Spec, dial: Dial, value: float, library: Library) -> str:
    near = dial.name == "length" and not value
    moved = spec.model_copy(update={"condition": "zero-distance"}) if near else dial.set(spec, value)
    return cell_id(resolve(moved, library))
