"""NoLiMa's tables and plots, laid out from the figures of `latent.py`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeAlias

from rulekeep.report import latent
from rulekeep.report.charts import Chart, Point, Section, Series, Table, drawn
from rulekeep.report.latent import SHADED_SHARE, SMOOTHING, DepthPoint, Subset
from rulekeep.report.scores import Arm, Scores, counting, unbiased
from rulekeep.report.words import effective_in_words, one_line, percent, short_count, span
from rulekeep.store.reader import Run

Group: TypeAlias = dict[Arm, latent.Series]
"""Each arm's figures under one set of settings."""

_BANDS = 10
_ANSWERS_A_CELL = 5
_FEW = ", from few placements,"
_ROUGH = "† Each pair has few placements, so its best length overstates the base. Run more samples."


def latent_groups(run: Run, scores: Scores) -> dict[str, Group]:
    return latent_groups_of([(run, scores)])


def latent_groups_of(runs: Sequence[tuple[Run, Scores]]) -> dict[str, Group]:
    """Under titles that name the variant, and whatever else tells the groups apart."""
    found: list[tuple[Arm, latent.Series]] = []
    for run, scores in runs:
        if "latent" in scores.values("domain"):
            cells = {cell: run.manifest.built(cell) for cell in run.manifest.cells}
            arms = {(arm.model, arm.scaffold): arm for arm in scores.arms}
            own = latent.latent_series(unbiased(run, counting(run)), cells)
            found += [(arms[series.model, series.scaffold], series) for series in own]
    groups: dict[str, Group] = defaultdict(dict)
    for arm, series in sorted(found, key=lambda entry: entry[0]):
        telling = [
            f"{name} {value}"
            for name, value in series.settings.items()
            if name != "variant" and any(other.settings.get(name) != value for _, other in found)
        ]
        title = one_line(", ".join([series.settings["variant"], *telling]))
        groups[title][arm] = series
    return dict(sorted(groups.items(), key=lambda item: (not item[0].startswith("latent"), item[0])))


def latent_section(groups: Mapping[str, Group], maps: bool = True) -> Section:
    curves = [_normalised(title, group) for title, group in groups.items()]
    depths = [
        [
            replace(draw(f"{arm.name}, {title}", series), arm=arm.position)
            for draw in (_heat_map, _depth_curves)
        ]
        for title, group in groups.items()
        for arm, series in group.items()
        if maps and any(len(curve) > 1 for curve in series.depths.values())
    ]
    lead = (
        "Only world knowledge links the question to the sentence that answers it. The base score is each "
        "pair's best at 250, 500 and 1k tokens. The effective length is the last that keeps over 85% of it."
    )
    tables = [_scores_table(title, group) for title, group in groups.items()]
    rows = [drawn(curves), *depths]
    return Section("latent", "Latent association", lead, rows, [*tables, _metrics_table(groups)])


def base_table(groups: Mapping[str, Group]) -> Table:
    wholes = [(a.name, title, s.subsets["all"]) for title, group in groups.items() for a, s in group.items()]
    rows = [[name, title, _base(whole), _effective(whole)] for name, title, whole in wholes]
    note = _ROUGH if any(whole.rough for *_, whole in wholes) else ""
    return Table("", ["latent", "variant", "base", "effective length"], rows, words=2, note=note)


def latent_findings(groups: Mapping[str, Group]) -> list[str]:
    return [
        f"On {title} questions, {arm.name} has a base score of {percent(whole.base)}{_FEW * whole.rough} "
        f"and an effective length of {_effective(whole)}."
        for title, group in groups.items()
        for arm, series in group.items()
        if (whole := series.subsets["all"]).base
    ]


def _base(subset: Subset) -> str:
    return "-" if subset.base is None else percent(subset.base) + "†" * subset.rough


def _effective(subset: Subset) -> str:
    return effective_in_words(subset.effective, subset.normalised) if subset.base else "-"


def _lengths(group: Group) -> list[int]:
    return sorted({length for series in group.values() for length in series.metrics})


def _scores_table(title: str, group: Group) -> Table:
    lengths = _lengths(group)
    subsets = [
        (arm, name, subset) for arm, series in group.items() for name, subset in series.subsets.items()
    ]
    rows, shaded = [], []
    for number, (arm, name, subset) in enumerate(subsets):
        cells = [percent(subset.scores[n].value) if n in subset.scores else "-" for n in lengths]
        scored = f"{sum(subset.scored.values()):,}"
        rows.append([arm.name * (name == "all"), name, scored, _base(subset), _effective(subset), *cells])
        shaded += [(number, 5 + lengths.index(n)) for n, s in subset.normalised.items() if s < SHADED_SHARE]
    heads = ["arm", "needles", "scored", "base", "effective", *map(short_count, lengths)]
    note = "Shaded scores are under half of the row's base."
    note += f" {_ROUGH}" * any(subset.rough for *_, subset in subsets)
    return Table(f"Scores by length: {title}", heads, rows, words=2, shaded=shaded, note=note)


