"""Charts drawn for print with Matplotlib, and tables as LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

from rulekeep.report.charts import Chart, Table
from rulekeep.sandbox.errors import InputError

_COLOURS = "#2f6fde #e8710a #119c76 #c2449b #7b5cd6 #b79400 #22a7cc #d6403f #7d8796 #8c5a3c".split()
_MARKERS = "osD^Xv*"
_ACROSS = 3
_MOST_TICKS = 8
# A name with dollar signs is no formula. Journals refuse Type 3 fonts, and the same run gives the same file.
_STYLE: Any = {
    "font.size": 8,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "rulekeep",
}
_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "†": "dag",
}
# After the end of a row, LaTeX would read a star or a bracket as part of the line break.
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"\\{word}{{}}" for sign, word in _WORDS.items()}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
)


def _escaped(text: str) -> str:
    """Two hyphens, as in a flag or a cached model's name, would be set as one dash."""
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def latex(table: Table, notes: Sequence[str] = ()) -> str:
    """It needs the package booktabs. Shaded cells are set in italics, which needs no other."""

    def line(cells: Sequence[str], number: int = -1) -> str:
        texts = map(_escaped, cells)
        marked = (f"\\textit{{{t}}}" if (number, n) in table.shaded else t for n, t in enumerate(texts))
        return " & ".join(marked) + " \\\\"

    caption = " ".join(filter(None, [f"{table.title}.", table.note, *notes]))
    return "\n".join(
        [
            *("\\begin{table}", "\\centering\\small", f"\\caption{{{_escaped(caption)}}}"),
            f"\\begin{{tabular}}{{{'l' * table.words}{'r' * (len(table.heads) - table.words)}}}",
            *("\\toprule", line(table.heads), "\\midrule"),
            *(line(row, number) for number, row in enumerate(table.rows)),
            *("\\bottomrule", "\\end{tabular}", "\\end{table}", ""),
        ]
    )


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise InputError(
            "Drawing needs Matplotlib: pip install 'rulekeep[figures]'. Or give --format csv,tex."
        ) from None


def draw(charts: Sequence[Chart], notes: Sequence[str], paths: Sequence[Path]) -> None:
    """One panel for each chart, on one scale, under one legend."""
    import matplotlib
    from matplotlib.figure import Figure

    across = 2 if len(charts) == 4 else min(len(charts), _ACROSS)
    down, width = -(-len(charts) // across), max(4.2, 2.9 * across)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, 2.3 * down + 0.3), layout="constrained")
        panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        lines: dict[str, Any] = {}
        for number, (chart, panel) in enumerate(zip(charts, panels, strict=False)):
            lines |= _panel(chart, panel)
            panel.set_ylabel(chart.y_title * (number % across == 0))
        for panel in panels[len(charts) :]:
            panel.remove()
        columns = max(1, int(14 * width) // (8 + max(map(len, lines))))
        # Above and below the panels, where a tight bounding box makes room for any number of lines.
        figure.legend(
            lines.values(),
            list(lines),
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=columns,
            frameon=False,
        )
        footnote = " ".join(dict.fromkeys(filter(None, [*(chart.note for chart in charts), *notes])))
        figure.text(0.01, -0.01, fill(footnote, int(19 * width)), va="top", size=6.5, color="#626c7d")
        for path in paths:
            undated = {"CreationDate" if path.suffix == ".pdf" else "Date": None}
            figure.savefig(path, bbox_inches="tight", dpi=200, metadata=undated)


def _panel(chart: Chart, panel: Any) -> dict[str, Any]:
    lines = {}
    for series in chart.series:
        xs, ys, arm = [p.x for p in series.points], [100 * p.y for p in series.points], series.arm or 0
        colour = _COLOURS[arm % len(_COLOURS)]
        [lines[series.name]] = panel.plot(
            xs, ys, color=colour, marker=_MARKERS[arm % len(_MARKERS)], ms=3.5, lw=1.2
        )
        if bounded := [
            (p.x, 100 * p.low, 100 * p.high)
            for p in series.points
            if p.low is not None and p.high is not None
        ]:
            panel.fill_between(*zip(*bounded, strict=True), color=colour, alpha=0.12, lw=0)
    panel.set(title=fill(chart.title, 42), xlabel=chart.x_title, xscale=chart.scale)
    panel.set_xticks(*zip(*chart.ticks[:: -(-len(chart.ticks) // _MOST_TICKS)], strict=True))
    panel.minorticks_off()
    panel.grid(axis="y", color="#e3e6eb")
    panel.spines[["top", "right"]].set_visible(False)
    if chart.signed:
        panel.axhline(0, color="#626c7d", lw=0.6)
    else:
        panel.update_datalim([(chart.ticks[0][0], 0), (chart.ticks[0][0], 100)])
    return lines
