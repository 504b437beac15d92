"""The papers' figures and tables, as the same charts and tables that the page shows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rulekeep.report.charts import Chart, Table, curve, drawn, panels
from rulekeep.report.export import Flat
from rulekeep.report.labels import describe, main_part
from rulekeep.report.latent_section import latent_groups_of, latent_section, nolima_table
from rulekeep.report.length_section import length_section
from rulekeep.report.scores import joined
from rulekeep.report.study import Member
from rulekeep.report.words import short_count, spoken


class Figure(NamedTuple):
    name: str
    """Of its files."""
    caption: str
    charts: list[Chart]

    def records(self) -> list[Flat]:
        return [
            {
                "panel": chart.title,
                "arm": series.name,
                "x": p.x,
                "value": p.y,
                "low": p.low,
                "high": p.high,
                "n": p.count,
            }
            for chart in self.charts
            for series in chart.series
            for p in series.points
        ]

    def table(self) -> Table:
        """A row for each panel and arm. A length that `--fit` shortened has its own column."""
        records = self.records()
        xs = sorted({record["x"] for record in records})
        heads = list(dict.fromkeys(map(_head, xs)))
        rows: dict[tuple[str, str], dict[str, str]] = {}
        for record in records:
            rows.setdefault((record["panel"], record["arm"]), {})[_head(record["x"])] = (
                f"{100 * record['value']:.1f}"
            )
        lines = [[*names, *(cells.get(head, "-") for head in heads)] for names, cells in rows.items()]
        return Table(self.caption, ["", "arm", *heads], lines, words=2)


def _head(x: float) -> str:
    return short_count(x) if x >= 1000 else f"{x:g}"


def figures(members: Sequence[Member]) -> list[Figure]:
    """Those that the runs vary enough for."""
    scores = joined([member.scores for member in members])
    curves, drops = length_section(scores).rows
    found = [
        Figure("accuracy-by-length", "Accuracy by length, in percent", curves),
        Figure("drop", "The drop in accuracy on the same questions, in points", drops),
    ]
    kinds = panels(main_part(scores)[0], by_task=True)
    for dial, axis in {
        d: a for member in members for d, a in member.run.manifest.labels.axes.items()
    }.items():
        varied = {title: part for title, part in kinds.items() if len(part.values(dial)) > 1}
        pooled = [curve(title, part, dial, axis) for title, part in varied.items()]
        apart = [
            curve(f"{title}, {describe([dial], [value])}", own, "length", "prompt tokens")
            for title, part in varied.items()
            for value, own in part.by(dial).items()
            if len(own.values("length")) > 1
        ]
        name = "".join(letter if letter.isalnum() else "-" for letter in dial)
        found += [
            Figure(
                f"accuracy-by-{name}",
                f"Accuracy by {spoken(dial)}, in percent, over all lengths",
                drawn(pooled),
            ),
            Figure(
                f"accuracy-by-length-and-{name}",
                f"Accuracy by length and {spoken(dial)}, in percent",
                drawn(apart),
            ),
        ]
    latent = latent_section(latent_groups_of([(run, own) for run, _, own in members]), maps=False)
    found.append(Figure("nolima-normalised", "The score as a percentage of the base score", latent.rows[0]))
    return [figure for figure in found if figure.charts]


def tables(members: Sequence[Member]) -> Iterator[tuple[str, Table]]:
    """Each with the name of its files."""
    [effective] = length_section(joined([member.scores for member in members])).tables
    nolima = nolima_table(latent_groups_of([(run, scores) for run, _, scores in members]))
    return (
        (name, table) for name, table in (("effective-length", effective), ("nolima", nolima)) if table.rows
    )
