"""The report: one HTML file that needs no network."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

from rulekeep.report import sections, spending
from rulekeep.report.accuracy import Tally
from rulekeep.report.compare import compare_arms
from rulekeep.report.compare_view import comparison_section
from rulekeep.report.findings import caveats, findings, headline
from rulekeep.report.labels import PROGRAM_NOTE, describe, describe_skipped, kept_apart, main_dials, main_part
from rulekeep.report.latent_section import latent_findings, latent_groups, latent_section
from rulekeep.report.layout import frame, write_page
from rulekeep.report.length_section import length_section
from rulekeep.report.live_section import live_findings, live_section, retention
from rulekeep.report.payload import build_payload
from rulekeep.report.right_answers import right_answer_section
from rulekeep.report.scores import Arm, Scores, Source, opened, read_scores
from rulekeep.store.manifest import Manifest
from rulekeep.store.reader import Run, is_bundle
from rulekeep.store.redaction import Redactor

SIZE_BUDGET = 19_000_000
"""Bytes. Transcripts are left out of the page once it would grow past this."""

_ERRORS_SHOWN = 5


def write_report(run: Source, path: str | os.PathLike[str] | None = None) -> Path:
    """Write the page, by default as `report.html` in the run's folder, and return where it is."""
    run = opened(run)
    target = default_path(run) if path is None else Path(path)
    content = _content(run, read_scores(run), Redactor(run.manifest))
    payload = build_payload(run, SIZE_BUDGET - len(content["plotly"]) - 2 * len(content["charts"]))
    return write_page("page.html", content | {"payload": payload}, target)


def default_path(run: Run) -> Path:
    return run.path.with_suffix(".html") if is_bundle(run.path) else run.path / "report.html"


def _content(run: Run, scores: Scores, redactor: Redactor) -> dict[str, Any]:
    main, scope = main_part(scores)
    comparison = compare_arms({arm.name: part for arm, part in main.by("arm").items()}, main_dials(scores))
    apart, latent = kept_apart(scores), latent_groups(run, scores)
    kept = retention(scores)
    errors = Counter(row.error for row in scores.rows if row.error)
    shown = [
        length_section(scores),
        live_section(scores, kept),
        latent_section(latent),
        comparison_section(comparison),
        sections.difficulty_section(scores, run.manifest.labels.axes),
        sections.conditions_section(scores),
        sections.failures_section(scores),
        sections.cost_section(scores),
        right_answer_section(scores),
    ]
    name, manifest = run.manifest.name or run.path.resolve().name, run.manifest
    only = scores.arms[0].label if len(scores.arms) == 1 else ""
    source = [f"rulekeep {manifest.version}", name, only, f"seed {manifest.seed}", manifest.created[:10]]
    content = {
        "name": name,
        "source": ", ".join(filter(None, source)),
        "folder": run.path.resolve().name,
        "manifest": run.manifest,
        "settings": json.dumps(
            redactor.plain(_settings(run.manifest, redactor)), indent=2, ensure_ascii=False
        ),
        "arms": scores.arms,
        "scope": scope,
        "whole": Tally(scores),
        "headline": headline(comparison),
        "findings": findings(scores, comparison, [*live_findings(kept), *latent_findings(latent)]),
        "caveats": list(caveats(scores)),
        "tallies": {
            describe(apart, values, part): {arm: Tally(own) for arm, own in part.by("arm").items()}
            for values, part in scores.split(*apart).items()
        },
        "skipped": [describe_skipped(cell) for cell in run.manifest.skipped],
        "errors": redactor.plain(errors.most_common(_ERRORS_SHOWN)),
        "program_note": PROGRAM_NOTE,
        "spent": {
            "heads": spending.HEADS,
            "rows": spending.spending_rows(run, scores),
            "note": spending.NOTE,
        },
    }
    if manifest.search:
        return content | _search_content(run, scores.arms, content["caveats"])
    return content | frame(shown)


def _search_content(run: Run, arms: list[Arm], others: list[str]) -> dict[str, Any]:
    """The opening samples of a search are too few for the other sections."""
    from rulekeep.limit.outcome import outcomes
    from rulekeep.report import limit_section as limit

    found = outcomes(run)
    return {
        "headline": limit.limit_headline(found, arms),
        "findings": list(limit.limit_findings(found, arms)),
        "caveats": [*limit.limit_caveats(found, arms), limit.ADAPTIVE_NOTE, *others],
        **frame([limit.limit_section(found, arms)]),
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
