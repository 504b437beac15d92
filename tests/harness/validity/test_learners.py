"""A leak is put back on purpose, and the baselines that learn have to find it."""

import pytest

from rulekeep.tasks.build import builder, plot, queries
from rulekeep.tasks.capabilities.retention import Retention
from rulekeep.tasks.fs.likeness import main_file
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.spec import Spec
from rulekeep.validity.baselines import attempt
from rulekeep.validity.batches import read_batch
from rulekeep.validity.examine import read_case
from rulekeep.validity.learners import Learners
from rulekeep.validity.places import read_places
from rulekeep.validity.rebuilds import Recipe, gap_moves

LIBRARY = builtin_library()


def faults(count, **dials):
    learners = Learners()
    for index in range(count):
        case = read_case(build(Spec(**dials), 1, index)[0], LIBRARY)
        learners.add("cell", str(index), read_batch(case), read_places(case))
    (result,) = learners.results()
    return result.fault


@pytest.fixture
def fresh_plots():
    plot._draw_plot.cache_clear()
    yield
    plot._draw_plot.cache_clear()


def test_a_batch_that_is_built_round_its_rule_is_caught(monkeypatch, fresh_plots):
    monkeypatch.setattr(queries, "Balanced", type("Nothing", (), {}))
    assert "the trained guesser is right in" in faults(
        100, complexity=2, form="text", condition="zero-distance"
    )


def test_each_clause_of_a_rule_holds_for_about_half_of_its_batch():
    for index in range(5):
        spec = Spec(complexity=2, form="text", families=("delete",), condition="zero-distance")
        case = read_case(build(spec, 1, index)[0], LIBRARY)
        rule = next(case.search.fitting(case.showings[case.names[0]][0].examples))
        assert len(case.query) == 16
        for clause in rule.selector.clauses:
            assert 4 <= sum(clause.holds(main_file(group)) for group in case.query) <= 12


def test_a_fixed_position_is_caught(monkeypatch):
    dials = {"domain": "numeric", "length": 5000}
    assert faults(16, **dials) is None
    monkeypatch.setattr(Retention, "position", 0.3)
    assert "of the length is right in" in faults(16, **dials)


def test_the_fixed_position_baseline_wins_where_the_position_is_fixed():
    episodes = (build(Spec(domain="numeric", length=2000, position=0.4), 1, n)[0] for n in range(30))
    assert any(attempt(episode, "fixed-position", LIBRARY).status == "passed" for episode in episodes)


def test_a_gap_that_depends_on_the_edits_is_caught(monkeypatch):
    recipe = Recipe(Spec(domain="numeric", task="revision", edits=2, length=4000), 1, 0)
    assert gap_moves(recipe, recipe.build(LIBRARY)[0], LIBRARY) is None
    positions = iter([0.5, 0.8, 0.8])
    monkeypatch.setattr(builder, "draw_position", lambda *sample: next(positions))
    assert "as with --edits 1" in gap_moves(recipe, recipe.build(LIBRARY)[0], LIBRARY)
