"""The report: one HTML file that needs no network."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from rulekeep.report import sections, words
from rulekeep.report.accuracy import Tally
from rulekeep.report.charts import Section
from rulekeep.report.compare import compare_arms
from rulekeep.report.compare_view import comparison_section
from rulekeep.report.findings import caveats, findings, headline
from rulekeep.report.labels import PROGRAM_NOTE, describe, describe_skipped, kept_apart, main_dials, main_part
from rulekeep.report.latent_section import latent_findings, latent_groups, latent_section
from rulekeep.report.length_section import length_section
from rulekeep.report.payload import build_payload
from rulekeep.report.scores import Arm, Scores, Source, opened, read_scores
from rulekeep.store.manifest import Manifest
from rulekeep.store.reader import Run, is_bundle
from rulekeep.store.redaction import Redactor
from rulekeep.store.writer import replacing

SIZE_BUDGET = 19_000_000
"""Bytes. Transcripts are left out of the page once it would grow past this."""

_ERRORS_SHOWN = 5


def write_report(run: Source, path: str | os.PathLike[str] | None = None) -> Path:
    """Write the page, by default as `report.html` in the run's folder, and return where it is."""
    run = opened(run)
    target = default_path(run) if path is None else Path(path)
    content = _content(run, read_scores(run), Redactor(run.manifest))
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    payload = build_payload(run, SIZE_BUDGET - len(plotly) - 2 * len(content["charts"]))
    page = _environment().from_string(str(_asset("page.html")))
    parts = page.generate(content, plotly=Markup(plotly), payload=payload, asset=_asset)
    # A reader may have the old page open, and a full disk must not leave half of a new one.
    with replacing(target) as file:
        file.writelines(part.encode() for part in parts)
    return target


def default_path(run: Run) -> Path:
    return run.path.with_suffix(".html") if is_bundle(run.path) else run.path / "report.html"


def _content(run: Run, scores: Scores, redactor: Redactor) -> dict[str, Any]:
    main, scope = main_part(scores)
    comparison = compare_arms({arm.name: part for arm, part in main.by("arm").items()}, main_dials(scores))
    apart, latent = kept_apart(scores), latent_groups(run, scores)
    errors = Counter(row.error for row in scores.rows if row.error)
    shown = [
        length_section(scores),
        latent_section(latent),
        comparison_section(comparison),
        sections.difficulty_section(scores, run.manifest.labels.axes),
        sections.conditions_section(scores),
        sections.failures_section(scores),
        sections.cost_section(scores),
    ]
    return {
        "name": run.manifest.name or run.path.resolve().name,
        "folder": run.path.resolve().name,
        "manifest": run.manifest,
        "settings": json.dumps(
            redactor.plain(_settings(run.manifest, redactor)), indent=2, ensure_ascii=False
        ),
        "arms": scores.arms,
        "scope": scope,
        "whole": Tally(scores),
        "headline": headline(comparison),
        "findings": findings(scores, comparison, latent_findings(latent)),
        "caveats": list(caveats(scores)),
        "tallies": {
            describe(apart, values, part): {arm: Tally(own) for arm, own in part.by("arm").items()}
            for values, part in scores.split(*apart).items()
        },
        "sections": list(filter(None, shown)),
        "charts": _charts(shown),
        "skipped": [describe_skipped(cell) for cell in run.manifest.skipped],
        "errors": redactor.plain(errors.most_common(_ERRORS_SHOWN)),
        "program_note": PROGRAM_NOTE,
    }


def _settings(manifest: Manifest, redactor: Redactor) -> dict[str, Any]:
    """What shaped the results. A page is made to be passed on, so it holds no address, path or key."""

    def public(settings: dict[str, Any]) -> dict[str, Any]:
        given = redactor.settings(settings).items()
        return {name: value for name, value in given if name != "label" and value not in (None, {}, [])}

    return {
        "models": {label: public(settings) for label, settings in manifest.models.items()},
        "scaffolds": {label: public(settings) for label, settings in manifest.scaffolds.items()},
        **({"judge": public(manifest.judge)} if manifest.judge else {}),
    }


def _charts(shown: list[Section]) -> Markup:
    """JSON that is safe inside a script element, in the order of the page's figures."""
    charts = [asdict(chart) for section in shown if section for row in section.rows for chart in row]
    return Markup(json.dumps(charts, separators=(",", ":")).replace("<", "\\u003c"))


def _asset(name: str) -> Markup:
    return Markup(files("rulekeep.report").joinpath(name).read_text(encoding="utf-8"))


def _environment() -> Environment:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_encodable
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
