"""The names, keywords and flags that commit 927cb80 documented are all still there."""

import json
import re
from importlib import import_module
from pathlib import Path

import pytest

import rulekeep
from support.server import Server

PROGRAMS = Path(__file__).parents[1] / "fixtures" / "927cb80" / "programs"
FLAGS = json.loads((PROGRAMS / "flags.json").read_bytes())

NAMES = {
    "": "InputError Plugin audit compare generate load_results open_run plan read_episodes replay rescore "
    "run write_report",
    ".agents.history": "jobs",
    ".agents.loop": "work",
    ".agents.model": "Reply",
    ".agents.models.providers": "open_model",
    ".agents.models.settings": "ModelSettings",
    ".agents.session": "Session",
    ".cli": "main",
    ".plugins": "Plugin",
    ".sandbox.tree": "Tree diff",
    ".sandbox.virtual": "VirtualSandbox",
    ".tasks.domain": "Block Lesson Patch Question Reading RuleDomain World Writer",
    ".tasks.fs.family": "FileFamily",
    ".tasks.fs.files": "File Group",
    ".tasks.fs.themes": "Theme",
    ".tasks.library": "FreeDomain",
    ".tasks.messages": "Message",
    ".tasks.symbolic.domain": "SymbolicDomain",
    ".tasks.symbolic.numeric": "NUMERIC",
    ".tasks.symbolic.steps": "OperatorFamily unary",
    ".tasks.symbolic.values": "Condition Values",
    ".testing": "FamilyContract",
}
LISTED = {
    "suites": "base-models fs fs-small latent-paper latent-paper-variants latent-quick paper scaffolds "
    "symbolic-quick",
    "domains": "fs numeric string set latent",
    "scaffolds": "full window summary notes retrieval files openai-agents pydantic-ai command",
}

TINY = {"condition": "zero-distance", "samples": 1, "seed": 1, "workers": 1}
FILE_GRID = {
    **TINY,
    "domain": "fs",
    "task": "revision",
    "condition": "full",
    "length": "12k",
    "depth": 2,
    "edits": 1,
    "family": "route",
    "queries": 1,
    "complexity": 1,
    "theme": "accounts",
    "revision": "announced",
    "distractors": "prose",
    "position": 0.6,
    "cue": "name",
    "tools": "none",
    "mode": "chat",
    "tokenizer": "tekken",
    "plugins": [],
}
LATENT_GRID = {
    **TINY,
    "domain": "latent",
    "condition": "full",
    "length": 500,
    "haystack": "haystack/books",
    "needles": "haystack/needles.json",
    "variant": "latent",
    "options": {"hops": 1},
}
ARMS_AND_PACE = {
    "model": "compat/tested",
    "scaffold": "window:4k",
    "trials": 2,
    "history": "text",
    "tool_calls": "prompted",
    "thinking": "off",
    "temperature": 0.5,
    "max_output": 300,
    "max_turns": 3,
    "max_retries": 0,
    "timeout": 30,
    "window": "64k",
    "fit": True,
    "token_ratio": 1.1,
    "price": {"input": 3, "output": 15},
    "judge_model": {"name": "compat/judge", "price": {"input": 1, "output": 5}},
    "judge_always": True,
    "sandbox": "virtual",
    "max_tokens": "1M",
    "max_cost": 10,
    "concurrency": 1,
    "tokens_in_flight": "1M",
    "batch": False,
    "executor": "local",
}


@pytest.mark.parametrize("module", NAMES)
def test_a_module_has_its_names(module):
    found = import_module(f"rulekeep{module}")
    assert [name for name in NAMES[module].split() if not hasattr(found, name)] == []


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_takes_its_flags(command, cli):
    # The whole line is parsed before --help is answered.
    assert f"rulekeep {command}" in cli(f"{command} {FLAGS[command]} --help")
    assert "--no-such-flag" in cli(f"{command} --no-such-flag --help", status=2)


def test_the_root_takes_its_flags(cli):
    assert re.fullmatch(r"rulekeep \d\S+\n", cli("--version"))
    assert set(FLAGS) <= set(cli("-h").split())


@pytest.mark.parametrize("kind", LISTED)
def test_the_listed_names_remain(kind, cli):
    assert set(LISTED[kind].split()) <= set(cli(f"list {kind}").split())