def nolima_table(groups: Mapping[str, Group]) -> Table:
    """As in the paper: a row for each arm, over all needles."""
    lengths = sorted({length for group in groups.values() for length in _lengths(group)})
    wholes = [(a.name, title, s.subsets["all"]) for title, group in groups.items() for a, s in group.items()]
    rows = [
        [
            name,
            title,
            _base(whole),
            _effective(whole),
            *(percent(whole.scores[n].value) if n in whole.scores else "-" for n in lengths),
        ]
        for name, title, whole in wholes
    ]
    shaded = [
        (number, 4 + lengths.index(length))
        for number, (*_, whole) in enumerate(wholes)
        for length, share in whole.normalised.items()
        if share < SHADED_SHARE
    ]
    note = "Scores in italics are under half of the base." + f" {_ROUGH}" * any(w.rough for *_, w in wholes)
    heads = ["arm", "variant", "base", "effective length", *map(short_count, lengths)]
    return Table("Latent association: base score, effective length and scores", heads, rows, 2, shaded, note)


def _metrics_table(groups: Mapping[str, Group]) -> Table:
    rows, metrics = [], list[str]()
    for title, group in groups.items():
        for arm, series in group.items():
            counts = series.subsets["all"].scored
            metrics = list(series.metrics[min(counts)])
            passes = [sum(series.metrics[n][name] * counts[n] for n in counts) for name in metrics]
            rows.append([arm.name, title, *(percent(count / sum(counts.values())) for count in passes)])
    return Table(
        "The strict score and NoLiMa's metrics, over all lengths", ["arm", "variant", *metrics], rows, 2
    )


def _normalised(title: str, group: Group) -> Chart:
    def point(whole: Subset, length: int) -> Point:
        score = whole.scores[length]
        text = f"{short_count(length)}: {percent(whole.normalised[length], 0)} of the base\n"
        text += (
            f"score {percent(score.value)} ({span(score.low, score.high)}), {whole.scored[length]:,} scored"
        )
        return Point(length, whole.normalised[length], text, count=whole.scored[length])

    wholes = {arm: series.subsets["all"] for arm, series in group.items()}
    lines = [
        Series(arm.name, [point(whole, length) for length in whole.normalised], arm.position)
        for arm, whole in wholes.items()
        if whole.normalised
    ]
    ticks = [(float(length), short_count(length)) for length in _lengths(group)]
    return Chart("lines", f"{title}: normalised score", lines, "haystack tokens", "% of base", "log", ticks)


def _from_end(series: latent.Series) -> bool:
    return bool(series.settings["sweep"] == "last-2k")


def _place(series: latent.Series, place: float) -> str:
    return f"{place:,.0f}" if _from_end(series) else f"{100 * place:.3g}%"


def _axis(series: latent.Series) -> str:
    return "tokens after the needle" if _from_end(series) else "needle depth"


def _extent(series: latent.Series) -> float:
    return max(p.place for curve in series.depths.values() for p in curve) if _from_end(series) else 1


def _heat_map(title: str, series: latent.Series) -> Chart:
    """Where the places differ between lengths, or each has few answers, the rows are bands of places."""
    grids = {tuple(point.place for point in curve) for curve in series.depths.values()}
    thin = any(len(c) > _BANDS and max(p.scored for p in c) < _ANSWERS_A_CELL for c in series.depths.values())
    banded, width = thin or len(grids) > 1, _extent(series) / _BANDS
    cells: dict[float, dict[int, list[DepthPoint]]] = defaultdict(lambda: defaultdict(list))
    for length, curve in series.depths.items():
        for point in curve:
            band = min(int(point.place / width + 1e-9), _BANDS - 1) * width
            cells[band if banded else point.place][length].append(point)
    # Rows lie at their true places, so a place that was not tried stays blank.
    half = min([width, *(after - before for before, after in pairwise(sorted(cells)))]) / 2
    rows = []
    for place, row in sorted(cells.items()):
        name = _place(series, place) + f"-{_place(series, place + width)}" * banded
        marks = [_heat_cell(name, length, points) for length, points in row.items()]
        rows.append(
            Series(name, marks, band=(place, place + width) if banded else (place - half, place + half))
        )
    lengths = [short_count(length) for length in series.depths]
    return Chart(
        "heat",
        f"{title}: depth by length",
        rows,
        "haystack tokens",
        _axis(series),
        ticks=_ticks(series),
        categories=lengths,
        note="Each cell gives its passes, of the answers scored. A blank was not tried.",
    )


def _heat_cell(place: str, length: int, points: Sequence[DepthPoint]) -> Point:
    scored = sum(point.scored for point in points)
    score = sum(point.raw * point.scored for point in points) / scored
    column = short_count(length)
    return Point(
        column,
        score,
        f"{column}, {place}: {percent(score)} of {scored:,}",
        label=f"{round(score * scored)}/{scored}",
    )


def _ticks(series: latent.Series) -> list[tuple[float, str]]:
    quarters = [_extent(series) * quarter / 4 for quarter in range(5)]
    return [(place, _place(series, place)) for place in quarters]


def _depth_curves(title: str, series: latent.Series) -> Chart:
    lines = []
    for number, (length, curve) in enumerate(series.depths.items()):
        texts = [
            f"{_place(series, p.place)}: {percent(p.raw)} of {p.scored:,}; smoothed {percent(p.smoothed)}"
            for p in curve
        ]
        shade = number / max(len(series.depths) - 1, 1)
        for faint in (True, False) if curve else ():
            points = [
                Point(p.place, p.raw if faint else p.smoothed, t) for p, t in zip(curve, texts, strict=True)
            ]
            lines.append(Series(short_count(length), points, shade=shade, faint=faint))
    note = f"Faint lines are raw. Bold ones are a moving average over {SMOOTHING} places."
    return Chart("lines", f"{title}: depth curves", lines, _axis(series), ticks=_ticks(series), note=note)
