import pytest

import rulekeep
from rulekeep import InputError
from rulekeep.cli import main
from rulekeep.runs import cells
from rulekeep.runs.builders import Builders
from rulekeep.tasks.errors import SearchFailed, TooShort
from rulekeep.tasks.fs.domain import FileDomain
from rulekeep.tasks.spec import Spec
from support.runs import TINY, rows, run_tiny, solver
from support.server import Server

LONG = {"domain": "numeric", "seed": 1, "workers": 1, "samples": 1}
PRICED = {"name": "compat/x", "base_url": "http://127.0.0.1:1/v1", "price": {"input": 2, "output": 8}}


def test_a_lone_cell_that_is_too_short_is_refused_with_a_minimum_that_works():
    with pytest.raises(TooShort) as refusal:
        rulekeep.plan(**LONG | {"length": 10, "samples": 4})
    minimum = refusal.value.minimum
    assert f"at least {minimum:,}" in str(refusal.value)
    assert len(list(rulekeep.generate(**LONG | {"length": minimum, "samples": 4}))) == 4
    with pytest.raises(TooShort):
        rulekeep.plan(**LONG | {"length": minimum - 1, "samples": 4})


def test_in_a_grid_it_is_skipped_with_its_minimum():
    plan = rulekeep.plan(**LONG, length="10,8k")
    [skipped] = plan.manifest.skipped
    assert (skipped.spec.length, [spec.length for spec in plan.manifest.cells.values()]) == (10, [8000])
    assert 10 < skipped.minimum < 8000


def test_one_late_sample_that_does_not_fit_skips_the_whole_cell(monkeypatch):
    monkeypatch.setattr(
        cells, "minimum_length", lambda spec, seed, index, library: 1100 if index == 70 else 1000
    )
    specs = {"tight": Spec(length=1050), "roomy": Spec(length=1100)}
    with Builders(rulekeep.plan(**TINY).selection.registry, 1) as builders:
        skipped, _ = cells.too_short(specs, dict.fromkeys(specs, 100), 1, builders)
    assert {cell: skip.minimum for cell, skip in skipped.items()} == {"tight": 1100}


def test_zero_distance_runs_once_for_each_index_and_not_for_each_length():
    plan = rulekeep.plan(**LONG, condition="full,zero-distance", length="8k,16k")
    assert [spec.length for spec in plan.manifest.cells.values()] == [8000, 16000, None]


def test_seeds_are_drawn_afresh_and_too_large_to_guess():
    seeds = {rulekeep.plan(**TINY | {"seed": None}).manifest.seed for _ in range(4)}
    assert len(seeds) == 4 and max(seeds) > 2**53


def test_a_dry_run_prices_turns_output_and_judge_and_writes_nothing(tmp_path):
    def cost(**settings):
        plan = rulekeep.plan(out=tmp_path / "run", model=[PRICED], **LONG | {"length": "100k"} | settings)
        return plan.estimates()["compat/x"]

    plain = cost(token_ratio=1)
    assert (plain.episodes, plain.prompt_tokens) == (1, 100_000)
    assert plain.cost == pytest.approx(0.2 + (plain.tokens - 100_000) * 8e-6) and plain.tokens > 100_000
    assert plain.high_cost > plain.cost
    assert cost(token_ratio=1, judge_model=PRICED, judge_always=True).cost > plain.cost
    assert cost(token_ratio=1, domain="fs").tokens > 4 * 100_000
    assert cost(token_ratio=1, scaffold="window:10k").tokens < 20_000
    assert not (tmp_path / "run").exists()


def test_a_dry_run_needs_no_key_and_an_unknown_price_stays_unknown(monkeypatch):
    monkeypatch.delenv("DASHSCOPE_API_KEY", raising=False)
    estimate = rulekeep.plan(model="qwen/nameless", **TINY).estimates()["qwen/nameless"]
    assert (estimate.cost, estimate.high_cost, estimate.episodes) == (None, None, 10)


def test_a_missing_key_is_refused_before_a_folder_is_made(tmp_path, monkeypatch):
    monkeypatch.delenv("DASHSCOPE_API_KEY", raising=False)
    with pytest.raises(InputError, match="DASHSCOPE_API_KEY"):
        run_tiny(tmp_path / "run", "qwen/nameless")
    assert not (tmp_path / "run").exists()


def test_a_dry_run_says_what_a_budget_buys_and_what_exceeds_a_window():
    plan = rulekeep.plan(
        model=[PRICED], **LONG, length="100k,300k", window="200k", max_cost=10, token_ratio=1
    )
    assert plan.samples_within_budget() == 10 // plan.estimates()["compat/x"].cost == 12
    assert plan.beyond_windows() == {"compat/x": ["numeric retention, 300,000 tokens"]}


