"""The suites of Beyond Retrieval Bench."""

from collections import Counter

import pytest

import rulekeep
from rulekeep.runs.selection import select

DOMAINS = {"numeric", "string", "set", "fs"}
LENGTHS = {32_000, 64_000, 128_000, 200_000, 400_000, 700_000, 1_000_000}


def test_the_paper_suite_is_the_papers_grid_and_nothing_else():
    cells = list(select("paper", {}).cells.values())
    tasks = {("retention", 1, 0)}
    tasks |= {("composition", depth, 0) for depth in (5, 10, 20, 40, 60)}
    tasks |= {("revision", 1, edits) for edits in (1, 3, 5, 10, 15)}
    layouts = {("zero-distance", None), *((c, n) for c in ("full", "zero-example") for n in LENGTHS)}
    assert Counter((c.domain, (c.task, c.depth, c.edits), (c.condition, c.length)) for c in cells) == Counter(
        (domain, task, layout) for domain in DOMAINS for task in tasks for layout in layouts
    )
    assert {cell.form for cell in cells} == {"text"}
    assert {kind for cell in cells for kind in cell.distractors} == {"prose"}
    assert {cell.revision for cell in cells if cell.edits} == {"silent"}


def test_the_paper_suite_also_serves_base_models():
    assert {cell.form for cell in select("paper", {"mode": "logprob"}).cells.values()} == {"completion"}


@pytest.mark.parametrize(
    ("suite", "domains"), [("symbolic-quick", DOMAINS - {"fs"}), ("base-models", DOMAINS)]
)
def test_the_solver_passes_a_small_suite_wherever_examples_are_shown(suite, domains, tmp_path):
    rulekeep.run(suite, out=tmp_path / "run", report=False, samples=1, seed=1, workers=1)
    run = rulekeep.open_run(tmp_path / "run")
    cells, results = run.manifest.cells, run.results()
    assert len({(cell.domain, cell.task, cell.condition) for cell in cells.values()}) == 9 * len(domains)
    assert len(results) == len(cells) and not run.manifest.skipped
    assert {result.status for result in results if cells[result.cell].condition != "zero-example"} == {
        "passed"
    }
