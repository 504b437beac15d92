"""The names of arms, dials and cells."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from rulekeep.report.scores import PROTOCOLS, Arm, Scores
from rulekeep.report.words import one_line, short_count, spoken
from rulekeep.runs.manifest import Skipped
from rulekeep.sandbox.errors import unknown

PROGRAM_NOTE = "A built-in program, not a language model."

_FIRST = ("task", "length", "domain", "variant", "depth", "edits", "complexity", "hops", "order", "family")
_SHORTENED = 0.95


def arm_names(arms: Sequence[Arm], brief: bool = False) -> dict[Arm, str]:
    """A star marks a program. Brief names leave out a model or a scaffold that all the arms share."""
    models, scaffolds = {arm.model for arm in arms}, {arm.scaffold for arm in arms}
    names = {}
    for arm in arms:
        model = arm.model + "*" * arm.program
        if brief and len(scaffolds) == 1:
            names[arm] = one_line(model)
        else:
            names[arm] = one_line(arm.scaffold if brief and len(models) == 1 else f"{model} + {arm.scaffold}")
    return names


def check_dials(scores: Scores, names: Iterable[str]) -> None:
    for name in names:
        if not scores.values(name):
            raise unknown("dial", name, {"task", "condition", "domain", *scores.varying()})


def kept_apart(scores: Scores) -> list[str]:
    """The dials that the main table never pools over."""
    conditions = ["condition"] * (scores.values("condition") != ["full"])
    return conditions + [name for name in PROTOCOLS if len(scores.values(name)) > 1]


def main_part(scores: Scores) -> tuple[Scores, str]:
    """What the splits by dial are about, and its name if it is not the whole run."""
    main = scores.where(condition=scores.main_condition).main_protocol()
    dials = [name for name in kept_apart(scores) if len(scores.values(name)) > 1 and main.values(name)]
    return main, describe(dials, [main.values(name)[0] for name in dials], main)


def split_order(dials: Iterable[str]) -> list[str]:
    return sorted(dials, key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST))


def true_length(length: int, scores: Scores) -> int:
    """The length asked for, unless the prompts were clearly shorter, as `--fit` makes them."""
    mean = fmean(row.tokens for row in scores.rows) if scores.rows else length
    return round(mean) if mean < _SHORTENED * length else length


def describe(dials: Sequence[str], values: Sequence[object], scores: Scores, bare: bool = False) -> str:
    """`composition, 32k, depth 5`. A bare number goes without the name of its dial."""
    words = []
    for name, value in zip(dials, values, strict=True):
        if name == "length" and isinstance(value, int):
            actual = true_length(value, scores)
            words.append(short_count(value) + (f" (true {short_count(actual)})" if actual < value else ""))
        elif name == "condition" and value == "full":
            words.append("full condition")
        elif isinstance(value, str):
            words.append(one_line(value))
        elif value is not None:
            words.append(str(value) if bare else f"{spoken(name)} {value}")
    return ", ".join(words)


def describe_skipped(cell: Skipped) -> str:
    spec = cell.spec
    words = [f"{spec.domain} {spec.task}"]
    words += [f"depth {spec.depth}"] * (spec.task == "composition")
    words += [f"edits {spec.edits}"] * (spec.task == "revision")
    words += [spec.condition] * (spec.condition != "full")
    words += [short_count(spec.length)] if spec.length else []
    reason = f"needs at least {cell.minimum:,} tokens" if cell.minimum else one_line(cell.reason)
    return f"{', '.join(words)}: {reason}"


def dial_names(listed: str) -> list[str]:
    """The dials in a comma-separated list, each once."""
    return list(dict.fromkeys(filter(None, (name.strip().lower() for name in listed.split(",")))))
