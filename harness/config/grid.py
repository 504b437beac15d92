"""A grid: lists of values for the dials of an episode, and the cells that they make."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import product
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, JsonValue, create_model

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.dials import Dial, Mix, one_of
from rulekeep.tasks.library import Library
from rulekeep.tasks.problem import Form
from rulekeep.tasks.record import Record
from rulekeep.tasks.spec import SOURCES, Source, Spec

MAX_SAMPLES = 1_000_000
MAX_CELLS = 10_000

Grid: TypeAlias = dict[str, Any]
"""Dial -> its values, with `samples`, and a domain's own `options`. Every combination is a cell."""
Count: TypeAlias = Annotated[int, BeforeValidator(parse_count), Field(ge=1)]

FORMS: dict[str, Form] = {"files": "files", "shell": "shell", "none": "text"}


def listed(value: object) -> object:
    """One value, a list, or text with commas, as a list."""
    if isinstance(value, str):
        value = [piece.strip() for piece in value.split(",") if piece.strip()]
    if not isinstance(value, list | tuple | range):
        return [value]
    if not value:
        raise InputError("The list is empty, so it selects nothing. Give a value, or leave it out.")
    return list(value)


def grid_model(library: Library) -> type[Record]:
    """What a grid is checked against. It depends on the plug-ins, which may bring tasks and dials."""
    return _grid_model(library.dials, tuple(library.capabilities))


@cache
def _grid_model(dials: tuple[Dial, ...], tasks: tuple[str, ...]) -> type[Record]:
    def field(dial: Dial) -> Any:
        one: Any = (
            Annotated[str, BeforeValidator(one_of("task", tasks))] if dial.name == "task" else dial.annotation
        )
        if not dial.several:
            return one | None, None
        return Annotated[list[one], BeforeValidator(_mixes if dial.kind is Mix else listed)], []

    return create_model(
        "Grid",
        __base__=Record,
        options=(Annotated[dict[str, list[JsonValue]], BeforeValidator(_option_lists)], {}),
        samples=(Annotated[Count, Field(le=MAX_SAMPLES)] | None, None),
        **{dial.name: field(dial) for dial in dials},
    )


def _mixes(value: object) -> object:
    return [value] if isinstance(value, str) else listed(value)  # The commas of one mix part its shares.


def _option_lists(value: object) -> object:
    return {key: listed(one) for key, one in value.items()} if isinstance(value, Mapping) else value


def specs(grid: Grid, library: Library, source: Callable[[str, str], Source]) -> Iterator[Spec]:
    """The cells as asked, before a domain resolves them. `source` hashes a user's files."""
    if grid.get("mode") == ["logprob"] and set(grid.get("tools", ())) - {"none"}:
        raise InputError("--mode logprob scores fixed options, and uses no tools. Leave out --tools.")
    blocks = [
        _axes(grid | {"domain": [domain], "task": [task]}, library)
        for domain in grid.get("domain") or [None]
        for task in grid.get("task") or _implied_tasks(grid, library)
    ]
    if (size := sum(math.prod(map(len, axes.values())) for axes in blocks)) > MAX_CELLS:
        raise InputError(f"The grid has {size:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
    for axes in blocks:
        for values in product(*axes.values()):
            yield _spec(dict(zip(axes, values, strict=True)), source)


def _implied_tasks(grid: Grid, library: Library) -> list[str]:
    """For each dial that is given, the first capability that has it."""
    owners = {
        dial.name: name for name, one in reversed([*library.capabilities.items()]) for dial in one.dials
    }
    implied = {owner for dial, owner in owners.items() if dial in grid}
    return [name for name in library.capabilities if name in implied] or [Spec().task]


def _axes(grid: Grid, library: Library) -> dict[Dial | str, list[Any]]:
    """Each dial that applies, and each option by its name, with its values. Length comes last."""
    idle = library.idle(library.capability(grid["task"][0]))
    *dials, length = (
        (dial, (grid.get(dial.name) or [None]) if dial.several else [grid.get(dial.name)])
        for dial in library.dials
        if dial not in idle
    )
    return dict([*dials, *grid.get("options", {}).items(), length])


def _spec(cell: Mapping[Dial | str, Any], source: Callable[[str, str], Source]) -> Spec:
    fields: dict[str, Any] = {"options": {}, "dials": {}, "layout_dials": {}}
    for dial, value in cell.items():
        if isinstance(dial, str):
            fields["options"][dial] = value
        elif (value := dial.default if value in (None, "") else value) is not None:
            own = dial.name in Spec.model_fields or dial.name in ("family", "mode", "tools")
            (fields if own else fields[dial.table])[dial.name] = value
    family, mode, form = fields.pop("family", None), fields.pop("mode"), FORMS.get(fields.pop("tools", ""))
    fields |= {name: source(name, fields[name]) for name in SOURCES if name in fields}
    families = () if family is None else tuple(name.strip() for name in family.split("+"))
    return Spec.model_validate(
        fields | {"families": families, "form": form if mode == "chat" else "completion"}
    )
