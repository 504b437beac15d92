"""Tries a family or a condition on a sample of files, so that one which can never be shown fails at once.

Left to itself the builder would search for a long time, and then could only name a guarantee.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from random import Random
from typing import Any, TypeVar

from rulekeep.tasks.errors import Unbuildable
from rulekeep.tasks.fs.bounds import LARGEST_GROUP, admits, untidy
from rulekeep.tasks.fs.catalogue import LOOKS
from rulekeep.tasks.fs.effects import BLANK, NUMBER
from rulekeep.tasks.fs.family import Action, FileFamily, FileRule
from rulekeep.tasks.fs.file_pool import draw_pool
from rulekeep.tasks.fs.files import DATE, LONGEST_TEXT, File, Group
from rulekeep.tasks.fs.part import Part
from rulekeep.tasks.fs.script import is_plain
from rulekeep.tasks.fs.selectors import BUILT_IN, EVERYTHING, FileCondition
from rulekeep.tasks.fs.themes import Theme

T = TypeVar("T")

MOST_VARIANTS = 5000
MOST_CASES = 6
_VARIANTS_TRIED = 60
_POOLS = 6
_GROUPS = 50
_FEWEST = 3
"""Groups that a lesson needs to see changed."""


class _Fault(Exception):
    """Begins with the name of one of the part's own members."""


@lru_cache(maxsize=256)
def vet(part: Part, themes: tuple[Theme, ...]) -> None:
    """Raises unless some variant can be shown in one of the themes."""
    faults = []
    try:
        for theme in themes:
            if not (fault := _hopeless(part, theme)):
                return
            faults.append(fault)
    except _Fault as error:
        faults = [str(error)]
    raise Unbuildable(f"{type(part).__name__}.{faults[0]}")


