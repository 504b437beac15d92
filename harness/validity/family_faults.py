"""Faults that show in a rule family by itself, before any episode is built."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, product
from typing import Any

from rulekeep.tasks.fs.catalogue import LOOKS
from rulekeep.tasks.fs.family import Action, FileFamily
from rulekeep.tasks.fs.files import File, Group
from rulekeep.tasks.fs.selectors import FileCondition
from rulekeep.tasks.fs.themes import NAMED_THEMES, THEMES, Theme
from rulekeep.tasks.fs.vetting import MOST_VARIANTS
from rulekeep.tasks.library import Domain
from rulekeep.tasks.rules import Family
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.symbolic.domain import SymbolicDomain
from rulekeep.tasks.symbolic.steps import OperatorFamily

_UNSAFE = re.compile(r"(?:^|/)(?:\.|/|$)|[^\S ]|[\\;]")
_EMPTY: dict[str, Any] = {"number": 0, "string": "", "set": frozenset()}


def listing_faults(family: Family) -> Iterator[str]:
    """The proof ranges over a finite list of rules, which must be the same each time and tell apart."""
    for words, again in zip(_listings(family), _listings(family), strict=True):
        if not 1 <= len(words) <= MOST_VARIANTS:
            yield f"it lists {'no' if not words else f'over {MOST_VARIANTS:,}'} variants"
        elif words != again:
            yield "it lists other variants, or another order, when asked again"
        elif (twice := Counter(words).most_common(1)[0])[1] > 1:
            yield f"{twice[1]} variants are all described as {twice[0]!r}"


def _listings(family: Family) -> Iterator[list[str]]:
    if isinstance(family, FileFamily | FileCondition):
        for theme in NAMED_THEMES:
            yield list(map(family.describe, islice(family.variants(theme), MOST_VARIANTS + 1)))
    elif isinstance(family, OperatorFamily):
        yield [step.words for step in islice(family.steps(), MOST_VARIANTS + 1)]


def apply_faults(family: Family, domain: Domain) -> Iterator[str]:
    """In a chain, a rule meets whatever earlier rules have made. It must answer, and always alike."""
    if isinstance(family, FileFamily | FileCondition):
        theme = next(iter(THEMES.values()))
        for variant, group in product(islice(family.variants(theme), 40), _groups(theme)):
            unseen: dict[str, Any] = dict.fromkeys({*LOOKS}.difference(family.looks))
            shown = tuple(file._replace(**unseen) for file in group)
            files = zip(group, shown, strict=True)
            for (file, blank), (name, method) in product(files, _methods(family, variant).items()):
                call = f"{name}({variant!r}, {file.path!r})"
                yield from _faults(
                    call, partial(method, blank, shown), _bad_paths if name == "apply" else None
                )
                if method(file, group) != method(blank, shown):
                    yield f"{call} turns on the {' or '.join(sorted(unseen))}, which `looks` does not list"
    elif isinstance(family, OperatorFamily) and isinstance(domain, SymbolicDomain):
        values, rng = domain.values, stream("contract")
        usual = values.draw(rng)
        firsts = [usual, values.draw_example(0, rng)[0], _EMPTY[values.kind]]
        for step, first in product(islice(family.steps(), MOST_VARIANTS), firsts):
            arguments = (first, values.draw_operand(usual, rng))[: step.arity]
            call = f"{step.words!r} on {', '.join(map(repr, arguments))}"
            yield from _faults(call, partial(step.work, *arguments), partial(_bad_value, type(usual)))


def _methods(part: FileFamily | FileCondition, variant: Any) -> dict[str, Callable[[File, Group], Any]]:
    """Those that decide what becomes of a file, by name."""
    if isinstance(part, FileFamily):
        action = Action(part, variant)
        return {
            "apply": action.paths,
            "log_lines": action.lines,
            "branch_taken": partial(part.branch_taken, variant),
        }
    return {"holds": lambda file, group: part.holds(variant, file._replace(neighbours=_others(file, group)))}


def _others(file: File, group: Group) -> Group:
    return tuple(other for other in group if other != file)


def _faults(
    call: str, work: Callable[[], object], fault: Callable[[Any], str | None] | None
) -> Iterator[str]:
    try:
        first, second = work(), work()
    except Exception as error:
        yield f"{call} raises {type(error).__name__}: {error}"
        return
    if first != second:
        yield f"{call} gives {first!r}, and then {second!r}"
    elif fault and (found := fault(first)):
        yield f"{call} gives {found}"


def _bad_paths(paths: tuple[object, ...]) -> str | None:
    unsafe = (path for path in paths if not isinstance(path, str) or _UNSAFE.search(path))
    return next((f"{path!r}, which is not a plain path inside the batch" for path in unsafe), None)


def _bad_value(kind: type, value: object) -> str | None:
    return None if isinstance(value, kind) else f"{value!r}, which is not of type {kind.__name__}"


def _groups(theme: Theme) -> Iterator[Group]:
    """Names as they arrive, and as other rules leave them."""
    stem, folder, extension = f"{theme.subjects[0]}_{theme.kinds[0]}", theme.folders[0], theme.extensions[0]
    for paths in (
        [f"{folder}/{stem}_2024-03-18_v2.{extension}"],
        [f"{stem}_2023-12-01_v1.{extension}", f"{stem}_2023-12-01_v3.{extension}"],
        [f"{stem}_2024-07-09_v4.meta", f"{stem}_2024-07-09_v4.{extension}"],
        [f"archive/2024/01/{folder}/V012_2024-01-28_{stem.upper()}.{extension}"],
        [f"{folder}/{stem}.{extension}"],
        ["notes"],
        [f"à traiter/发票_São Paulo_2024-05-06_v1.{extension}"],
    ):
        yield tuple(File(path, path, 990, theme.statuses[0], "Seen by the desk.") for path in paths)
