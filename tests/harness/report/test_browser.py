import csv
import json
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest

from rulekeep import write_report
from rulekeep.sandbox.tree import Tree
from support.browser import chromium
from support.saved import RULE, Attempt, every_section, save_run

pytestmark = pytest.mark.browser

SCRIPT = "</script><script>window.hacked=1</script><img src=x onerror='window.hacked=1'>"
FILE_NAME = "<script>window.hacked=1<\\script><img src=x onerror='window.hacked=1'>"
LINK = '<a href="#x">link</a>'
DRAWN = "[...document.querySelectorAll('figure')].every((figure) => figure.querySelector('.main-svg'))"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@contextmanager
def watched(browser, run):
    """The page with every chart drawn. It may ask for nothing, log no error and run no injected code."""
    address, faults = write_report(run).as_uri(), []
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(120_000)
    local = (address, "blob:", "data:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(address)
    page.wait_for_selector("#list tbody tr")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.wait_for_function(f"() => {DRAWN}")
    yield page
    assert not faults and page.evaluate("window.hacked") is None
    page.close()


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    with watched(browser, save_run(tmp_path_factory.mktemp("run"), every_section())) as opened:
        yield opened


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def test_every_chart_has_marks(page):
    marks = page.locator("figure").evaluate_all(
        "(all) => all.map((figure) => figure.querySelectorAll('.point, .js-line, .hm image').length)"
    )
    assert len(marks) > 15 and min(marks) > 0


def test_lines_bars_and_heat_maps_are_all_drawn(page):
    # Plotly would draw a kind that it does not know as lines, and log nothing.
    kinds = page.locator(".js-plotly-plot").evaluate_all(
        "(all) => all.flatMap((plot) => plot._fullData.map((trace) => trace.type))"
    )
    assert set(kinds) == {"scatter", "bar", "heatmap"}


def test_filtering_and_clicking_lead_to_a_coloured_diff(page):
    for name, value in {
        "status": "failed",
        "domain": "fs",
        "scaffold": "window",
        "task": "retention",
    }.items():
        page.get_by_label(name, exact=True).select_option(value)
    page.get_by_label("length", exact=True).select_option("32k")
    assert page.inner_text("#shown").endswith("of 8")
    assert set(page.locator("#list .status").all_inner_texts()) == {"failed"}
    assert {r["length"] for r in json.loads(saved(page, page.locator("#save-json")).read_bytes())} == {32_000}
    page.click("#list tbody tr")
    text = page.inner_text("dialog[open]")
    assert RULE in text and "shown at tokens 10" in text and "move_file" in text
    wrong, wanted = page.locator(".actual-only").last, page.locator(".goal-only").last
    assert "belongs at review/" in wrong.inner_text() and "a_draft.md" in wanted.inner_text()
    colours = {line.evaluate("(line) => getComputedStyle(line).backgroundColor") for line in (wrong, wanted)}
    assert len(colours) == 2
    page.get_by_role("button", name="Close").click()
    page.get_by_label("Search").fill("no such episode")
    assert page.inner_text("#shown") == "No results"


def test_a_chart_saves_as_svg_and_png(page):
    figure = page.locator("figure").first
    svg = ElementTree.parse(saved(page, figure.get_by_role("button", name="SVG"))).getroot()
    assert {"Length: fs, retention", "full", "window"} <= set(svg.itertext())
    png = saved(page, figure.get_by_role("button", name="PNG")).read_bytes()
    assert png.startswith(b"\x89PNG") and len(png) > 10_000


def test_the_legend_hides_an_arm(page):
    lines = page.locator("figure").first.locator(".scatterlayer .trace")
    for left in (1, 2):
        page.locator("#length .legend button").last.click()
        assert lines.count() == left


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 380")
    assert page.locator("figure").first.bounding_box()["width"] > 300
    page.set_viewport_size({"width": 1280, "height": 900})


def test_text_from_models_and_users_stays_text(browser, tmp_path):
    row = {"failure": LINK, "dials": {"family": SCRIPT}, "served": "=1+1"}
    tried = [
        Attempt("failed", 0, model=SCRIPT, reply=SCRIPT, tree=Tree({f"in/{FILE_NAME}": b"a"}), row=row),
        Attempt("error", 1, model=LINK, row={"error": SCRIPT}),
    ]
    with watched(browser, save_run(tmp_path, tried, name=SCRIPT)) as page:
        assert SCRIPT in page.title() and SCRIPT in page.inner_text("h1")
        assert LINK in page.locator("#failures .legendtext").all_text_contents()
        with saved(page, page.locator("#save-csv")).open(encoding="utf-8", newline="") as file:
            assert next(csv.DictReader(file))["served"] == "'=1+1"
        page.click("#list tbody tr")
        assert SCRIPT in page.inner_text("dialog .says") and FILE_NAME in page.inner_text("dialog .trees")
        assert page.locator("main script, dialog script, main img, dialog img, figure a").count() == 0
