import pickle
from hashlib import sha256

import pytest

import rulekeep
from rulekeep import InputError, Plugin
from rulekeep.plugins import load_registry
from rulekeep.runs.selection import select
from support.runs import run_tiny

SOURCE = """
from dataclasses import replace

import rulekeep
from rulekeep.agents.loop import work
from rulekeep.agents.model import Reply
from rulekeep.tasks.fs.family import FileFamily
from rulekeep.tasks.generate import build
from rulekeep.tasks.ids import episode_id
from rulekeep.tasks.messages import Message


class Shelve(FileFamily):
    name = "shelve"
    summary = "shelve them by extension"

    def apply(self, variant, file, group):
        return f"shelf-{file.extension}/{file.name}"

    def describe(self, variant):
        return "move them to shelf-EXTENSION/"


class Marked:
    def run(self, session):
        session.rollout.delivery = "marked"
        work(session)


class Parrot:
    def __init__(self, settings):
        self.label = settings.label

    def reply(self, request):
        return Reply(Message("assistant", f"【Answer】 {self.label}"))


class Riddles:
    name = "riddles"

    def resolve(self, spec):
        return spec.model_copy(update={"length": None, "form": "text"})

    def minimum_length(self, spec, seed, index):
        return 1

    def build(self, spec, seed, index, queries):
        [episode] = build(spec.model_copy(update={"domain": "numeric"}), seed, index)
        key = episode.key.model_copy(update={"answer": "plugin/parrot", "answer_kind": "string"})
        return [replace(episode, id=episode_id(spec, seed, index), spec=spec, key=key)]


PLUGIN = rulekeep.Plugin(
    families=[Shelve()], domains=[Riddles()], scaffolds={"marked": Marked}, models={"parrot": Parrot}
)
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "mine.py").write_text(SOURCE, encoding="utf-8")
    return path


def test_a_family_from_a_file_is_built_solved_and_recorded(tmp_path, file):
    run = run_tiny(tmp_path / "run", domain="fs", family="shelve", plugins=[file], samples=1)
    [result] = run.results()
    assert (result.status, result.dials["family"]) == ("passed", "shelve")
    assert run.manifest.plugins["mine.py"] == sha256(SOURCE.encode()).hexdigest()
    file.write_text(SOURCE + "# changed\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"the hash of the plug-in mine\.py"):
        rulekeep.run(out=run.path)


def test_a_domain_a_scaffold_and_a_model_register_the_same_way(tmp_path, file):
    run = run_tiny(
        tmp_path / "run", "plugin/parrot", domain="riddles", scaffold="marked", plugins=file, samples=1
    )
    [result] = run.results()
    assert (result.domain, result.delivery, result.status) == ("riddles", "marked", "passed")


def test_loading_a_plug_in_changes_no_existing_cell(file):
    loaded = select(None, {"plugins": [file]})
    assert loaded.cells == select(None, {}).cells
    assert "--family shelve" in loaded.notes[0]


def test_a_registry_travels_without_its_files(file):
    sent = pickle.dumps(load_registry([file]))
    file.unlink()
    assert "shelve" in pickle.loads(sent).library.families


def test_an_installed_package_needs_no_flag_and_a_broken_one_stops_nothing(tmp_path, monkeypatch, caplog):
    (tmp_path / "shelving_rules.py").write_text(SOURCE, encoding="utf-8")
    (record := tmp_path / "shelving-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: shelving\nVersion: 1\n")
    points = "[rulekeep.plugins]\nshelving = shelving_rules:PLUGIN\nbroken = shelving_rules:NOTHING\n"
    (record / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    registry = load_registry()
    assert "shelve" in registry.library.families
    assert registry.hashes["shelving"] == sha256(SOURCE.encode()).hexdigest()
    assert "'broken' is left out" in caplog.text


def test_a_rule_declared_in_a_suite_is_used_and_survives_a_resume(tmp_path):
    (suite := tmp_path / "suite.toml").write_text(
        "condition = 'zero-distance'\nsamples = 1\nseed = 1\n"
        "[[rules]]\nname = 'recent'\nto = 'recent/'\nwhere = { since = 2024-01-01 }\n"
    )
    rulekeep.run(suite, out=tmp_path / "run", report=False)
    run = rulekeep.run(out=tmp_path / "run", samples=2, report=False)
    assert [(result.status, result.dials["family"]) for result in run.results()] == [("passed", "recent")] * 2
    suite.write_text(suite.read_text().replace("recent/", "new/"))
    with pytest.raises(InputError, match="to of the rule recent"):
        rulekeep.run(suite, out=run.path)
    suite.write_text(suite.read_text().replace("since", "sinse"))
    with pytest.raises(InputError, match=r"rules\[1\]: where: .*Did you mean 'since'"):
        rulekeep.plan(suite)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "registers nothing"),
        ("x = 1\nimport no_such_module", "line 2 fails: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("import rulekeep\nP = rulekeep.Plugin(families=[3])", "is malformed"),
        ("import rulekeep\nP = rulekeep.Plugin(scaffolds={'full': dict})", "two scaffolds named 'full'"),
        (SOURCE.replace("[Shelve()]", "[Shelve]"), r"Write Shelve\(\)"),
        (SOURCE.replace('"shelve"', '"a+b"'), "cannot spell"),
        (SOURCE.replace("summary =", "sumary ="), "no attribute 'summary'"),
        (SOURCE.replace('"shelve"', '"route"'), "two rule families named 'route'"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_plug_in_is_named(file, source, message):
    file.write_text(source, encoding="utf-8")
    with pytest.raises(InputError, match=rf"mine\.py.*{message}"):
        load_registry([file])


def test_a_misspelt_model_gets_the_nearest_name(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'parrot'"):
        run_tiny(tmp_path, "plugin/parot", plugins=[Plugin(models={"parrot": print})])
