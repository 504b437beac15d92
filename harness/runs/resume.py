"""What may change when a run is resumed, and how the new request joins what the folder already holds."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from rulekeep.agents.models.settings import MAY_CHANGE_ON_RESUME, ModelSettings
from rulekeep.config.suite import DEFAULT_SAMPLES, Suite, Table
from rulekeep.config.validation import validated
from rulekeep.runs.builders import Builders
from rulekeep.runs.selection import Selection
from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import Block, Labels, Manifest, in_order
from rulekeep.store.reader import Run
from rulekeep.store.result import Result
from rulekeep.tasks.dials import Dial
from rulekeep.tasks.generate import Library, build
from rulekeep.tasks.ids import PAIRED_FIELDS, episode_id
from rulekeep.tasks.spec import GENERATOR_VERSION, SOURCES, Spec

Change: TypeAlias = tuple[str, object, object]
"""A field, what it was, and what it would become."""


def refuse_other_generator(old: Manifest) -> None:
    """Before anything else, since its cells have other ids than ours."""
    if old.generator != GENERATOR_VERSION:
        raise InputError(
            f"Cannot resume: the generator version was {old.generator} and is now {GENERATOR_VERSION}. "
            "Give a new --out. To put more models on the stored episodes, add --episodes RUN."
        )


def stored_suite(manifest: Manifest) -> Suite:
    if not manifest.suite:
        raise InputError(
            "This folder was not written by `rulekeep run`, so it cannot resume. Give another --out."
        )
    return validated(Suite, manifest.suite, "run.json")


def refuse_changes(old: Manifest, new: Manifest, dials: Sequence[Dial]) -> None:
    """Results in one folder are pooled, so nothing that shapes a prompt, a reply or a verdict may change."""
    for field, was, now in _changes(old, new, dials):
        if was != now:
            raise InputError(
                f"Cannot resume: {field} was {_shown(was)} and is now {_shown(now)}. "
                "Restore it, or give a new --out."
            )


def refuse_other_contents(run: Run, selection: Selection, blocks: Sequence[Block]) -> None:
    """Before new episodes join a run, its shortest of each kind is made again, and must come out the same."""
    done, seed = run.done(), selection.seed
    left = (one for one in in_order(blocks) if one not in done)
    if all(run.holds(episode_id(selection.built(one.cell), seed, one.sample, one.query)) for one in left):
        return
    wanted, shortest = {*map(_kind, selection.cells.values())}, dict[str, Result]()
    kinds = {cell: _kind(spec) for cell, spec in run.manifest.cells.items()}
    for row in run.rows():
        if (kind := kinds[row.cell]) in wanted and row.tokens < shortest.setdefault(kind, row).tokens:
            shortest[kind] = row
    rows = shortest.values()
    specs = [_relocated(run.manifest.built(row.cell), selection) for row in rows]
    calls = [(spec, seed, row.index, row.query) for spec, row in zip(specs, rows, strict=True)]
    with Builders(selection.registry, 1) as builders:
        source = selection.source
        digests = (
            (source.store.digest(row.episode) for row in rows) if source else builders.map(_digest, calls)
        )
        for row, now in zip(rows, digests, strict=True):
            if now != (run.digest(row.episode) or now):
                raise InputError(
                    f"Cannot resume: {row.episode} now has another content than its results were made on "
                    f"(digest {now}, not {run.digest(row.episode)}). Give a new --out. To put more models "
                    f"on the stored episodes, add --episodes {run.path}."
                )


def _relocated(spec: Spec, selection: Selection) -> Spec:
    """With its haystack, needles and logs where they are now."""
    sources = [(dial, getattr(cell, dial)) for cell in selection.cells.values() for dial in SOURCES]
    hashes = {source.sha256 for dial in SOURCES if (source := getattr(spec, dial))}
    return spec.model_copy(update={dial: now for dial, now in sources if now and now.sha256 in hashes})


def _kind(spec: Spec) -> str:
    return spec.fingerprint(*PAIRED_FIELDS, "form")


def _digest(library: Library, spec: Spec, seed: int, index: int, query: int) -> str:
    return build(spec, seed, index, library, query + 1)[query].digest


def refuse_rebuilt_agents(run: Run, images: Mapping[str, str]) -> None:
    """An agent program's image is the agent. One that has given only errors may be mended."""
    rebuilt = [name for name, now in images.items() if run.manifest.images.get(name, now) != now]
    if not rebuilt:
        return
    default = stored_suite(run.manifest).container.image
    for label in {attempt.scaffold for attempt in run.done()}:
        settings = run.manifest.scaffolds[label]
        if "command" in settings and (image := settings.get("image") or default) in rebuilt:
            raise InputError(
                f"Cannot resume: the image {image}, which holds the agent {label}, was "
                f"{run.manifest.images[image][:19]} and is now {images[image][:19]}. "
                "Restore it, or give a new --out."
            )


