"""The programs, plug-ins and suites that commit 927cb80 documented run unchanged."""

import re
import runpy
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest

import rulekeep
from support.server import Server

PROGRAMS = Path(__file__).parents[1] / "fixtures" / "927cb80" / "programs"
SMALL = "--samples 1 --seed 1 --workers 1"


@pytest.fixture(autouse=True)
def programs(scratch):
    shutil.copytree(PROGRAMS, ".", dirs_exist_ok=True)


def statuses(run="out"):
    return [result.status for result in rulekeep.open_run(run).results()]


def test_the_python_api(capsys):
    run = runpy.run_path("api.py")["run"]
    estimates, complete, *lines = capsys.readouterr().out.splitlines()
    assert "anthropic/claude-opus-5-5" in estimates and complete.startswith("True") and not run.problems
    results, episodes = [line.split() for line in lines[:4]], [line.split() for line in lines[4:]]
    assert sorted(results) == sorted([episode, "passed", "1.0"] for episode, _, _ in episodes)
    assert all(31_000 < int(tokens) < 33_000 and determined == "True" for _, tokens, determined in episodes)
    assert Path("runs/api/report.html").exists()


def test_the_audit_of_a_plug_in(monkeypatch):
    small = {"task": "retention", "length": "8k", "samples": 1, "workers": 1}
    audit = partial(rulekeep.audit, plugins=["triage.py"], family="triage", **small)
    monkeypatch.setattr(rulekeep, "audit", audit)
    result = runpy.run_path("audit_suite.py")["result"]
    assert result.ok and not result.breaches and result.episodes


@pytest.mark.extra("pandas")
def test_the_data_frame(stored):
    Path("runs").mkdir()
    stored("latent").rename("runs/demo")
    results = runpy.run_path("data_frame.py")["results"]
    assert list(results.score) == [status == "passed" for status in statuses("runs/demo")]


def test_the_file_tools(capsys):
    runpy.run_path("file_tools.py")
    assert capsys.readouterr().out == "{'inbox/plan_draft.txt': 'inbox/plan.txt'}\n"


def test_the_test_host():
    assert callable(runpy.run_path("host.py")["model"].reply)


@pytest.mark.parametrize(
    ("flags", "family"),
    [
        ("office.toml", "quarantine"),
        ("--plugin triage.py --family triage --length 8k", "triage"),
        ("--plugin triage.py --family triage --condition zero-distance --depth 3 --edits 2", "triage"),
        ("--plugin extras.py --domain numeric --family squares --length 2k", "squares"),
        ("--plugin extras.py --domain quadratic --length 2k", "only-squares"),
    ],
)
def test_a_family_or_domain_is_solved(flags, family, cli):
    cli(f"run {flags} {SMALL} --out out")
    assert {(r["status"], r["families"]) for r in rulekeep.load_results("out")} == {("passed", family)}


def test_a_plug_ins_model_and_scaffold(cli):
    arm = "--model plugin/guesser --scaffold amnesiac"
    cli(f"run --plugin extras.py --domain quadratic --length 2k {arm} {SMALL} --out out")
    run = rulekeep.open_run("out")
    assert [run.rollout(result).answer for result in run.results()] == ["【Answer】 42"]


@pytest.mark.parametrize(
    ("plugin", "scaffold"),
    [("ends.py", "ends:keep=50"), ("scaffold_plugin.py", "relevant"), ("probe.py", "own-loop")],
)
def test_a_scaffold_lets_the_solver_pass(plugin, scaffold, cli):
    cli(f"run --plugin {plugin} --scaffold {scaffold} --length 8k {SMALL} --out out")
    assert [(r.scaffold, r.status) for r in rulekeep.open_run("out").results()] == [(scaffold, "passed")]


def test_a_scaffold_holds_a_side_conversation_and_offers_a_tool(cli):
    command = f"run --plugin probe.py --scaffold helped --domain numeric --condition zero-distance {SMALL}"
    with Server(lambda request: "Mind the gap.") as host:
        cli(f"{command} --model compat/local --base-url {host.url} --out out")
    aside, main = (request.body for request in host.requests)
    assert "Write a note." in str(aside) and "Note: Mind the gap. Tokens: 2." in str(main)
    assert [tool["function"]["name"] for tool in main["tools"]] == ["recall"]
    assert "language model" in cli(f"{command} --dry-run", status=2)


