import csv
import json
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest

import rulekeep
from rulekeep import Spec, write_report
from rulekeep.cli import main
from rulekeep.report.leaderboard import leaderboard
from rulekeep.report.leaderboard_view import write_leaderboard
from rulekeep.sandbox.tree import Tree
from support.browser import chromium
from support.saved import RULE, Attempt, attempts, every_section, make_episode, save_run, three_runs

pytestmark = pytest.mark.browser

SCRIPT = "</script><script>window.hacked=1</script><img src=x onerror='window.hacked=1'>"
FILE_NAME = "<script>window.hacked=1<\\script><img src=x onerror='window.hacked=1'>"
LINK = '<a href="#x">link</a>'
DRAWN = "[...document.querySelectorAll('figure')].every((figure) => figure.querySelector('.main-svg'))"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def expect(locator):
    """Playwright's own, which waits, and is imported only where it is installed."""
    from playwright import sync_api

    sync_api.expect.set_options(timeout=120_000)
    return sync_api.expect(locator)


@contextmanager
def watched(browser, file, ready="#list tbody tr"):
    """The page with every chart drawn. It may ask for nothing, log no error and run no injected code."""
    address, faults = file.as_uri(), []
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(120_000)
    local = (address, "blob:", "data:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(address)
    page.wait_for_selector(ready)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.wait_for_function(f"() => {DRAWN}")
    yield page
    assert not faults and page.evaluate("window.hacked") is None
    page.close()


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    with watched(browser, write_report(save_run(tmp_path_factory.mktemp("run"), every_section()))) as opened:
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
    page.wait_for_selector("dialog[open] .trees")
    text = page.inner_text("dialog[open]")
    assert RULE in text and "shown at tokens 10" in text and "move_file" in text
    wrong, wanted = page.locator(".actual-only").last, page.locator(".goal-only").last
    assert "belongs at review/" in wrong.inner_text() and "a_draft.md" in wanted.inner_text()
    colours = {line.evaluate("(line) => getComputedStyle(line).backgroundColor") for line in (wrong, wanted)}
    assert len(colours) == 2
    page.get_by_role("button", name="Close").click()
    page.get_by_label("Search").fill("no such episode")
    assert page.inner_text("#shown") == "No results"
    page.evaluate("document.getElementById('filters').reset()")
    page.get_by_label("Search").fill("Stale WINDOW")
    assert set(page.locator("#list td:last-child").all_inner_texts()) == {"stale rule"}
    page.get_by_label("Search").fill("")


def test_a_chart_saves_as_svg_and_png(page):
    figure = page.locator("figure").first
    svg = ElementTree.parse(saved(page, figure.get_by_role("button", name="SVG"))).getroot()
    assert {"Length: fs, retention", "full", "window"} <= set(svg.itertext())
    assert all(words in " ".join(svg.itertext()) for words in ("seed", "95%", "rulekeep"))
    png = saved(page, figure.get_by_role("button", name="PNG")).read_bytes()
    assert png.startswith(b"\x89PNG") and len(png) > 10_000


def test_the_legend_hides_an_arm(page):
    lines = page.locator("figure").first.locator(".scatterlayer .trace")
    for left in (1, 2):
        page.locator("#length .legend button").last.click()
        assert lines.count() == left
        maps = page.locator("#latent figure:visible figcaption span").all_inner_texts()
        bars = page.locator("#failures .ytick").all_text_contents()
        assert ("window" in " ".join(maps), "window" in bars) == (left == 2,) * 2


def test_a_heat_map_has_true_depths_and_counts(browser, tmp_path):
    spec, depths = Spec(domain="latent", length=1000), {0: "passed", 0.08: "failed", 1: "passed"}
    dials = make_episode(spec).dials
    tried = [
        Attempt(depths[d], n, spec, row={"dials": dials | {"needle_depth": d}}) for n, d in enumerate(depths)
    ]
    with watched(browser, write_report(save_run(tmp_path, tried))) as page:
        labels = [one for one in page.locator(".heatmap-label text").all() if one.text_content()]
        places = sorted((one.bounding_box()["y"], one.text_content()) for one in labels)
        assert [text for _, text in places] == ["1/1", "0/1", "1/1"]
        assert (places[1][0] - places[0][0]) / (places[2][0] - places[0][0]) == pytest.approx(0.08, abs=0.02)


@pytest.fixture(params=[1280, 390])
def width(request):
    return request.param


def resized(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function(f"() => document.documentElement.scrollWidth <= {width}")


def in_sight(locator, width):
    box = locator.bounding_box()
    return box["x"] >= 0 and box["x"] + box["width"] <= width and 0 <= box["y"] < 800


def press(page, target, key="Enter"):
    target.focus()
    page.keyboard.press(key)


def test_a_link_names_its_attempt_through_a_resume_and_works_by_keyboard(browser, tmp_path, width):
    tried = attempts("PFP", model="a&b=c #1")
    with watched(browser, write_report(save_run(tmp_path / "before", tried))) as page:
        resized(page, width)
        names, name = page.locator("#list a").all_inner_texts(), page.locator("dialog[open] #case-name")
        press(page, page.locator("#list a").first)
        expect(name).to_have_text(names[0])
        page.locator("#case-later").focus()
        for following in (names[1], names[2], names[2]):
            page.keyboard.press("Enter")
            expect(name).to_have_text(following)
            expect(page.locator("#case-later")).to_be_focused()
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        press(page, page.locator("#case-link"))
        expect(page.locator("#case-link")).to_have_text("Copied")
        link = page.evaluate("navigator.clipboard.readText()").partition("#")[2]
        assert in_sight(page.locator("#case-close"), width)
        page.go_back()
        expect(page.locator("#list a").last).to_be_focused()
        assert not name.count()
    resumed = [*attempts("FF", model="other"), *reversed(tried)]
    with watched(browser, write_report(save_run(tmp_path / "after", resumed))) as page:
        page.goto(f"{page.url}#{link}")
        expect(page.locator("dialog[open] #case-name")).to_have_text(names[2])
        assert "a&b=c #1 + full" in page.inner_text("dialog")
        page.goto(page.url.replace("episode=", "episode=x"))
        expect(page.locator("dialog[open]")).to_contain_text("holds no such attempt")


def test_the_rule_in_force_comes_first_on_a_phone(browser, tmp_path):
    grid = {"domain": "numeric", "edits": 8, "condition": "zero-distance", "samples": 1, "workers": 1}
    with watched(browser, write_report(rulekeep.run(out=tmp_path, seed=1, report=False, **grid))) as page:
        resized(page, 390)
        page.click("#list a")
        first = page.locator("dialog[open] dt").first
        expect(first).to_contain_text("version 9")
        assert first.inner_text().startswith("in force") and in_sight(first, 390)
        assert page.locator("dt.replaced").count() == 8


def test_a_leaderboard_keeps_names_beside_numbers(browser, tmp_path, width):
    file = write_leaderboard(leaderboard(three_runs(tmp_path)), tmp_path / "board.html")
    with watched(browser, file, ".plot[style]") as page:
        resized(page, width)
        assert page.locator("#ranks td").all_inner_texts()[:2] == ["=1", "big"]
        for section in ("ranks", "compare"):
            press(page, page.locator(f"nav a[href='#{section}']"))
            assert all(
                in_sight(cell, width) for cell in page.locator(f"#{section} tbody tr:first-child td").all()
            )
        marks = page.locator("#cost figure").last.locator(".point")
        assert marks.count() == 3
        press(page, page.locator("#cost .legend button").first, "Space")
        expect(marks).to_have_count(2)


def test_a_limit_curve_shows_its_results_fit_and_interval(browser, tmp_path):
    flags = ["--domain=numeric", "--range=2k:32k", "--position=0", "--scaffold=window:5k", "--precision=3"]
    assert (
        main(["find-limit", *flags, "--distractors=prose", "--seed=1", "--workers=1", f"--out={tmp_path}"])
        == 0
    )
    with watched(browser, tmp_path / "report.html") as page:
        figure = page.locator("#limit figure")
        for width in (1280, 390):
            resized(page, width)
            press(page, page.locator("nav a[href='#limit']"))
            assert in_sight(figure, width) and figure.locator(".shapelayer path").count() == 1
            assert figure.locator(".js-line").count() == 2 and figure.locator(".point").count() > 2
        with page.expect_download() as download:
            press(page, figure.get_by_role("button", name="SVG"))
        assert "fitted curve" in download.value.path().read_text()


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
    with watched(browser, write_report(save_run(tmp_path, tried, name=SCRIPT))) as page:
        assert SCRIPT in page.title() and SCRIPT in page.inner_text("h1")
        assert LINK in page.locator("#failures .legendtext").all_text_contents()
        with saved(page, page.locator("#save-csv")).open(encoding="utf-8", newline="") as file:
            assert next(csv.DictReader(file))["served"] == "'=1+1"
        page.click("#list tbody tr")
        assert SCRIPT in page.inner_text("dialog[open] .says") and FILE_NAME in page.inner_text(
            "dialog .trees"
        )
        assert page.locator("main script, dialog script, main img, dialog img, figure a").count() == 0


@pytest.mark.slow
def test_a_live_run_draws_its_curves_and_its_requests_lead_to_each_other(browser, tmp_path):
    grid = {"domain": "numeric", "edits": 1, "requests": 4, "feedback": "correction", "samples": 2}
    run = rulekeep.run(model="builtin/first-rule", length="8k", seed=1, workers=1, out=tmp_path, **grid)
    row = run.results()[0]
    wrong = next(one for one in row.by_request() if one.failure == "stale_rule")
    with watched(browser, tmp_path / "report.html") as page:
        for words in ("forgetting", "after a revision", "stale answers", "too few episodes"):
            expect(page.locator("#live")).to_contain_text(words)
        page.locator("#list a", has_text=row.episode).first.click()
        expect(page.locator(".requests a")).to_have_text(["1", "2", "3", "4"])
        page.locator(".requests a").nth(wrong.number).click()
        expect(page.locator("#case")).to_contain_text(f"request {wrong.request} of 4")
        expect(page.locator("#case")).to_contain_text(run.rollout(wrong).answer)
