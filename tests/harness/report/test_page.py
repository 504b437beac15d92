import base64
import gzip
import html
import json
import re
import shutil

import pytest

from rulekeep import write_report
from rulekeep.report.payload import build_payload
from rulekeep.report.table import print_summary
from rulekeep.tasks.spec import Spec
from support.saved import JUDGE, TEXT, attempts, every_section, printed, save_run


class Page:
    def __init__(self, run):
        source = write_report(run).read_text(encoding="utf-8")
        body, _, scripts = source.partition("</nav>")[2].partition("</main>")
        self.source, self.sections = source, re.findall(r'<section id="(\w+)"', body)
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", "", body.replace("<td", " <td"))).split())
        charts = json.loads(re.search('id="chart-data">(.*)</script>', scripts)[1])
        self.charts = {chart["title"]: chart for chart in charts}

    def points(self, title, arm):
        [series] = [series for series in self.charts[title]["series"] if series["name"] == arm]
        return [(point["x"], point["y"]) for point in series["points"]]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return Page(save_run(tmp_path_factory.mktemp("run"), every_section()))


def test_the_answer_comes_first_in_words(page):
    assert re.search(
        r"scored · findings for: full condition full beats window full beats window by", page.text
    )
    assert "From zero distance to 32k tokens, window loses 100.0 points" in page.text
    assert "The commonest failure is “stale rule”" in page.text


def test_every_promised_chart_is_there(page):
    assert page.sections == [
        *("length", "latent", "compare", "difficulty", "conditions", "failures", "cost"),
        *("efficiency", "episodes", "settings"),
    ]
    dials = {f"fs: {dial}" for dial in ("depth", "edits", "complexity")} | {
        "fs, retention: evidence distance"
    }
    latent = {"latent: normalised score", "full, latent: depth by length", "full, latent: depth curves"}
    assert dials | latent | {"family", "failure kinds", "tokens", "cost"} <= page.charts.keys()


def test_charts_hold_the_runs_numbers(page):
    assert page.points("fs, retention: drop from zero distance", "window") == [(8000, 0.5), (32_000, 1)]
    assert page.points("fs: depth", "full") == [(2, 1), (4, 0.5)]
    assert page.points("fs, retention", "window") == [
        ("full", 0.25),
        ("zero-example", 0),
        ("zero-distance", 1),
    ]
    assert "fs, retention 32k or more (base 100%) under 8k (base 100%)" in page.text


def test_one_pass_and_nine_errors_is_never_a_bare_100_percent(tmp_path):
    text = Page(save_run(tmp_path, attempts("P" + "E" * 9))).text
    assert "m passes 1, with 1 of 10 scored" in text and "1 of 10 10.0-100% 9 0" in text


def test_the_strict_score_is_told_where_it_differs(tmp_path):
    text = Page(save_run(tmp_path, attempts("PLLF", spec=TEXT), judge=JUDGE)).text
    assert "m passes 75.0% of 4 attempts" in text and "By the strict score it is 25.0%" in text


def test_a_direct_variant_does_not_decide_the_headline(tmp_path):
    latent = Spec(domain="latent", length=250)
    direct = latent.model_copy(update={"options": {"variant": "direct"}})
    tried = attempts("F" * 8, spec=latent) + attempts("P" * 8, spec=direct)
    tried += [a for spec in (latent, direct) for a in attempts("F" * 8, spec=spec, model="n")]
    assert "Too few episodes to tell m and n apart" in Page(save_run(tmp_path, tried)).text


def test_a_run_with_nothing_scored_has_no_empty_section(tmp_path):
    page = Page(save_run(tmp_path, attempts("EO") + attempts("EE", model="n")))
    assert "Nothing was scored" in page.text and page.sections == ["episodes", "settings"]


def test_addresses_and_environments_stay_off_the_page(tmp_path):
    models = {"m": {"name": "compat/x", "base_url": "http://private-host/v1", "temperature": 0.25}}
    scaffolds = {"full": {"env": {"A": "private-token"}, "command": "agent --api-key private-token"}}
    source = Page(save_run(tmp_path, attempts("P"), models=models, scaffolds=scaffolds)).source
    assert "0.25" in source and "private-host" not in source and "private-token" not in source


def test_lost_transcripts_do_not_stop_the_report(tmp_path):
    run = save_run(tmp_path, attempts("PF"))
    for folder in filter(lambda path: path.is_dir(), list(tmp_path.iterdir())):
        shutil.rmtree(folder)
    assert "m passes 50.0%" in Page(run).text


def test_a_tight_budget_keeps_the_failures_transcripts_first(tmp_path):
    run = save_run(tmp_path, attempts("PPPF"))
    whole = build_payload(run, 10**6)
    assert [chunk.numbers for chunk in whole.chunks] == [[3], [0, 1, 2]]
    tight = build_payload(run, len(whole.records) + len(whole.chunks[0].data) + 200)
    assert (tight.records, [chunk.numbers for chunk in tight.chunks]) == (whole.records, [[3]])


def test_keys_in_settings_errors_and_transcripts_stay_off_the_page(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", known := "token-from-the-environment")
    shaped = "sk-" + "a1" * 14
    quote = f"Refused “{shaped}” and {known}."
    tried = attempts("E", row={"error": quote, "failure_detail": quote}, reply=quote)
    run = save_run(tmp_path, tried, scaffolds={"full": {"command": f"agent -k {shaped} {known}"}})
    payload = build_payload(run, 10**6)
    packed = (payload.records, payload.chunks[0].data)
    for text in (Page(run).source, *(gzip.decompress(base64.b64decode(one)).decode() for one in packed)):
        assert ("Refused" in text, shaped in text, known in text) == (True, False, False)


def test_a_cell_that_is_missing_at_the_base_does_not_shorten_the_effective_length(tmp_path):
    cells = [(2, 2000, "PPP"), (2, 8000, "PPP"), (20, 8000, "FFF")]
    tried = [
        attempt
        for depth, length, marks in cells
        for attempt in attempts(marks, spec=Spec(task="composition", depth=depth, length=length))
    ]
    run = save_run(tmp_path, tried)
    assert "8k or more (base 100%)" in Page(run).text
    assert "the lengths pool different settings" in printed(print_summary, run)
