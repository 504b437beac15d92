"""What every page shares: one HTML file of sections and charts, which needs no network."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from rulekeep.report import words
from rulekeep.report.charts import Section
from rulekeep.report.scores import Arm
from rulekeep.store.writer import replacing


def frame(sections: Sequence[Section]) -> dict[str, Any]:
    """What `layout.html` needs in order to show these sections."""
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    return {"sections": list(filter(None, sections)), "charts": _charts(sections), "plotly": Markup(plotly)}


def write_page(template: str, content: Mapping[str, Any], target: Path) -> Path:
    parts = _environment().get_template(template).generate(content, asset=_asset)
    # A reader may have the old page open, and a full disk must not leave half of a new one.
    with replacing(target) as file:
        file.writelines(part.encode() for part in parts)
    return target


def _charts(shown: Sequence[Section]) -> Markup:
    """JSON that is safe inside a script element, in the order of the page's figures."""
    charts = [asdict(chart) for section in shown if section for row in section.rows for chart in row]
    return Markup(json.dumps(charts, separators=(",", ":")).replace("<", "\\u003c"))


def _asset(name: str) -> Markup:
    return Markup(files("rulekeep.report").joinpath(name).read_text(encoding="utf-8"))


def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(lambda name: str(_asset(name))),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_encodable,
    )
    filters = (words.percent, words.dollars, words.short_count, words.counted, words.clip, emphasised)
    environment.filters |= {function.__name__: function for function in filters}
    environment.globals["span"] = words.span
    return environment


def emphasised(sentence: str, arms: Iterable[Arm]) -> Markup:
    """The names of arms marked, and the statistics in brackets greyed."""
    colours = {arm.name: arm.position % 10 for arm in arms}
    names = "|".join(map(re.escape, sorted(colours, key=len, reverse=True))) or "(?!)"
    pieces = re.split(rf"(?<![\w“-])({names})(?![\w”-])|(\([^()]*(?:interval|paired)[^()]*\))", sentence)
    marked = Markup.escape(pieces[0])
    for name, figures, rest in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        if name:
            marked += Markup('<b style="--arm: var(--arm{})">{}</b>').format(colours[name], name) + rest
        else:
            marked += Markup('<span class="soft">{}</span>').format(figures) + rest
    return marked


def _encodable(value: object) -> object:
    return words.printable(value) if type(value) is str else value
