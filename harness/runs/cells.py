"""From a suite's grids to the cells that can be built."""

from collections.abc import Mapping, Sequence
from functools import cache

from rulekeep.config.grid import MAX_CELLS, Grid, specs
from rulekeep.config.suite import DEFAULT_SAMPLES, Suite
from rulekeep.plugins import Registry
from rulekeep.runs.builders import Builders
from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import Skipped, cell_id
from rulekeep.tasks.build.builder import no_collection
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.generate import Library, check_queries, minimum_length, resolve
from rulekeep.tasks.ids import PAIRED_FIELDS
from rulekeep.tasks.imported.excerpts import logs_source, open_excerpts
from rulekeep.tasks.library import task_dials
from rulekeep.tasks.live import is_live
from rulekeep.tasks.scattered.settings import is_scattered
from rulekeep.tasks.spec import Source, Spec

_PROBES = ((1, 4.0), (8, 1.6), (32, 1.3))
"""After this many samples, a length that is this many times their minimum is taken to hold all the rest."""
_LONG_CHAIN = 20
"""From this depth a sample can take seconds to draw."""


def resolve_cells(suite: Suite, registry: Registry) -> tuple[dict[str, Spec], dict[str, int]]:
    """The distinct cells by id, and how many samples each is to have."""
    cells: dict[str, Spec] = {}
    samples: dict[str, int] = {}
    source = cache(_source)
    # Rules declared in a suite are there to be used, unless it says which families it wants.
    declared = (
        () if any("family" in grid for grid in suite.grid) else tuple(f.name for f in registry.declared)
    )
    for grid in suite.grid:
        for asked in specs(grid, registry.library, source):
            spec = resolve(_with_families(asked, declared, registry.library), registry.library)
            check_queries(spec, registry.library, suite.queries)
            cells[cell := cell_id(spec)] = spec
            samples[cell] = max(samples.get(cell, 0), grid.get("samples") or DEFAULT_SAMPLES)
        if len(cells) > MAX_CELLS:
            raise InputError(f"The suite has over {MAX_CELLS:,} cells, which is the limit. Split it.")
    return cells, samples


def idle_dials(grids: Sequence[Grid], cells: Mapping[str, Spec], library: Library) -> list[str]:
    """The dials that were set and bear on no cell."""
    tasks, domains = {spec.task for spec in cells.values()}, {spec.domain for spec in cells.values()}
    given = {name for grid in grids for name in grid}
    notes = [
        f"--{dial.name.replace('_', '-')} has no effect, since it applies only to --task {owners[0]}."
        for dial in library.dials
        if (owners := [name for name, one in library.capabilities.items() if dial in one.dials])
        if dial.name in given and tasks.isdisjoint(owners)
    ]
    if not any(map(is_scattered, cells.values())):
        if any("scattered" in grid.get("evidence", ()) for grid in grids):
            notes.append("--evidence has no effect, since these episodes have no rules to show.")
        elif "procedures" in given:
            notes.append("--procedures has no effect, since it applies only to --evidence scattered.")
    if "feedback" in given and not any(map(is_live, cells.values())):
        notes.append("--feedback has no effect, since it needs --requests 2 or more.")
    ignored = [
        library.capability(s.task).ignores(s) if s.task in library.capabilities else ()
        for s in cells.values()
    ]
    notes += [
        f"--{name} has no effect on these {' or '.join(sorted(tasks))} cells."
        for name in sorted(given)
        if ignored and all(name in names for names in ignored)
    ]
    if "trajectories" in given and not any(spec.trajectories for spec in cells.values()):
        notes.append("--trajectories has no effect, since it applies only to fs cells with distractors.")
    lost = {
        "task": any(task not in tasks for grid in grids for task in grid.get("task", ())),
        "theme": not any(spec.theme for spec in cells.values()),
        "needles": not any(spec.needles for spec in cells.values()),
        **dict.fromkeys(("complexity", "distractors"), domains == {"latent"}),
    }
    where = " or ".join(sorted(domains))
    return notes + [
        f"--{dial} has no effect in the {where} domain." for dial in lost if dial in given and lost[dial]
    ]


def log_remarks(cells: Mapping[str, Spec]) -> list[str]:
    """What was left out of the logs that serve as distractors."""
    sources = dict.fromkeys(spec.trajectories for spec in cells.values() if spec.trajectories)
    return [remark for source in sources for remark in open_excerpts(source).remarks]


