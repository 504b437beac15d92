"""Examples must teach a reader who has never seen the catalogue, and the search must miss no rule."""

from itertools import product
from random import Random

import pytest

from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.lessons import choose_examples
from rulekeep.tasks.symbolic.numeric import NUMERIC, Piecewise
from rulekeep.tasks.symbolic.operators import Extra
from rulekeep.tasks.symbolic.pools import Shape
from rulekeep.tasks.symbolic.sets import SET
from rulekeep.tasks.symbolic.strings import STRING, Reversal
from rulekeep.tasks.symbolic.world import OperatorWorld


def lessons(domain, complexity, count, families=None, part=None):
    catalogue = OperatorCatalogue(domain.values, families or domain.families, complexity)
    world, rng = OperatorWorld(catalogue, (), Shape(), chained=False), Random(0)
    while count:
        rule = world.draw_rule(rng)
        if examples := choose_examples(domain.values, rule, rng, part):
            count -= 1
            yield catalogue, rule, examples


def arguments(example):
    return example.before.value, example.before.operand()


@pytest.mark.parametrize("domain", [NUMERIC, STRING, SET], ids=lambda domain: domain.name)
def test_each_clause_is_shown_by_itself_and_two_together(domain):
    for _, rule, examples in lessons(domain, 3, 20):
        met = [tuple(condition.holds(e.before.value) for condition, _ in rule.extras) for e in examples]
        assert all(met.count(case) >= 2 for case in product((False, True), repeat=2))
        assert len({e.before.value for e in examples}) == len({e.after.value for e in examples}) == len(met)


def test_both_cases_of_a_step_are_shown_and_both_sides_of_its_threshold():
    thresholds = 0
    for _, rule, examples in lessons(NUMERIC, 1, 40, (Piecewise(),)):
        cases = [rule.main.split(*arguments(example)[: rule.main.arity]) for example in examples]
        assert cases.count(True) >= 4 and cases.count(False) >= 4
        assert {*rule.main.edges} <= {example.before.value for example in examples}
        thresholds += bool(rule.main.edges)
    assert thresholds


def test_a_patch_of_the_main_step_shows_no_extra_step():
    for _, rule, examples in lessons(SET, 3, 10, part="its main step"):
        assert all(rule.with_extras().apply(example.before) == example.after for example in examples)


@pytest.mark.parametrize("shown", [1, 2, 9])
def test_the_search_finds_just_the_rules_that_trying_every_one_does(shown):
    [(catalogue, rule, examples)] = lessons(STRING, 2, 1, (Reversal(),))
    examples, values, plain = examples[:shown], STRING.values, catalogue.plain(rule.main.arity)
    every = [
        *plain,
        *(p.with_extras(Extra(*e)) for p in plain for e in product(values.conditions, values.extras)),
    ]
    fitting = {one for one in every if all(one.apply(e.before) == e.after for e in examples)}
    assert set(catalogue.fitting(examples)) == fitting and rule in fitting