def test_a_domain_without_rules(cli):
    def read(request):
        return "【Answer】 " + re.search(r"Orrin is (\w+)", str(request.messages))[1]

    grid = f"--plugin capitals.py --domain capitals --length 500 --queries 2 {SMALL}"
    with Server(read) as host:
        cli(f"run {grid} --model compat/reader,builtin/noop --base-url {host.url} --out out")
    assert sorted((r["model"], r["status"], r["country"]) for r in rulekeep.load_results("out")) == [
        *[("builtin/noop", "failed", "Orrin")] * 2,
        *[("compat/reader", "passed", "Orrin")] * 2,
    ]
    cli("replay out")
    cli(f"generate {grid} --out episodes.jsonl")
    for episode in rulekeep.read_episodes("episodes.jsonl"):
        assert episode.key.certificate.determined and episode.key.answer in episode.problem.text


def test_a_plug_in_comes_as_an_object_from_a_suite_or_by_its_entry_point(tmp_path, monkeypatch):
    def families(*suite, **more):
        grid = {"family": "triage", "condition": "zero-distance", "samples": 1, "seed": 1, "workers": 1}
        return [episode.dials["family"] for episode in rulekeep.generate(*suite, **grid, **more)]

    Path("listed.toml").write_text('plugins = ["triage.py"]')
    assert families("listed.toml") == ["triage"]
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "triage", raising=False)
    assert families(plugins=[__import__("triage").PLUGIN]) == ["triage"]
    (record := Path("rulekeep_triage-1.0.dist-info")).mkdir()
    (record / "METADATA").write_text("Name: rulekeep-triage\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[rulekeep.plugins]\ntriage = triage:PLUGIN\n")
    assert families() == ["triage"]
    del sys.modules["triage"]


def test_the_family_contract(tmp_path, monkeypatch, capsys):
    with Path("test_triage.py").open("a") as file:
        file.write('    samples, seed, cells = 1, 1, [{"task": "retention"}]\n')
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.syspath_prepend(tmp_path)
    status = pytest.main(["-q", "--import-mode=importlib", "-k", "not another_process", "test_triage.py"])
    sys.modules.pop("triage", None)
    assert status == 0
    assert re.search(r"\d\d passed", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("suite", "arms"),
    [
        ("mine.toml", 4),
        ("models.toml", 2),
        ("notebook.toml --model anthropic/claude-opus-5-5", 1),
        ("container.toml", 1),
        ("my-agent.toml", 1),
        ("minimal-agent.toml", 1),
        ("mini-swe-agent.toml", 2),
    ],
)
def test_a_suite_is_planned(suite, arms, cli):
    assert f", {arms} arm" in cli(f"run {suite} --task retention --length 8k {SMALL} --dry-run")


def test_the_needle_file():
    grid = {"domain": "latent", "length": 500, "samples": 1, "seed": 1, "workers": 1}
    [episode] = rulekeep.generate(needles="needles.json", **grid)
    assert "practises the" in episode.key.needle and episode.key.needle in episode.problem.text


def test_a_plug_in_keeps_a_name_that_rulekeep_took_later():
    from rulekeep.agents.loop import work

    class Shelve(rulekeep.FileFamily):
        name, summary = "manifest", "move them to shelf/"
        case, log, logs, counts, arrive = "upper", None, "logs/", {"shelf": 1}, 3

        def apply(self, variant, file, group):
            return file.moved("shelf")

        def describe(self, variant):
            return "move them to shelf/"

    class Own:
        def run(self, session):
            session.rollout.delivery = "the plug-in's"
            work(session)

    plugin = rulekeep.Plugin(families=[Shelve()], scaffolds={"mem0": Own})
    settings = {"family": "manifest", "scaffold": "mem0", "condition": "zero-distance", "plugins": [plugin]}
    run = rulekeep.run(**settings, samples=1, seed=1, workers=1, out="out", report=False)
    [result], [episode] = run.results(), rulekeep.read_episodes("out")
    assert (result.status, result.delivery) == ("passed", "the plug-in's")
    assert episode.key.evidence[0].rule.endswith("move them to shelf/.")
