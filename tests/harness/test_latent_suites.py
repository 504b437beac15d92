"""The latent suites and `rulekeep hard`, from the command line to the tables."""

import re

import pytest

from rulekeep.cli import main
from rulekeep.config.grid import specs
from rulekeep.config.overrides import override
from rulekeep.config.suite import read_suite
from rulekeep.report.latent import latent_series, pair_scores
from rulekeep.store.reader import open_run
from rulekeep.tasks.generate import resolve
from rulekeep.tasks.latent.dials import read_options
from rulekeep.tasks.latent.needles import builtin_needles
from rulekeep.tasks.latent.sweeps import trial_at
from rulekeep.tasks.library import builtin_library


@pytest.mark.parametrize("name", ["latent-paper", "latent-paper-variants"])
def test_the_paper_suites_put_each_pair_at_each_depth_once(name):
    needles = builtin_needles()
    for grid in read_suite(name).grid:
        for spec in map(resolve, specs(grid, builtin_library(), None)):
            options = read_options(spec.options)
            turns = range(0, grid["samples"], len(needles))
            depths = [trial_at(spec, options, needles[:1], 1, turn).depth for turn in range(len(turns) + 1)]
            assert options.rivals == 0 and grid["samples"] % len(needles) == 0
            assert len(set(depths)) == len(turns) and depths[-1] == depths[0]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"model": "openai/a"}, (0, 192)),
        ({"model": "openai/a", "thinking": "high"}, (None, 1536)),
        ({"model": "openai/a", "temperature": 0.5, "max_output": 50}, (0.5, 50)),
        ({"model": "anthropic/a"}, (None, 192)),
    ],
)
def test_the_paper_suite_decodes_as_the_paper_does(flags, expected):
    [model] = override(read_suite("latent-paper"), flags).models
    assert (model.temperature, model.max_output) == expected


def test_the_quick_suite_gives_tables_and_a_hard_subset_that_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flags = ["--length", "250,500", "--samples", "12", "--seed", "1"]
    assert main(["run", "latent-quick", "--model", "builtin/overlap", *flags, "--out", "all"]) == 0
    run = open_run("all")
    series = latent_series(run.results(), run.manifest.cells)
    bases = {one.settings["variant"]: one.subsets["all"].base for one in series}
    assert bases["direct"] == 1 > bases["latent"]

    assert main(["hard", "all", "--count", "12"]) == 2
    assert main(["hard", "all", "--count", "3"]) == 0
    printed = capsys.readouterr().out
    assert "partly luck" in printed
    assert main(["hard", "all", "--count", "3"]) == 2
    assert main(["run", "hard.toml", "--samples", "6", "--out", "hard"]) == 0
    asked = {result.dials["needle"] for result in open_run("hard").results()}
    missed = {needle for needle, (score, _) in pair_scores(run.results()).items() if score == 0}
    assert len(asked) == 3 and asked < missed
    assert f"as low as the last: {len(missed) - 3}." in printed


def test_the_hard_subset_keeps_the_runs_decoding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["run", "latent-paper", "--length=250", "--samples=4", "--workers=1", "--out=all"]) == 0
    assert main(["hard", "all", "--count=1"]) == 0
    assert read_suite("hard.toml").decoding == read_suite("latent-paper").decoding is not None


def test_an_effective_length_is_one_that_was_tested(tmp_path, capsys):
    flags = ["--domain=latent", "--variant=direct", "--length=250,32k", "--window=2k", "--fit", "--samples=2"]
    assert main(["run", *flags, "--seed=1", "--workers=1", "--out", str(tmp_path)]) == 0
    assert re.search(r" 1\.\d+k or more", capsys.readouterr().out)