@pytest.mark.parametrize("grid", [FILE_GRID, LATENT_GRID], ids=["fs", "latent"])
def test_the_keywords_of_a_grid(grid, stored):
    stored("haystack")
    [episode] = rulekeep.generate(None, **grid)
    run = rulekeep.run(None, out="out", report=False, **grid)
    assert [(r.episode, r.domain, r.form) for r in run.results()] == [(episode.id, grid["domain"], "text")]
    assert rulekeep.plan(None, out="other", **grid).estimates()
    assert not Path("out/report.html").exists() and not Path("other").exists()


def test_the_keywords_of_arms_and_pace():
    with Server(lambda request: "No idea.") as host, Server(lambda request: "VERDICT: incorrect") as judge:
        settings = TINY | ARMS_AND_PACE | {"base_url": host.url, "judge_base_url": judge.url}
        plan = rulekeep.plan(domain="numeric", **settings)
        assert list(plan.estimates()) == ["compat/tested"] and plan.samples_within_budget() > 1
        assert not plan.beyond_windows()
        run = rulekeep.run(domain="numeric", out="out", report=False, **settings)
    assert run.complete and not run.left and not run.problems
    assert [request.body["temperature"] for request in host.requests] == [0.5, 0.5] and judge.requests
    assert [(r.scaffold, r.trial, r.cost > 0) for r in run.results()] == [
        ("window:4k", n, True) for n in (0, 1)
    ]


def test_the_keywords_of_an_agent_program():
    program = {"sandbox": "docker", "tools": "shell", "image": "my-agent", "agent_command": "my-agent --yes"}
    assert list(rulekeep.plan(**TINY, **program).estimates()) == ["builtin/solver"]


def test_the_keywords_of_the_functions_that_read_a_run(stored):
    run = rulekeep.open_run(path=stored("finished"))
    assert rulekeep.write_report(run=run, path="page.html").samefile("page.html")
    assert len(rulekeep.load_results(run=run)) == 14
    comparison = rulekeep.compare(run, baseline="builtin/solver", by="domain", condition="zero-distance")
    assert len(comparison.differences) == 4
    rescored = rulekeep.rescore(path="finished", judge_model=None, always=False, concurrency=1, plugins=[])
    assert rescored.statuses.total() == 14
    assert rulekeep.run(episodes="finished", out="again", report=False, workers=1).complete
    first = next(iter(rulekeep.read_episodes(path=stored("episodes.jsonl.gz"))))
    replayed = next(iter(rulekeep.replay(path="episodes.jsonl.gz", sandbox="virtual", image=None)))
    assert (replayed.episode, replayed.mismatch) == (first.id, None)


def test_bad_input_raises_input_error():
    with pytest.raises(rulekeep.InputError, match="retention"):
        rulekeep.plan(task="retension")


def test_a_new_episode_has_its_attributes():
    files, text = rulekeep.generate(domain=["fs", "numeric"], **TINY)
    assert files.key.goal_tree and files.key.answer is None and files.problem.tools and files.problem.tree
    assert text.key.goal_tree is None and int(text.key.answer) >= 0 and not text.problem.tools
    for episode in (files, text):
        problem = episode.problem
        assert (problem.prefix, *problem.history, problem.request) == tuple(problem.messages)
        assert problem.tokens > 0 and problem.request.content in problem.text
        assert episode.key.certificate.determined is True and episode.key.evidence[0].rule


def test_a_family_is_handed_files_with_their_attributes():
    from rulekeep.tasks.fs.family import FileFamily

    seen = []

    class Shelve(FileFamily):
        name, summary, looks, version = "shelve", "shelve them", ("size", "status"), 2

        def apply(self, variant, file, group):
            seen.append(file)
            return file.moved("shelf")

        def clear(self, variant, file, group):
            return True

        def describe(self, variant):
            return "move them to shelf/"

    [_] = rulekeep.generate(plugins=[rulekeep.Plugin(families=[Shelve()])], family="shelve", **TINY)
    file = seen[0]
    names = "path folder folders name stem extension fields words date version size status".split()
    assert [name for name in names if not hasattr(file, name)] == []
    assert file.moved("a", "b") == f"a/b/{file.name}" and file.renamed("x").endswith(f"x.{file.extension}")
