"""One plug-in file adds a capability with a dial of its own, and it reaches everything."""

import json
import re
from pathlib import Path

import pytest

import rulekeep
from rulekeep import Capability, Dial, InputError, Plugin
from rulekeep.cli import main
from rulekeep.tasks.library import CAPABILITIES
from rulekeep.validity import audit, rebuilds

ROOT = Path(__file__).parents[2]
RELAPSE = str(ROOT / "examples" / "relapse.py")
TINY = {"domain": "numeric", "condition": "zero-distance", "samples": 2, "seed": 1, "workers": 1}
FLAGS = [f"--{name}={value}" for name, value in TINY.items()]


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setattr(audit, "rebuilt_elsewhere", rebuilds._fingerprints)


def offering(*dials, **members):
    return Plugin(capabilities=[type("Toy", (Capability,), {"name": "toy", "dials": dials} | members)()])


def test_it_reaches_the_flags_the_results_and_the_report(tmp_path, capsys):
    assert main(["run", "--plugin", RELAPSE, "--help"]) == 0
    assert re.search(
        r"--returns LIST\s+How often an old rule comes back. From 1 to 9.", capsys.readouterr().out
    )
    assert main(["run", "--plugin", RELAPSE, "--returns", "1,2", *FLAGS, "--out", str(tmp_path)]) == 0
    assert re.search(r"^\W*returns\W*$", capsys.readouterr().out, re.MULTILINE)
    records = rulekeep.load_results(tmp_path)
    assert sorted((r["task"], r["returns"], r["edits"], r["status"]) for r in records) == [
        ("relapse", returns, 2 * returns, "passed") for returns in (1, 1, 2, 2)
    ]
    assert len({r["episode"] for r in records}) == len({r["pair"] for r in records}) == 4
    # Neither command is given the plug-in.
    assert "returns of an old rule" in rulekeep.write_report(tmp_path).read_text(encoding="utf-8")
    assert main(["show", str(tmp_path), "1"]) == 0
    assert "phase 3, a revert" in capsys.readouterr().out
    assert main(["run", "--out", str(tmp_path), "--returns", "3"]) == 0
    assert {r["returns"] for r in rulekeep.load_results(tmp_path)} == {1, 2, 3}


def test_it_reaches_suites_and_keywords(tmp_path, capsys):
    (suite := tmp_path / "mine.toml").write_text(f"plugins = {json.dumps([RELAPSE])}\nreturns = [2]")
    for settings, returns in (({}, 2), ({"returns": 3}, 3), ({"dials": {"returns": "4"}}, 4)):
        assert {e.dials["returns"] for e in rulekeep.generate(suite, **TINY, **settings)} == {returns}
    assert main(["run", str(suite), "--returns", "10", "--dry-run"]) == 2
    assert "returns: 10 is over the limit of 9" in capsys.readouterr().err
    assert rulekeep.plan(suite, task="retention", **TINY).selection.notes == (
        "--returns has no effect, since it applies only to --task relapse.",
    )


def test_it_reaches_the_audit_whose_own_check_can_fail(tmp_path, capsys):
    assert main(["audit", "--plugin", RELAPSE, "--task", "relapse", *FLAGS]) == 0
    assert re.search(r"returns\s+2\s+0", capsys.readouterr().out)
    (broken := tmp_path / "broken.py").write_text(
        Path(RELAPSE).read_text().replace('": "revert"', '": "silent"')
    )
    assert [
        str(b).partition(" [")[0] for b in rulekeep.audit(plugins=broken, returns=1, **TINY).breaches
    ] == ["returns: a rule returns 0 times"] * 2


def test_loading_it_changes_no_other_episode():
    plain, beside = (next(rulekeep.generate(plugins=plugins, edits=1, **TINY)) for plugins in ([], [RELAPSE]))
    assert (plain.id, plain.digest) == (beside.id, beside.digest)


@pytest.mark.parametrize(("paired", "pairs"), [(True, 2), (False, 1)])
def test_a_dial_says_whether_it_changes_the_pair(paired, pairs):
    plugin = offering(Dial("mood", "", "calm", choices=("calm", "wild"), paired=paired))
    episodes = list(rulekeep.generate(plugins=plugin, mood="Calm,WILD", **TINY | {"samples": 1}))
    assert [episode.dials["mood"] for episode in episodes] == ["calm", "wild"]
    assert (len({e.id for e in episodes}), len({e.pair for e in episodes})) == (2, pairs)


def test_a_dial_says_whether_a_resume_may_add_values(tmp_path):
    plugin = offering(Dial("mood", "", 1, fixed_on_resume=True))
    rulekeep.run(plugins=plugin, mood=1, out=tmp_path, report=False, **TINY)
    with pytest.raises(InputError, match="Cannot resume: mood was 1 and is now 2"):
        rulekeep.run(plugins=plugin, mood=2, out=tmp_path)


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (offering(name="revision"), "two capabilities named 'revision'"),
        (offering(name="My Task"), "--task cannot spell"),
        *(
            (offering(Dial(name, "")), "No dial can be named")
            for name in ("model", "depth", "out", "score", "a b")
        ),
        (Plugin(capabilities=[rulekeep.Retention]), r"Write Retention\(\)"),
    ],
)
def test_a_clash_of_names_is_refused(plugin, message):
    with pytest.raises(InputError, match=message):
        rulekeep.plan(plugins=plugin)


def test_only_the_capabilities_compare_anything_with_a_tasks_name():
    names = "|".join(CAPABILITIES)
    branch = re.compile(rf"""task\W* (?:[!=]=|(?:not )?in) \W*["']|[!=]= ["'](?:{names})["']""")
    folders = ("sandbox", "tasks", "agents", "judges", "harness")
    sources = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    assert len(sources) > 200 and [file for file in sources if branch.search(file.read_text("utf-8"))] == []


def test_false_is_a_value_and_a_default_may_be_spelt_out_on_resume(tmp_path):
    plugin = offering(Dial("loud", "", True, kind=bool, several=False, fixed_on_resume=True))
    assert next(rulekeep.generate(plugins=plugin, loud="false", **TINY)).dials["loud"] is False
    rulekeep.run(plugins=plugin, task="toy", out=tmp_path, report=False, **TINY)
    assert rulekeep.plan(plugins=plugin, loud=True, domain="set", out=tmp_path).left
    with pytest.raises(InputError, match="loud was True and is now False"):
        rulekeep.plan(plugins=plugin, loud=False, out=tmp_path)


def test_a_command_with_a_relative_plug_in_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    command = ["run", "--plugin", "relapse.py", "--returns", "1", *FLAGS, "--out", str(tmp_path)]
    assert [main(command), main(command)] == [0, 0]