def unpaired_cells(cells: Mapping[str, Spec], library: Library) -> tuple[str, ...]:
    """A note for each task that has cells with no partner at another length."""
    notes = (
        f"The {spec.task} cells are not paired by length, and get no paired statistics over it: {reason}."
        for spec in cells.values()
        if spec.task in library.capabilities and (reason := library.capability(spec.task).unpaired(spec))
    )
    return tuple(dict.fromkeys(notes))


def impossible(cells: Mapping[str, Spec], seed: int, builders: Builders) -> dict[str, Skipped]:
    """The cells whose settings leave no way to keep a guarantee, going by their first sample."""
    pairs = {cell: spec.fingerprint(*PAIRED_FIELDS) for cell, spec in cells.items()}
    probes = {pairs[cell]: (spec, seed) for cell, spec in cells.items()}
    causes = dict(zip(probes, builders.map(_obstacle, probes.values()), strict=True))
    return {cell: Skipped(spec=cells[cell], reason=why) for cell in cells if (why := causes[pairs[cell]])}


def too_short(
    cells: Mapping[str, Spec], samples: Mapping[str, int], seed: int, builders: Builders, quick: bool = False
) -> tuple[dict[str, Skipped], list[Spec]]:
    """The cells that cannot hold every sample. Keeping just the samples that fit would favour easy rules.

    With `quick`, a long chain that holds its first sample is left in doubt, and returned as such.
    """
    unsure: list[Spec] = []
    minima: dict[tuple[str, int], int] = {}
    ordered = sorted(cells.items(), key=lambda entry: entry[1].condition == "full")
    doubtful = {cell: spec for cell, spec in ordered if spec.length}
    # The minimum is the same at every length, so cells that differ only in length share their probes.
    # So does a zero-example control, with the full condition that it is paired with.
    alike = {"length": None, "condition": "full"}
    kinds = {cell: spec.model_copy(update=alike).fingerprint() for cell, spec in doubtful.items()}
    skipped: dict[str, Skipped] = {}
    for probes, margin in (*_PROBES, (max(samples.values()), 1.0)):
        wanted = {
            (kinds[cell], index): spec
            for cell, spec in doubtful.items()
            for index in range(min(probes, samples[cell]))
            if (kinds[cell], index) not in minima
        }
        calls = [(spec, seed, index) for (_, index), spec in wanted.items()]
        minima.update(zip(wanted, builders.map(_minimum, calls), strict=True))
        for cell, spec in list(doubtful.items()):
            assert spec.length
            minimum = max(minima[kinds[cell], index] for index in range(min(probes, samples[cell])))
            # A refusal states a minimum that the user will try next, so it rests on many samples.
            if spec.length < minimum and probes >= min(samples[cell], _PROBES[-1][0]):
                reason = f"too short: it needs at least {minimum:,} tokens"
                skipped[cell] = Skipped(spec=spec, reason=reason, minimum=minimum)
            if cell in skipped or spec.length >= minimum * margin or probes >= samples[cell]:
                del doubtful[cell]
            elif quick and spec.depth >= _LONG_CHAIN and spec.length >= minimum:
                unsure.append(doubtful.pop(cell))
    return {cell: skipped[cell] for cell in cells if cell in skipped}, unsure


def describe(spec: Spec) -> str:
    """A cell in a few words, such as `fs composition, depth 20, 32,000 tokens`."""
    words = [f"{spec.domain} {spec.task}"]
    words += [f"{name} {value}" for name, value in task_dials(spec).items()]
    words += [spec.condition] * (spec.condition != "full")
    words += ["+".join(spec.families)] * bool(spec.families)
    words += [f"complexity {spec.complexity}"] * (spec.complexity > 1)
    words += [f"{spec.length:,} tokens"] if spec.length else []
    return ", ".join(words)


def _obstacle(library: Library, spec: Spec, seed: int) -> str | None:
    try:
        _minimum(library, spec, seed, 0)
    except SearchFailed as error:
        return f"no episode keeps the guarantee {error.guarantee!r}: {error.cause}"
    return None


def _minimum(library: Library, spec: Spec, seed: int, index: int) -> int:
    with no_collection():
        return minimum_length(spec, seed, index, library)


def _with_families(spec: Spec, names: Sequence[str], library: Library) -> Spec:
    own = tuple(name for name in names if library.families[name].domain == spec.domain)
    return spec.model_copy(update={"families": own}) if own else spec


def _source(dial: str, path: str) -> Source:
    from rulekeep.tasks.latent.needlefile import needles_source
    from rulekeep.tasks.text.haystack import haystack_source

    return {"haystack": haystack_source, "needles": needles_source, "trajectories": logs_source}[dial](path)
