"""Several runs at once: the leaderboard, ablations and the papers' figures."""

import csv
import json
from xml.etree import ElementTree

import pytest

from rulekeep import InputError, compare
from rulekeep.cli import main
from rulekeep.report.charts import Table
from rulekeep.report.compare_view import print_comparison
from rulekeep.report.leaderboard import leaderboard
from rulekeep.report.leaderboard_view import print_leaderboard
from rulekeep.report.stats import independent_difference, score_interval
from rulekeep.report.table import print_summary
from rulekeep.report.typeset import latex
from rulekeep.tasks.spec import Spec
from support.saved import attempts, every_section, printed, save_run, three_runs


def said(print_to, subject):
    return " ".join(printed(print_to, subject, width=120).split())


def test_a_leaderboard_agrees_with_each_runs_own_table(tmp_path):
    runs = three_runs(tmp_path)
    board = leaderboard(runs)
    records, text = board.records(), said(print_leaderboard, board)
    assert [(r["model"], r["rank"]) for r in records] == [("big", 1), ("small", 1), ("weak", 3)]
    assert [r["effective_length"] for r in records] == [32_000, 32_000, 8000]
    assert records[0]["cost_per_pass"] == pytest.approx(0.5 * 60 / 40)
    for run, own in zip(runs, ["66.7% (", "100% (", "25.0% ("], strict=True):
        table = said(print_summary, run)
        figures = table[table.index(own) :].partition(")")[0]
        assert figures in text
    assert "=1 small" in text and "Not paired: 3 of 3" in text and "ran different cells" in text


def test_runs_with_the_same_episodes_are_paired(tmp_path):
    runs = [save_run(tmp_path / name, attempts(marks)) for name, marks in (("a", "P" * 9), ("b", "F" * 9))]
    [found] = (board := leaderboard(runs)).differences
    assert found.paired and (found.first, found.wins) == ("a: m", 9)
    assert "Every comparison is paired" in said(print_leaderboard, board)


def test_generators_and_deliveries_are_never_mixed_in_silence(tmp_path):
    runs = [
        save_run(tmp_path / "old", attempts("FFFFFFFFF", model="x"), generator=1),
        save_run(tmp_path / "new", attempts("PPPPPPPPP", model="y")),
        save_run(tmp_path / "mcp", attempts("PPPPPPPPF", model="z", row={"delivery": "mcp"})),
    ]
    board = leaderboard(runs)
    assert [(d.first, d.second) for d in board.differences] == [("y", "z")]
    assert [record["rank"] for record in board.records()] == [1, 1, None]
    text = said(print_leaderboard, board)
    assert "Generator 1" in text and "delivered in different ways (mcp, messages)" in text


def test_the_command_writes_the_board_and_its_rows(tmp_path):
    folders = [str(run.path) for run in three_runs(tmp_path)]
    flags = [
        f"--{flag}={tmp_path / name}"
        for flag, name in (("out", "b.html"), ("csv", "b.csv"), ("json", "b.json"))
    ]
    assert main(["report", *folders, *flags]) == 0 and "Ranks" in (tmp_path / "b.html").read_text()
    with (tmp_path / "b.csv").open() as file:
        assert [r["run"] for r in csv.DictReader(file)] == [
            r["run"] for r in json.loads((tmp_path / "b.json").read_text())
        ]
    assert main(["report", *folders, f"--json={folders[2]}/run.json"]) == 2


def test_newcombes_own_example():
    # Statistics in Medicine 17 (1998), 873-890: 56 of 70 against 48 of 80.
    first, second = (score_interval([1] * k + [0] * (n - k), [1] * n) for k, n in ((56, 70), (48, 80)))
    found, p = independent_difference(first, second)
    assert found == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4) and 0.001 < p < 0.05


def latent(marks, **options):
    return attempts(marks, spec=Spec(domain="latent", length=1000, options=options))


def test_variants_pair_by_question_even_in_separate_runs(tmp_path):
    plain = save_run(tmp_path / "a", latent("P" * 12))
    harder = save_run(tmp_path / "b", latent("F" * 10 + "PP", variant="distractor"))
    [found] = (comparison := compare(plain, harder, across="variant")).differences
    assert found.paired and found.clear and (found.winner, found.episodes, found.ties) == ("latent", 12, 2)
    assert "latent beats distractor" in said(print_comparison, comparison)


