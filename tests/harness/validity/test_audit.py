from dataclasses import replace

import pytest

import rulekeep
from rulekeep.cli import main
from rulekeep.tasks.build import builder
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.spec import Spec
from rulekeep.validity import audit as audit_module
from rulekeep.validity import rebuilds
from rulekeep.validity.baselines import SHORTCUTS, attempt, baselines, right_methods
from rulekeep.validity.examine import read_case

LIBRARY = builtin_library()
TINY = {"domain": "numeric", "condition": "zero-distance", "seed": 1, "workers": 1, "samples": 2}
HASHED = """
import rulekeep
from rulekeep.tasks.symbolic.steps import OperatorFamily, unary

class Hashed(OperatorFamily):
    name, domain, summary = "hashed", "numeric", "Multiply and add."

    def steps(self):
        return unary("13a + {c}", lambda a, c: 13 * a + c, c=[int(c) for c in {str(c) for c in range(500)}])

PLUGIN = rulekeep.Plugin(families=[Hashed()])
"""


def flags(**settings):
    return ["audit", *(word for name, value in settings.items() for word in (f"--{name}", str(value)))]


@pytest.fixture
def one_process(monkeypatch):
    """Starting a second one takes most of a small audit's time."""
    monkeypatch.setattr(audit_module, "rebuilt_elsewhere", rebuilds._fingerprints)


def test_a_sound_grid_passes_and_every_check_is_listed(capsys, one_process):
    assert main(flags(domain="fs,latent", length="6k", samples=1, queries=2, seed=1, workers=1)) == 0
    out = capsys.readouterr().out
    expected = [
        "determined",
        "fair",
        "replays",
        "paired",
        "reproducible",
        "ROUGE-1",
        "odd-one-out",
        *SHORTCUTS,
    ]
    assert [words for words in expected if words not in out] == []
    assert "too few samples" in out
    assert out.endswith("Passed: no breach.\n")


def test_a_family_that_depends_on_the_hash_seed_fails_the_command(tmp_path, capsys):
    (plugin := tmp_path / "hashed.py").write_text(HASHED)
    assert main(flags(**TINY, plugin=plugin, family="hashed")) == 1
    out = capsys.readouterr().out
    assert "reproducible: another process" in out
    assert "seed 1, index 0]" in out


def test_seeds_that_overlap_are_caught(monkeypatch, one_process):
    monkeypatch.setattr(
        rebuilds, "build", lambda spec, seed, index, *rest: build(spec, 0, seed + index, *rest)
    )
    assert [breach.check for breach in rulekeep.audit(**TINY).breaches] == ["reproducible"]


def test_a_history_that_ends_on_its_evidence_lets_the_last_job_through(monkeypatch, one_process):
    lay_out = builder.lay_out

    def without_look_alikes(frame, sizes, filler, show):
        filler._shares = {"prose": 1.0}
        return lay_out(frame, sizes, filler, show)

    monkeypatch.setattr(builder, "lay_out", without_look_alikes)
    result = rulekeep.audit(**TINY | {"condition": "full", "length": "8k", "position": 0.1, "samples": 3})
    assert [breach.example for breach in result.breaches] == ["builtin/last-job passes 3 of 3, above 2%"]
    assert not result.ok


def test_a_solver_that_cannot_finish_is_a_breach(monkeypatch, one_process):
    def hurried(*arguments):
        return [replace(e, problem=replace(e.problem, max_turns=1)) for e in build(*arguments)]

    monkeypatch.setattr(rebuilds, "build", hurried)
    result = rulekeep.audit(**TINY | {"domain": "fs", "samples": 1})
    assert [breach.example for breach in result.breaches] == ["builtin/solver fails (no_action)"]


@pytest.mark.parametrize("domain", ["fs", "string"])
@pytest.mark.parametrize(
    ("dials", "right"),
    [
        ({}, {"first-rule", "last-job", "last-patch", "last-stage"}),
        ({"length": 8000, "condition": "full"}, {"first-rule", "last-patch", "last-stage"}),
        ({"task": "revision", "edits": 1, "revision": "patch"}, {"last-job", "last-stage"}),
        ({"task": "revision", "edits": 1, "revision": "silent"}, {"last-job", "last-patch", "last-stage"}),
        ({"task": "revision", "edits": 2, "revision": "revert"}, {*SHORTCUTS[2:6]}),
    ],
)
def test_a_shortcut_is_excused_just_where_it_is_the_right_method(domain, dials, right):
    (episode,) = build(Spec(**{"domain": domain, "condition": "zero-distance"} | dials), 1, 0)
    case = read_case(episode, LIBRARY)
    assert right_methods(case) == right
    assert {baseline.model for baseline in baselines(episode, case)} == {"solver", *SHORTCUTS} - right
    assert [name for name in right if attempt(episode, name, LIBRARY).status != "passed"] == []