def joined(old: Manifest, new: Manifest) -> Manifest:
    cells = old.cells | new.cells
    skipped = {(skip.spec.fingerprint(), skip.model): skip for skip in (*old.skipped, *new.skipped)}
    runnable = {(spec.fingerprint(), None) for spec in cells.values()}
    merged = {
        name: getattr(old, name) | getattr(new, name)
        for name in ("cells", "fitted", "models", "scaffolds", "images", "plugins")
    }
    return old.model_copy(
        update=merged
        | {
            "blocks": list(dict.fromkeys([*old.blocks, *new.blocks])),
            "skipped": [skip for name, skip in skipped.items() if name not in runnable],
            "judge": new.judge or old.judge,
            "labels": Labels(**{name: words | dict(new.labels)[name] for name, words in old.labels}),
            "suite": _joined_suites(stored_suite(old), stored_suite(new)),
        }
    )


def _changes(old: Manifest, new: Manifest, dials: Sequence[Dial]) -> Iterator[Change]:
    before, after = stored_suite(old), stored_suite(new)
    yield "seed", old.seed, new.seed
    for field in ("sandbox", "max_turns", "episodes"):
        yield field, getattr(before, field), getattr(after, field)
    if old.sandbox == "docker":
        ignored = {"image", "lifetime_seconds"}
        limits = (suite.container.model_dump(exclude=ignored) for suite in (before, after))
        yield from _fields("the container", *limits)
    for name in old.plugins.keys() & new.plugins.keys():
        yield f"the hash of the plug-in {name}", old.plugins[name][:12], new.plugins[name][:12]
    rules = {rule.get("name"): rule for rule in before.rules}
    for rule in after.rules:
        yield from _fields(f"the rule {rule.get('name')}", rules.get(rule.get("name"), rule), rule)
    for label in old.models.keys() & new.models.keys():
        yield from _fields(f"the model {label}", _shaping(old.models[label]), _shaping(new.models[label]))
    for label in old.scaffolds.keys() & new.scaffolds.keys():
        yield from _fields(f"the scaffold {label}", old.scaffolds[label], new.scaffolds[label])
    if old.judge:
        yield "judge_model", old.judge["name"], new.judge and new.judge["name"]
        yield from _fields("the judge", _shaping(old.judge), _shaping(new.judge or old.judge))
    for cell in old.cells.keys() & new.cells.keys():
        yield "the length that --fit chose", old.built(cell).length, new.built(cell).length
    if new.cells.keys() - old.cells.keys():
        yield from _dials(before, after, dials)
        yield from _sources(old, new)


def _dials(before: Suite, after: Suite, dials: Sequence[Dial]) -> Iterator[Change]:
    fixed: Table = {dial.name: dial.default for dial in dials if dial.fixed_on_resume}
    fixed["options"] = {}
    for name, default in fixed.items():
        known, asked = (
            [v for grid in one.grid for v in _values(grid, name, default)] for one in (before, after)
        )
        yield from ((name, known[0], value) for value in asked if value not in known)


def _values(grid: Table, dial: str, default: object) -> list[object]:
    given = grid.get(dial)
    return given if isinstance(given, list) else [default if given is None else given]


def _sources(old: Manifest, new: Manifest) -> Iterator[Change]:
    versions = {name: version for spec in old.cells.values() for name, version in spec.catalogue.items()}
    for spec in new.cells.values():
        for name, version in spec.catalogue.items():
            yield f"the version of the family {name}", versions.get(name, version), version
    for dial in SOURCES:
        was, now = (_hashes(manifest, dial) for manifest in (old, new))
        for domain in was.keys() & now.keys():
            for added in now[domain] - was[domain]:
                yield dial, next(iter(was[domain])), added


def _hashes(manifest: Manifest, dial: str) -> dict[str, set[str | None]]:
    hashes: dict[str, set[str | None]] = {}
    for spec in manifest.cells.values():
        if spec.length or dial == "needles":  # At zero distance there are no distractors.
            source = getattr(spec, dial)
            hashes.setdefault(spec.domain, set()).add(source and f"sha256:{source.sha256[:12]}")
    return hashes


def _shaping(settings: Table) -> Table:
    return validated(ModelSettings, settings, "run.json").model_dump(exclude=set(MAY_CHANGE_ON_RESUME))


def _fields(owner: str, was: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[Change]:
    for field in sorted(was.keys() | now.keys()):
        yield f"{field} of {owner}", was.get(field), now.get(field)


def _shown(value: object) -> str:
    return "not set" if value is None else repr(value)


def _joined_suites(before: Suite, after: Suite) -> Table:
    grids: dict[str, Table] = {}
    for grid in (*before.grid, *after.grid):
        dials = json.dumps(grid | {"samples": None}, sort_keys=True)
        samples = max(grid.get("samples") or DEFAULT_SAMPLES, grids.get(dials, {}).get("samples", 0))
        grids[dials] = grid | {"samples": samples}
    both = before, after
    lists = {
        "models": list({model.label: model for suite in both for model in suite.models}.values()),
        "scaffolds": list({one.title: one for suite in both for one in suite.scaffolds}.values()),
        "rules": list({rule.get("name"): rule for suite in both for rule in suite.rules}.values()),
        "plugins": list({path.rpartition("/")[2]: path for suite in both for path in suite.plugins}.values()),
    }
    return after.model_copy(update=lists).table() | {"grid": list(grids.values())}
