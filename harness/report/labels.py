"""The names of arms, dials and cells."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from rulekeep.report.scores import ARM_DIALS, PROTOCOLS, Scores
from rulekeep.report.words import one_line, short_count, spoken
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.store.manifest import Skipped
from rulekeep.tasks.library import task_dials

PROGRAM_NOTE = "A built-in program, not a language model."
BOUNDS_NOTE = "Bounds are the accuracy if all of these had failed, and if all had passed."
UNEVEN_NOTE = "The arms ran different cells, so their accuracies do not compare. Paired differences do."

_FIRST = ("task", "length", "domain", "variant", "depth", "edits", "complexity", "hops", "order", "family")
_OWN_CURVES = ("request", "since_revision", "since_correction")
_SHORTENED = 0.95
_DRAWS_A_VALUE = 5


def check_dials(scores: Scores, wanted: str | Sequence[str]) -> list[str]:
    """The dials in a sequence or a comma-separated list, each once."""
    names = wanted.split(",") if isinstance(wanted, str) else wanted
    names = list(dict.fromkeys(filter(None, (name.strip().lower().replace("-", "_") for name in names))))
    for name in names:
        if name in ARM_DIALS:
            raise InputError(f"Results are always split by model and scaffold. Leave {name} out of --by.")
        if not scores.values(name):
            raise unknown("dial", name, {"task", "condition", "domain", *scores.varying()})
    return names


def kept_apart(scores: Scores) -> list[str]:
    """The dials that the main table never pools over."""
    conditions = ["condition"] * (scores.values("condition") != ["full"])
    return conditions + [name for name in PROTOCOLS if len(scores.values(name)) > 1]


def main_dials(scores: Scores) -> dict[str, Any]:
    """The condition and the latent test that headlines and splits are about."""
    return {"condition": scores.main_condition} | scores.where(condition=scores.main_condition).main_protocol


def main_part(scores: Scores) -> tuple[Scores, str]:
    """The part with the main dials, and its name unless that goes without saying."""
    dials = main_dials(scores)
    told = {name: value for name, value in dials.items() if name in kept_apart(scores)}
    return scores.where(**dials), describe(list(told), list(told.values()))


def telling_dials(scores: Scores) -> list[str]:
    """The dials to split by unasked, the most telling first. A minor one needs enough episodes."""

    def sampled(name: str) -> bool:
        draws = {row.draw for row in scores.rows if row.dials.get(name) is not None}
        return len(draws) >= _DRAWS_A_VALUE * len(scores.values(name))

    names = [n for n in scores.varying() if n in _FIRST or n in scores.planned_dials or sampled(n)]
    names = [name for name in names if name not in _OWN_CURVES]
    return sorted(names, key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST))


def true_length(length: int, scores: Scores) -> int:
    """The length asked for, unless the prompts were clearly shorter, as `--fit` makes them."""
    mean = fmean(row.tokens for row in scores.rows) if scores.rows else length
    return round(mean) if mean < _SHORTENED * length else length


def describe(
    dials: Sequence[str], values: Sequence[object], scores: Scores | None = None, bare: bool = False
) -> str:
    """`composition, 32k, depth 5`. With `scores`, a length that was shortened says so."""
    words = []
    for name, value in zip(dials, values, strict=True):
        if name == "length" and isinstance(value, int):
            actual = true_length(value, scores) if scores else value
            words.append(short_count(value) + (f" (true {short_count(actual)})" if actual < value else ""))
        elif name == "condition" and value == "full":
            words.append("full condition")
        elif name == "feedback" and value:
            words.append("no feedback" if value == "none" else f"{one_line(str(value))} feedback")
        elif isinstance(value, str):
            words.append(one_line(value))
        elif value is not None:
            words.append(str(value) if bare else f"{spoken(name)} {value}")
    return ", ".join(words)


def describe_skipped(cell: Skipped) -> str:
    spec = cell.spec
    words = [f"{spec.domain} {spec.task}"]
    words += [f"{name} {value}" for name, value in task_dials(spec).items()]
    words += [spec.condition] * (spec.condition != "full")
    words += [short_count(spec.length)] if spec.length else []
    reason = f"needs at least {cell.minimum:,} tokens" if cell.minimum else one_line(cell.reason)
    return f"{', '.join(words)}: {reason}"
