"""NoLiMa's figures as plain data: base score, effective length, splits and depth curves."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from statistics import fmean
from typing import Any, NamedTuple

from rulekeep.report.stats import Estimate, score_interval
from rulekeep.store.result import Result
from rulekeep.tasks.spec import Spec

BASE_LENGTHS = (250, 500, 1_000)
EFFECTIVE_SHARE = 0.85
SHADED_SHARE = 0.5
STEADY_PLACEMENTS = 26
SMOOTHING = 5
"""How many neighbouring depths a smoothed point covers."""


class _Answer(NamedTuple):
    draw: int
    query: int
    needle: str
    hops: int
    order: str
    length: int
    depth: float
    passed: bool
    marks: frozenset[str]
    """The metrics that hold, `strict` among them."""


_METRICS = ("strict", "contains", "EM", "lastline_contains", "lastline_EM")
_SPLITS: dict[str, Callable[[_Answer], bool]] = {
    "one hop": lambda answer: answer.hops == 1,
    "two hops": lambda answer: answer.hops == 2,
    "default order": lambda answer: answer.order == "default",
    "inverted order": lambda answer: answer.order == "inverted",
}


@dataclass(frozen=True)
class Subset:
    """One row of NoLiMa's table. Scores run from 0 to 1, and are keyed by length."""

    scores: dict[int, Estimate]
    scored: dict[int, int]
    base: float | None
    """None if no base length was run."""
    rough: bool
    """Each pair has so few placements that taking its best length overstates the base."""
    normalised: dict[int, float]
    """Each score as a share of the base of its pairs. Tables shade those under `SHADED_SHARE`."""
    effective: int | None
    """None if there is no base, or if even the shortest length falls short of it."""


class DepthPoint(NamedTuple):
    place: float
    """The needle's depth from 0 to 1 or, in the last-2k sweep, the tokens that follow it."""
    raw: float
    smoothed: float
    scored: int


@dataclass(frozen=True)
class Series:
    """One model and scaffold, on cells that differ only in length."""

    model: str
    scaffold: str
    settings: dict[str, Any]
    """`variant`, `sweep`, `rivals` and `haystack`, and whatever narrows the needles. For titles."""
    subsets: dict[str, Subset]
    """`all`, then each split by hops and by order that is not the whole."""
    metrics: dict[int, dict[str, float]]
    """Length -> the strict score and NoLiMa's four metrics."""
    depths: dict[int, list[DepthPoint]]
    """Length -> its depth curve, which is also a row of the heat map."""


def effective_length(base: float, scores: Mapping[int, float]) -> int | None:
    """The largest tested length that scores above 85% of the base."""
    return max((length for length, score in scores.items() if keeps_up(score, base)), default=None)


def keeps_up(score: float, base: float) -> bool:
    # Rounded, so that a score of exactly 85% is not let through by floating-point error.
    return round(score - EFFECTIVE_SHARE * base, 9) > 0


def latent_series(results: Iterable[Result], cells: Mapping[str, Spec]) -> list[Series]:
    """From the results that count, in one pass. Controls, other domains and unscored rows are left out.

    `cells` are as they were built, which under `--fit` may be shorter than was asked.
    """
    shapes = {cell: spec.model_copy(update={"length": None}).fingerprint() for cell, spec in cells.items()}
    answers: dict[tuple[str, str, str], list[_Answer]] = defaultdict(list)
    settings: dict[str, dict[str, Any]] = {}
    for result in filter(_in_tables, results):
        shape = shapes[result.cell]
        answers[result.model, result.scaffold, shape].append(_answer(result, cells[result.cell]))
        if shape not in settings:
            settings[shape] = _settings(cells[result.cell], result)
    return [
        _series(model, scaffold, settings[shape], rows) for (model, scaffold, shape), rows in answers.items()
    ]