def test_fit_gives_each_model_the_cells_that_its_window_holds_and_keeps_them_paired(tmp_path):
    with Server(solver("numeric"), window=12_000) as server:
        models = [server.settings(label=label) for label in "sl"]
        settings = LONG | {"model": models, "window": "s=6k,l=12k", "max_output": 500, "report": False}
        unfitted = rulekeep.run(out=tmp_path / "plain", **settings | {"length": "16k"})
        fitted = rulekeep.run(out=tmp_path / "fit", fit=True, **settings | {"length": "6k,8k,16k,32k"})
        again = rulekeep.run(out=tmp_path / "fit", report=False)
    assert {result.status for result in unfitted.results()} == {"overflow"}
    assert (
        again.complete and len(rows(fitted.path)) == 4 and {r.status for r in again.results()} == {"passed"}
    )
    ran = {(result.model, result.length): result for result in fitted.results()}
    assert ran.keys() == {("s", 6000), ("l", 6000), ("l", 8000), ("l", 16_000)}
    assert ran["s", 6000].episode == ran["l", 6000].episode and 4800 < ran["l", 6000].tokens <= 5000
    assert 7800 < ran["l", 8000].tokens <= 8000 < ran["l", 16_000].tokens < 12_000
    skipped = {(skip.model, skip.spec.length) for skip in again.manifest.skipped}
    assert skipped == {("s", 8000), ("s", 16_000), ("s", 32_000), ("l", 32_000)}
    assert "beyond the window of s" in again.manifest.skipped[0].reason


def test_a_dry_run_says_which_long_chains_it_left_in_doubt(capsys):
    flags = ["--domain=numeric", "--depth=20", "--length=5k,100k", "--samples=3", "--seed=1", "--dry-run"]
    assert main(["run", *flags]) == 0
    assert "Cells in doubt: 1, such as numeric composition, depth 20, 5,000 tokens" in capsys.readouterr().out


def test_models_at_one_address_each_get_their_window():
    given = {"model": "compat/a,compat/b", "window": "compat/a=128k,compat/b=1M"}
    plan = rulekeep.plan(**TINY, **given, base_url="http://127.0.0.1:9/v1")
    assert [model.window for model in plan.selection.suite.models] == [128_000, 1_000_000]


def test_a_window_for_a_model_that_is_not_in_the_run_is_refused():
    with pytest.raises(InputError, match="model in --window"):
        rulekeep.plan(**TINY, window="nobody=8k")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": [PRICED], "fit": True}, "Give --window"),
        ({"domain": "fs", "tools": "shell"}, "needs --sandbox docker"),
        ({"domain": "fs", "agent_command": "true"}, "Add --sandbox docker"),
        ({"scaffold": "summary", "model": "builtin/noop"}, "Nothing can run.*needs a language model"),
        ({"judge_always": True}, "needs a judge"),
        ({"batch": True, "executor": "ray"}, "needs no cluster"),
    ],
)
def test_what_cannot_work_is_refused_in_the_plan(settings, message):
    with pytest.raises(InputError, match=message):
        rulekeep.plan(**TINY | settings)


def test_latent_cells_get_a_default_model_that_can_read_them():
    plan = rulekeep.plan(domain="latent", length="1k", samples=1, workers=1)
    assert plan.manifest.arms == [("builtin/overlap", "full")]


def test_an_arm_that_cannot_run_is_skipped_with_its_reason():
    plan = rulekeep.plan(**TINY, scaffold="full,summary", model="builtin/noop")
    assert plan.manifest.arms == [("builtin/noop", "full")]
    assert "Skipping builtin/noop with summary" in plan.selection.notes[0]


def test_a_cell_that_cannot_keep_a_guarantee_is_skipped_by_name(monkeypatch):
    world = FileDomain.world

    def without_nest(domain, spec, families, rng):
        if spec.families == ("nest",):
            raise SearchFailed("every revision counts", "no patch follows")
        return world(domain, spec, families, rng)

    monkeypatch.setattr(FileDomain, "world", without_nest)
    grid = {"family": ["route", "nest"], "condition": "zero-distance", "samples": 1, "seed": 77, "workers": 1}
    [skipped] = rulekeep.plan(**grid).selection.skipped
    assert skipped.spec.families == ("nest",) and "no patch follows" in skipped.reason
    assert [episode.dials["family"] for episode in rulekeep.generate(**grid)] == ["route"]
