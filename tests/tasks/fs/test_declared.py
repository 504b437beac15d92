import pytest

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.fs.declared import DeclaredFamily, DeclaredRule
from rulekeep.tasks.generate import builtin_library
from rulekeep.tasks.lines import to_line
from support.episodes import episode, worked


def declaring(**fields):
    return builtin_library().extended(families=[DeclaredFamily(DeclaredRule(name="ours", **fields))])


@pytest.mark.parametrize(
    "fields",
    [
        {"to": "audit/{year}/", "where": {"word": "Ledger"}, "unless": {"extension": ".TMP"}},
        {"to": ["kept/", "{folder}/{stem}_kept.{extension}"], "do": "copy"},
        {"do": "delete", "where": {"status": "void", "since": "2024-01-01", "min_size": 500}},
    ],
)
def test_a_declared_rule_is_certified_and_solved(fields):
    library = declaring(**fields)
    built = episode(families=["ours"], library=library, length=8000)
    assert built.dials["family"] == "ours" and built.key.certificate.determined
    assert worked(built, library=library).status == "passed"


def test_a_declaration_changes_only_the_episodes_that_name_it():
    one, other = declaring(to="one/"), declaring(to="other/")
    assert to_line(episode(library=one)) == to_line(episode())
    assert episode(families=["ours"], library=one).id != episode(families=["ours"], library=other).id


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "needs one"),
        ({"do": "delete", "to": "a/"}, "has no `to`"),
        ({"to": "../{name}"}, "inside the batch"),
        ({"to": "/tmp/"}, "inside the batch"),
        ({"to": "{nmae}"}, "name"),
        ({"to": "{name.__class__}"}, "placeholder"),
        ({"to": "same.txt"}, "end it with /"),
        ({"to": "a/", "where": {"since": "2024-01-15"}}, "first of a month"),
    ],
)
def test_a_bad_declaration_gets_its_cause(fields, cause):
    with pytest.raises((ValueError, InputError), match=cause):
        DeclaredRule(name="ours", **fields)
