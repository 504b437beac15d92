"""The contract suite: it holds for every built-in family, and says what is wrong with a faulty one."""

from dataclasses import replace
from itertools import count

import pytest

from rulekeep.tasks.build import procedures
from rulekeep.tasks.fs.family import FileFamily
from rulekeep.tasks.library import builtin_library
from rulekeep.tasks.symbolic.steps import OperatorFamily, unary
from rulekeep.testing import FamilyContract
from rulekeep.validity import rebuilds


class Brief(FamilyContract):
    """benchmarks/contracts.py leaves nothing out."""

    cells, samples = ({"task": "retention"},), 1
    test_another_process_builds_the_same = test_shortcuts_fail = None


for name, family in builtin_library().families.items():
    globals()[f"Test_{name}"] = type(f"Test_{name}", (Brief,), {"family": family})


class Shelve(FileFamily):
    name, summary = "shelve", "shelve them"

    def apply(self, variant, file, group):
        return file.moved("shelf")

    def describe(self, variant):
        return "move them to shelf/"


class Halve(OperatorFamily):
    name, domain, summary = "halve", "numeric", "Halve."

    def steps(self):
        return unary("a / {d}", lambda a, d: a / d, d=[2])


def faulty(**methods):
    return type("Faulty", (Shelve,), methods)()


ticks = count()


@pytest.mark.parametrize(
    ("family", "test", "words"),
    [
        (faulty(variants=lambda self, theme: []), "its_rules_can_be_listed", "no variants"),
        (faulty(variants=lambda self, theme: "ab"), "its_rules_can_be_listed", "all described as 'move them"),
        (faulty(apply=lambda s, v, file, g: file.fields[2]), "its_rules_are_total_and_pure", "IndexError"),
        (
            faulty(apply=lambda s, v, file, g: f"../{file.name}"),
            "its_rules_are_total_and_pure",
            "not a plain",
        ),
        (faulty(apply=lambda s, v, f, g: f"{next(ticks)}/a"), "its_rules_are_total_and_pure", "and then"),
        (faulty(apply=lambda s, v, f, g: f.moved(str(f.size))), "its_rules_are_total_and_pure", "`looks`"),
        (Halve(), "its_rules_are_total_and_pure", "'a / 2' on .* not of type int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_a_family_comes_with_a_counter_example(family, test, words):
    contract = type("Contract", (Brief,), {"family": family, "samples": 0})
    contract.setup_class()
    with pytest.raises(pytest.fail.Exception, match=words):
        getattr(contract(), f"test_{test}")()


def contract_for(family):
    contract = type("Contract", (Brief,), {"family": family})
    contract.setup_class()
    return contract()


def test_a_family_that_does_nothing_cannot_be_shown(monkeypatch):
    monkeypatch.setattr(procedures, "TRIES", 1)
    with pytest.raises(pytest.fail.Exception, match="Broken guarantee, determined: "):
        contract_for(faulty(apply=lambda self, v, file, group: file.path)).test_episodes_can_be_built()


def test_a_broken_guarantee_is_named_with_its_episode(monkeypatch):
    def miskeyed(*arguments, build=rebuilds.build):
        return [replace(e, key=e.key.model_copy(update={"answer": "1000"})) for e in build(*arguments)]

    monkeypatch.setattr(rebuilds, "build", miskeyed)
    contract = contract_for(builtin_library().families["modular"])
    contract.test_guarantee("fair")
    with pytest.raises(pytest.fail.Exception, match=r"determined: the examples lead to \d+.*seed 0, index 0"):
        contract.test_guarantee("determined")
