import pytest

from rulekeep.agents.scaffolds.plain import Window
from support.episodes import episode, worked

CELLS = [
    {"task": "retention", "complexity": 3},
    {"task": "composition", "depth": 5, "complexity": 2},
    {"task": "revision", "edits": 5},
    {"task": "revision", "edits": 3, "revision": "patch", "complexity": 3},
]


@pytest.mark.parametrize("cell", CELLS)
def test_the_solver_passes_and_doing_nothing_fails(cell):
    built = episode(length=20_000, **cell)
    assert worked(built).status == "passed"
    assert worked(built, "noop").failure == "no_action"


@pytest.mark.parametrize("cell", CELLS)
def test_without_examples_it_guesses_and_fails(cell):
    verdict = worked(episode(length=20_000, condition="zero-example", **cell))
    assert verdict.status == "failed" and verdict.failure != "no_action"


@pytest.mark.parametrize(("position", "status"), [(0.1, "failed"), (0.9, "passed")])
def test_a_window_loses_the_task_just_when_it_loses_the_evidence(position, status):
    assert worked(episode(length=40_000, position=position), scaffold=Window(budget=16_000)).status == status