def _hopeless(part: Part, theme: Theme) -> str | None:
    assert isinstance(part, FileFamily | FileCondition)
    _check_members(part, theme)
    variants = _call(
        f"variants({theme.name})", lambda: tuple(islice(part.variants(theme), MOST_VARIANTS + 1))
    )
    if not variants:
        return f"variants({theme.name}) gives no variants"
    _call(f"variants({theme.name}) must be hashable, but that", lambda: hash(variants))
    samples, faults = [_sample(part, theme, Random(number)) for number in range(_POOLS)], []
    for variant in variants[:: 1 + len(variants) // _VARIANTS_TRIED]:
        _text(f"describe({variant!r})", part.describe, variant)
        for groups in samples:
            if isinstance(part, FileFamily):
                fault = _action_fault(Action(part, variant), groups)
            else:
                fault = _condition_fault(part, variant, groups)
            if not fault:
                return None
            faults.append(fault)
    # That a variant does nothing to some files is common, and says least.
    return min(faults, key=lambda fault: "as it is" in fault)


def _check_members(part: Part, theme: Theme) -> None:
    if isinstance(part.looks, str) or not {*part.looks} <= {*LOOKS}:
        raise _Fault(f"looks must be a tuple of {', '.join(map(repr, LOOKS))}, but is {part.looks!r}")
    if part.relatives not in (None, "versions", "sidecars"):
        raise _Fault(f"relatives must be 'versions' or 'sidecars', but is {part.relatives!r}")
    logs = getattr(part, "log_files", {})
    if not isinstance(logs, Mapping):
        raise _Fault(f'log_files must map each name to its heading or to "", but is {logs!r}')
    for log in logs:
        if not is_plain(log) or "/" in log or DATE.search(log) or log.lower() in theme.folders:
            raise _Fault(
                f"log_files lists {log!r}, which must be a plain name, with no date, and no folder's"
            )


def _sample(part: Part, theme: Theme, rng: Random) -> list[Group]:
    """Groups of different dates, as they would arrive."""

    def arrive(group: Group) -> Group:
        return tuple(sorted(part.on_arrival(group, theme, Random(group[0].path))))

    selector = getattr(part, "selector", None)
    needed = selector.clauses if selector else ()
    pool = draw_pool(theme, 6, [part.relatives] if part.relatives else [], needed, [part], rng)
    plain, groups = replace(pool, arrivals=()), {}
    for group in (plain.draw(rng) for _ in range(_GROUPS)):
        call = f"on_arrival({group[0].path!r})"
        arrived = _call(call, arrive, group)
        if fault := _arrival_fault(part, group, arrived):
            raise _Fault(f"{call} gives {fault}")
        groups[group[0].date] = arrived
    return list(groups.values())


def _arrival_fault(part: Part, drawn: Group, group: Group) -> str | None:
    if not 1 <= len(group) <= LARGEST_GROUP + 1 or not all(isinstance(file, File) for file in group):
        return f"{len(group)} things, where a group is 1 to {LARGEST_GROUP + 1} files"
    if len({file.path.lower() for file in group}) < len(group):
        return "two files at one path"
    for file in group:
        if file.date != drawn[0].date:
            return f"{file.path!r}, whose name lacks the date {drawn[0].date} that holds a group together"
        if file.origin != file.path or not is_plain(file.path):
            return f"{file.path!r}, which must be a plain path, made with `file.beside`"
        if file.text is not None and "text" not in part.looks:
            return f"the text {file.text!r}, but `looks` does not list 'text'"
        if file.text and (len(file.text.encode()) > LONGEST_TEXT or not file.text.isprintable()):
            return f"the text {file.text!r}, which must be one line of at most {LONGEST_TEXT} bytes"
    return None


def _as_shown(part: Part, group: Group) -> Group:
    unseen: dict[str, Any] = dict.fromkeys({*LOOKS} - {*part.looks})
    return tuple(file._replace(**unseen) for file in group)


def _condition_fault(condition: FileCondition, variant: Any, groups: Sequence[Group]) -> str | None:
    if condition.name in BUILT_IN:
        raise _Fault(f"name is {condition.name!r}, as is that of a built-in condition")
    if not isinstance(variant, str | int):
        raise _Fault(f"variants gives {variant!r}, which is neither text nor a whole number")
    truths = []
    for group in groups:
        call = f"holds({variant!r}, {group[0].path!r})"
        whole, shown = (
            bool(_call(call, condition.holds, variant, first._replace(neighbours=tuple(rest))))
            for first, *rest in (group, _as_shown(condition, group))
        )
        if whole != shown:
            raise _Fault(f"{call} turns on something that `looks` does not list, so no job would show it")
        truths.append(whole)
    if (count := max(sum(truths), len(truths) - sum(truths))) < 0.9 * len(truths):
        return None
    usual = count == sum(truths)
    call = f"holds({variant!r}, {groups[truths.index(usual)][0].path!r})"
    return f"{call} is {usual}, as for {count} of {len(truths)} files. Let `on_arrival` bring both kinds"


def _action_fault(action: Action, groups: Sequence[Group]) -> str | None:
    """None if enough of the groups could be examples, side by side."""
    rule, faults = FileRule(EVERYTHING, action), []
    taken: dict[str, str] = {}
    good = 0
    for group in groups:
        fault = next(filter(None, (_file_fault(action, file, group) for file in group)), None)
        call, after = f"apply({action.variant!r}, {group[0].path!r})", rule.apply(group)
        if not fault and after == group:
            continue
        if not fault and not admits(rule, group, after):
            fault = (
                f"{call} leaves its group as {[file.path for file in after]}: too many, or two at one path"
            )
        for file in () if fault else after:
            if (first := taken.setdefault(file.name, file.origin)) not in (each.origin for each in group):
                fault = f"{call} gives the name {file.name!r}, as for {first!r}. Names must stay apart"
        faults += [fault] if fault else []
        good += not fault
    if good < _FEWEST:
        idle = (
            f"apply({action.variant!r}, {groups[0][0].path!r}) leaves it as it is, as for nearly every file"
        )
        return faults[0] if faults else idle
    cases = {case for group in groups for case in action.cases(group)}
    call = f"branch_taken({action.variant!r}, ...)"
    if len(cases) > MOST_CASES:
        some = ", ".join(map(repr, sorted(cases)[:3]))
        return f"{call} gives {len(cases)} cases, such as {some}: over {MOST_CASES}"
    if len(cases) == 1:
        return f"{call} is {min(cases)!r} for every file. An action has two cases or none"
    return None


def _file_fault(action: Action, file: File, group: Group) -> str | None:
    family, variant = action
    given, shown = f"({variant!r}, {file.path!r})", _as_shown(family, group)
    blind = shown[group.index(file)]
    if _call(f"leader({file.path!r})", family.leader, file, group) not in group:
        raise _Fault(f"leader({file.path!r}) gives a file that is not in the group")
    _text(f"branch_taken{given}", family.branch_taken, variant, file, group)
    paths = _call(f"apply{given}", lambda: [File(path + "", "") for path in action.paths(file, group)])
    lines = _call(f"log_lines{given}", action.lines, file, group)
    if _call(f"apply{given}, without what `looks` leaves out,", action.fate, blind, shown) != action.fate(
        file, group
    ):
        return f"apply{given} turns on something that `looks` does not list, so no job would show it"
    if not family.gives_numbers and any(
        NUMBER in text for text in (*(p.path for p in paths), *(n.text for n in lines))
    ):
        raise _Fault(f"apply{given} uses NUMBER, so the family must set `gives_numbers = True`")
    for text in family.log_lines(variant, file, group).values():
        if found := BLANK.search(text):
            raise _Fault(f"log_lines{given} gives {text!r}, in which {found[0]} would be taken for a number")
    for line in lines:
        if line.log not in family.log_files:
            raise _Fault(
                f"log_lines{given} writes to {line.log!r}, which must be a name that `log_files` lists"
            )
        if file.stem not in line.text or not line.text.isprintable() or ";" in line.text:
            raise _Fault(
                f"log_lines{given} gives {line.text!r}. It must be one line, with the stem and no semicolon"
            )
    if not _call(f"clear{given}", family.clear, variant, file, group):
        return f"clear{given} is False, as for nearly every file"
    for new in paths:
        if (top := new.path.partition("/")[0]) in family.log_files:
            raise _Fault(f"apply{given} gives {new.path!r}, where the log {top!r} lies")
        if new.path != file.path and (fault := untidy(new)):
            return f"apply{given} gives {new.path!r}, which {fault}"
    return None


def _call(call: str, method: Callable[..., T], *arguments: Hashable) -> T:
    try:
        first, second = method(*arguments), method(*arguments)
    except Exception as error:
        raise _Fault(f"{call} raises {type(error).__name__}: {error}") from error
    if first != second:
        raise _Fault(f"{call} gives one thing, and then another. It must be pure")
    return first


def _text(call: str, method: Callable[..., object], *arguments: Hashable) -> None:
    if not isinstance(given := _call(call, method, *arguments), str):
        raise _Fault(f"{call} must give text, but gives {given!r}")