def test_an_ablation_refuses_an_arm_whose_settings_differ_between_runs(tmp_path):
    def saved(name, variant, **settings):
        return save_run(tmp_path / name, latent("PF", variant=variant), models={"m": settings})

    plain = saved("a", "latent", temperature=0, timeout=10)
    assert compare(plain, saved("b", "distractor", temperature=0, timeout=99), across="variant").differences
    with pytest.raises(InputError, match="differ in the temperature of m"):
        compare(plain, saved("c", "distractor", temperature=1), across="variant")
    with pytest.raises(InputError, match="Leave out --across"):
        compare(plain, across="model")


@pytest.mark.parametrize(
    "other", [{"families": ["route"]}, {"theme": "studio"}, {"distractors": {"prose": 1}}]
)
def test_an_ablation_refuses_runs_whose_episodes_differ_in_more_than_the_dial(tmp_path, other):
    short = save_run(tmp_path / "a", attempts("PP", spec=Spec(length=8000)))
    long = save_run(tmp_path / "b", attempts("FF", spec=Spec(length=32_000, **other)))
    with pytest.raises(InputError, match=f"differ in the {next(iter(other))} of"):
        compare(short, long, across="length")


def test_depths_have_other_rules_so_they_are_unpaired_and_kept_to_the_lengths_of_both(tmp_path):
    cells = [(2, 8000, "P" * 12), (2, 64_000, "F" * 12), (5, 8000, "PPP" + "F" * 9)]
    tried = [
        a for d, n, marks in cells for a in attempts(marks, spec=Spec(task="composition", depth=d, length=n))
    ]
    run = save_run(tmp_path, tried)
    [found] = (comparison := compare(run, across="depth", baseline="2")).differences
    assert not found.paired and (found.first, found.accuracies, found.unpaired) == ("depth 5", (0.25, 1), 12)
    assert "24 unpaired episodes" in said(print_comparison, comparison)
    assert [d.paired for d in compare(run, across="length").differences] == [True]
    with pytest.raises(InputError, match="only one value of task"):
        compare(run, across="task")


def test_advice_on_samples_names_the_pair_that_it_is_true_of(tmp_path):
    marks = {"a": "PPPPPPPP", "b": "PPPPPPPF", "c": "PPPPFFFF", "d": "PPPPPPFF"}
    comparison = compare(save_run(tmp_path, [a for name in marks for a in attempts(marks[name], model=name)]))
    [pair] = [d for d in comparison.differences if (d.first, d.second) == ("a", "b")]
    assert f"About {pair.growth} times the samples would give ±6 points for the gap to b." in said(
        print_comparison, comparison
    )


NAME = r"=50%_a&b$x$ \input{z}"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return save_run(
        tmp_path_factory.mktemp("run"),
        [a._replace(scaffold=NAME) if a.scaffold == "window" else a for a in every_section()],
    )


def test_the_papers_tables_hold_the_runs_numbers_with_names_escaped(study, tmp_path):
    assert main(["figures", str(study.path), "--out", str(tmp_path), "--format=CSV,LaTeX"]) == 0
    names = {
        "accuracy-by-length",
        "accuracy-by-depth",
        "accuracy-by-edits",
        "drop",
        "nolima",
        "effective-length",
    }
    assert names <= {path.stem for path in tmp_path.glob("*.tex")}
    with (tmp_path / "drop.csv").open() as file:
        drops = {(r["panel"].partition(":")[0], r["arm"], r["x"]): r["value"] for r in csv.DictReader(file)}
    assert drops["fs, retention", f"'{NAME}", "8000"] == "0.5"
    tex = (tmp_path / "accuracy-by-length.tex").read_text()
    assert r"fs, retention & =50\%\_a\&b\$x\$ \textbackslash{}input\{z\} & - & - & 50.0 & 0.0 \\" in tex
    assert r"66.7\% & 250 & 66.7\% & \textit{0\%}" in (tmp_path / "nolima.tex").read_text()


@pytest.mark.extra("matplotlib")
def test_the_papers_figures_are_svg_and_pdf_with_names_as_text(tmp_path):
    tried = [a for n in (8000, 32_000) for a in attempts("PF", spec=Spec(length=n), model=f"_{NAME}")]
    assert main(["figures", str(save_run(tmp_path / "run", tried).path), "--out", str(tmp_path)]) == 0
    assert {f"_{NAME}", "32k"} <= set(ElementTree.parse(tmp_path / "drop.svg").getroot().itertext())
    assert (tmp_path / "accuracy-by-length.pdf").read_bytes().startswith(b"%PDF")


def test_latex_keeps_the_hyphens_of_a_name():
    assert "org-{}-model & - " in latex(Table("", ["arm", "8k"], [["org--model", "-"]], words=1))
