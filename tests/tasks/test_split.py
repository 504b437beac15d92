import pytest

from rulekeep import InputError, Spec
from rulekeep.tasks.build.procedures import Version
from rulekeep.tasks.generate import build, resolve
from rulekeep.tasks.split import in_split
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.numeric import Arithmetic, Numbers
from rulekeep.tasks.symbolic.operators import Extra
from support.episodes import episode


@pytest.fixture
def shown(monkeypatch):
    """The rules of every version that is made to be shown: hidden, superseded or look-alike."""
    rules, make = [], Version.__init__
    monkeypatch.setattr(
        Version,
        "__init__",
        lambda self, rule, *more, **named: rules.append(rule) or make(self, rule, *more, **named),
    )

    def of(dials, seeds, **settings):
        rules.clear()
        for seed in seeds:
            (built,) = build(Spec(dials=dials, **settings), seed, 0)
            assert built.dials["split"] == dials["split"]
        return [*rules]

    return of


@pytest.mark.parametrize("evidence", ["block", "scattered"])
def test_the_sides_show_no_rule_in_common_whatever_the_seed(shown, evidence):
    cell = {"domain": "set", "task": "revision", "edits": 2, "length": 24_000}
    train, test = (
        {rule.describe() for rule in shown({"split": side, "evidence": evidence}, seeds, **cell)}
        for side, seeds in (("train", [11, 12]), ("test", [13, 14]))
    )
    assert len(train) > 10 and len(test) > 10 and not train & test


def test_two_spellings_of_one_operator_are_on_one_side():
    numbers, test = Numbers(), Spec(dials={"split": "test"})
    plain = {one.describe(): one for one in OperatorCatalogue(numbers, (Arithmetic(),), 2).plain()}
    (even, odd, *_), extras = numbers.conditions, {step.words: step for step in numbers.extras}
    more = [plain[f"a + {c}"].with_extras(Extra(odd, extras["add 2"])) for c in range(1, 29)]
    less = [plain[f"a + {c + 2}"].with_extras(Extra(even, extras["subtract 2"])) for c in range(1, 29)]
    sides = [in_split(rule, test) for rule in more]
    assert sides == [in_split(rule, test) for rule in less] and 5 < sum(sides) < 23


def test_a_family_that_is_held_out_is_shown_only_in_testing(shown):
    train, test = (
        {rule.family for rule in shown({"split": side, "hold_out": "route, delete"}, [15, 16], length=12_000)}
        for side in ("train", "test")
    )
    assert test <= {"route", "delete"} and test and train and not train & {"route", "delete"}


def test_an_episode_without_a_split_keeps_its_settings():
    assert episode().spec.dials == {} and "split" not in episode().dials


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"domain": "latent", "dials": {"split": "test"}}, "The latent domain has no rules"),
        ({"task": "trace", "dials": {"split": "test"}}, "--task trace has no rules"),
        ({"dials": {"hold_out": "route"}}, "Add --split"),
        ({"dials": {"split": "test", "hold_out": "rout"}}, "route"),
        ({"families": ["route"], "dials": {"split": "train", "hold_out": "route"}}, "not in the train split"),
    ],
)
def test_a_split_with_no_meaning_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        resolve(Spec(length=8000, **settings))
