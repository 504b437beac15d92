import csv
import json

import pytest

import rulekeep
from rulekeep.cli import main
from support.saved import JUDGE, TEXT, Attempt, attempts, save_run


def report(run, *flags):
    return main(["report", str(run.path), *map(str, flags)])


def test_records_are_flat_and_only_the_rows_that_count(tmp_path):
    records = rulekeep.load_results(save_run(tmp_path, attempts("E") + attempts("PFO")).path)
    assert [(r["status"], r["score"], r["family"]) for r in records] == [
        ("passed", 1, "route"),
        ("failed", 0, "rename"),
        ("overflow", None, "route"),
    ]
    assert records[1]["misplaced"] == 1
    assert not any(isinstance(value, dict | list) for record in records for value in record.values())


@pytest.mark.extra("pandas")
def test_a_mean_in_pandas_leaves_out_what_was_not_scored(tmp_path):
    import pandas

    run = save_run(tmp_path, attempts("PLFFE", spec=TEXT), judge=JUDGE)
    assert report(run, "--csv", tmp_path / "r.csv") == 0
    for frame in (pandas.DataFrame(rulekeep.load_results(tmp_path)), pandas.read_csv(tmp_path / "r.csv")):
        assert (frame.score.mean(), frame.strict_score.mean()) == (0.5, 0.25)


def test_formulas_stay_text_in_csv_and_json_keeps_them_as_they_are(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1+1", " =1+1", 'a,"b"\nc', "caf\udce9\r=1"]
    run = save_run(tmp_path, [Attempt("error", n, row={"error": text}) for n, text in enumerate(texts)])
    assert report(run, "--csv", tmp_path / "new" / "r.csv", "--json", tmp_path / "r.json") == 0
    with (tmp_path / "new" / "r.csv").open(encoding="utf-8", newline="") as file:
        cells = [row["error"] for row in csv.DictReader(file)]
    assert cells == [*(f"'{text}" for text in texts[:6]), 'a,"b"\nc', r"caf\udce9\r=1"]
    assert [record["error"] for record in json.loads((tmp_path / "r.json").read_bytes())] == texts


@pytest.mark.parametrize("name", ["results.jsonl", "run.json", "."])
def test_a_runs_own_files_are_not_overwritten(tmp_path, name, capsys):
    run = save_run(tmp_path, attempts("P"))
    assert report(run, "--json", tmp_path / name) == 2
    assert "Give" in capsys.readouterr().err
    assert len(rulekeep.load_results(tmp_path)) == 1
