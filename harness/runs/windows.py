"""`--fit`: each model runs the cells that its window holds, and models that share a cell share its length."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from rulekeep.budget import prices
from rulekeep.budget.estimate import Workload
from rulekeep.runs.selection import Selection
from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import Manifest, Skipped


def fit_windows(
    selection: Selection, workloads: Mapping[tuple[str, str, str], Workload], previous: Manifest | None
) -> Selection:
    """A cell that a model's window nearly holds is shortened for all. One beyond it is left to the others."""
    earlier = previous.fitted if previous else {}
    fitted = {**selection.fitted, **{cell: earlier[cell] for cell in selection.cells if cell in earlier}}
    asked = {arm[:2] for arm in previous.planned} if previous else set()
    rooms: dict[str, dict[str, int]] = defaultdict(dict)
    windows: dict[str, dict[str, float]] = defaultdict(dict)
    for (cell, model, _), load in workloads.items() if selection.suite.fit else ():
        if (room := load.room()) is not None:
            rooms[cell][model] = room
            windows[cell][model] = prices.window(load.model, ask=load.suite.fit) or 0
        elif load.model.preset.hosted and not load.budget:
            raise InputError(f"--fit needs the window of {model}, which is not listed. Give --window.")
        else:
            windows[cell].setdefault(model, float("inf"))
    beyond: list[Skipped] = []
    filled: set[tuple[str, str]] = set()
    for cell, spec in sorted(selection.cells.items(), key=lambda entry: entry[1].length or 0):
        length, kind = (
            fitted.get(cell, spec.length or 0),
            spec.model_copy(update={"length": None}).fingerprint(),
        )
        for model, room in rooms[cell].items():
            if room >= length:
                continue
            window = windows[cell][model]
            # Shortening it for this model would take a length from another, or change what has been run.
            costly = window < min(length, max(windows[cell].values())) or (kind, model) in filled
            if (cell, model) not in asked and (costly or (previous and cell in previous.cells)):
                reason = f"beyond the window of {model}, which has room for {room:,} tokens"
                beyond.append(Skipped(spec=spec, reason=reason, model=model))
            else:
                fitted[cell] = max(1, min(room, fitted.get(cell, room)))
                filled.add((kind, model))
    selection = replace(selection, fitted=fitted, skipped=(*selection.skipped, *beyond))
    return _without_doubles(selection, previous)


def _without_doubles(selection: Selection, previous: Manifest | None) -> Selection:
    """Lengths that shrink to one would be the same episodes, paid for and counted several times."""
    seen = {previous.built(cell).fingerprint(): cell for cell in previous.cells} if previous else {}
    doubles: dict[str, Skipped] = {}
    for cell, spec in sorted(selection.cells.items(), key=lambda entry: entry[1].length or 0):
        if seen.setdefault(selection.built(cell).fingerprint(), cell) != cell:
            reason = f"at {selection.built(cell).length:,} tokens under --fit, it repeats another length"
            doubles[cell] = Skipped(spec=spec, reason=reason)
    return selection.without(doubles)
