"""A small share of benchmarks/diagnosis.py: scripted wrong agents on real episodes."""

import runpy
from pathlib import Path

SWEEP = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "diagnosis.py"))


def test_each_scripted_mistake_is_named():
    counts = SWEEP["tally"](
        [cell for cell in SWEEP["CELLS"] if (cell.domain, cell.form) != ("fs", "text")], 1
    )
    assert [found for found in counts if found[1].startswith("WRONG")] == []
    assert {mistake for mistake, how in counts if how == "right"} == {
        "no_action",
        "stale_rule",
        "skipped_stage",
        "other_procedure",
        "copied_example",
        "collateral_damage",
        "partial",
        "other",
    }