def pair_scores(results: Iterable[Result]) -> dict[str, tuple[float, int]]:
    """Needle-question pair -> its score in the latent variant and its number of results, worst first.

    Every arm and cell weighs the same, however many samples it had.
    """
    marks: dict[str, dict[object, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for result in filter(_in_tables, results):
        if result.dials["variant"] == "latent":
            arm_and_cell = (result.model, result.scaffold, result.cell)
            marks[str(result.dials["needle"])][arm_and_cell].append(result.status == "passed")
    scores = {
        needle: (fmean(map(fmean, parts.values())), sum(map(len, parts.values())))
        for needle, parts in marks.items()
    }
    return dict(sorted(scores.items(), key=lambda item: (item[1][0], item[0])))


def _in_tables(result: Result) -> bool:
    return result.domain == "latent" and result.condition == "full" and result.status in ("passed", "failed")


def _answer(result: Result, spec: Spec) -> _Answer:
    dials: Mapping[str, Any] = result.dials
    marks = frozenset(name for name, holds in {**result.metrics, "strict": result.strict}.items() if holds)
    return _Answer(
        *(result.index, result.query, dials["needle"], dials["hops"], dials["order"]),
        *(spec.length or 0, dials["needle_depth"], result.status == "passed", marks),
    )


def _settings(spec: Spec, result: Result) -> dict[str, Any]:
    narrowing = {
        **spec.options,
        "only": _listed(only) if isinstance(only := spec.options.get("only"), list) else None,
        "family": "+".join(spec.families) or None,
        "needles": spec.needles and spec.needles.sha256[:8],
        "position": spec.position,
        "tokenizer": None if spec.tokenizer == "tekken" else spec.tokenizer,
    }
    always = {name: result.dials[name] for name in ("variant", "sweep", "rivals", "haystack")}
    return always | {name: value for name, value in narrowing.items() if value is not None}


def _listed(needles: Sequence[object]) -> str:
    """Two lists of one size must not read the same."""
    digest = sha256(repr(needles).encode()).hexdigest()[:6]
    return str(needles[0]) if len(needles) == 1 else f"{len(needles)} pairs ({digest})"


def _series(model: str, scaffold: str, settings: dict[str, Any], answers: Sequence[_Answer]) -> Series:
    splits = {name: list(filter(belongs, answers)) for name, belongs in _SPLITS.items()}
    parts = {"all": answers} | {name: part for name, part in splits.items() if 0 < len(part) < len(answers)}
    by_length = _grouped(answers, lambda answer: answer.length)
    return Series(
        model,
        scaffold,
        settings,
        subsets={name: _subset(part) for name, part in parts.items()},
        metrics={
            length: {name: fmean(name in answer.marks for answer in part) for name in _METRICS}
            for length, part in by_length.items()
        },
        depths={length: _depth_curve(part, settings["sweep"]) for length, part in by_length.items()},
    )


def _subset(answers: Sequence[_Answer]) -> Subset:
    by_length = _grouped(answers, lambda answer: answer.length)
    short = [answer for answer in answers if answer.length in BASE_LENGTHS]
    pairs = {
        needle: _grouped(part, lambda answer: answer.length).values()
        for needle, part in _grouped(short, lambda answer: answer.needle).items()
    }
    bases = {needle: max(map(_mean, parts)) for needle, parts in pairs.items()}
    # A length that ran fewer samples has fewer pairs, and is held to the base of those.
    normalised = {
        length: _mean(known) / base
        for length, part in by_length.items()
        if (known := [answer for answer in part if answer.needle in bases])
        and (base := fmean(bases[needle] for needle in {answer.needle for answer in known}))
    }
    return Subset(
        scores={length: _estimate(part) for length, part in by_length.items()},
        scored={length: len(part) for length, part in by_length.items()},
        base=fmean(bases.values()) if bases else None,
        rough=any(len(ps) > 1 and min(map(_placements, ps)) < STEADY_PLACEMENTS for ps in pairs.values()),
        normalised=normalised,
        effective=effective_length(1, normalised),
    )


def _placements(answers: Sequence[_Answer]) -> int:
    """Trials repeat a placement."""
    return len({(answer.draw, answer.query) for answer in answers})


def _depth_curve(answers: Sequence[_Answer], sweep: str) -> list[DepthPoint]:
    def place(answer: _Answer) -> float:
        return round((1 - answer.depth) * answer.length) if sweep == "last-2k" else answer.depth

    # Further queries ask about rivals, which lie off the sweep's grid.
    by_place = _grouped([answer for answer in answers if answer.query == 0], place)
    parts, reach = list(by_place.values()), SMOOTHING // 2
    windows = [parts[max(number - reach, 0) : number + reach + 1] for number in range(len(parts))]
    return [
        DepthPoint(where, _mean(part), _mean([answer for near in window for answer in near]), len(part))
        for (where, part), window in zip(by_place.items(), windows, strict=True)
    ]


def _estimate(answers: Sequence[_Answer]) -> Estimate:
    """Trials and queries of one history are not new episodes."""
    draws = _grouped(answers, lambda answer: answer.draw).values()
    return score_interval([_mean(draw) for draw in draws], [len(draw) for draw in draws])


def _mean(answers: Sequence[_Answer]) -> float:
    return fmean(answer.passed for answer in answers)


def _grouped(answers: Iterable[_Answer], key: Callable[[_Answer], Any]) -> dict[Any, list[_Answer]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[key(answer)].append(answer)
    return dict(sorted(groups.items()))
