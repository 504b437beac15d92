"""How operators are drawn, and what a guesser who knows that could gain."""

from collections import Counter
from random import Random
from statistics import fmean

import pytest

from rulekeep.tasks.build.plot import draw_plots
from rulekeep.tasks.generate import resolve
from rulekeep.tasks.library import CAPABILITIES
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.numeric import NUMERIC, Arithmetic
from rulekeep.tasks.symbolic.pools import Shape, pool, shape_of
from rulekeep.tasks.symbolic.sets import SET
from rulekeep.tasks.symbolic.steps import unary
from rulekeep.tasks.symbolic.strings import STRING


@pytest.mark.parametrize("domain", [NUMERIC, STRING, SET], ids=lambda domain: domain.name)
@pytest.mark.parametrize("arity", [1, 2])
def test_the_likeliest_answer_to_a_query_is_not_worth_guessing(domain, arity):
    values, rng = domain.values, Random(0)
    entries = pool(OperatorCatalogue(values, domain.families, 1), (), Shape(arity)).entries

    def best_share(a, b):
        behind = Counter()
        for operator, _, weight in entries:
            if (result := operator.compute(a, b)) != a and values.presentable(result):
                behind[result] += weight
        return max(behind.values()) / behind.total()

    firsts = [values.draw(rng) for _ in range(100)]
    assert fmean(best_share(a, values.draw_operand(a, rng)) for a in firsts) < 0.02


def test_steps_that_always_agree_share_the_weight_of_one():
    steps = [*unary("a + 1, way {c}", lambda a, c: a + 1, c=range(4)), *unary("a + 2", lambda a: a + 2)]
    family = type("Repeating", (Arithmetic,), {"steps": lambda self: steps})()
    entries = pool(OperatorCatalogue(NUMERIC.values, (family,), 1), (), Shape()).entries
    assert [entry.weight for entry in entries] == [0.25, 0.25, 0.25, 0.25, 1]


def test_versions_give_answers_of_one_length_and_other_operators_do_not_hint_at_it():
    spec = resolve(Spec(domain="string", task="revision", edits=5, condition="zero-distance"))
    (plot,), rng = draw_plots(STRING, CAPABILITIES[spec.task], spec, STRING.families, 7, 0), Random(0)
    [own] = {shape_of(plot.world.catalogue, scene.version.rule) for scene in plot.evidence}
    others = {shape_of(plot.world.catalogue, plot.world.draw_rule(rng)) for _ in range(100)}
    assert others == {Shape(own.arity, growth) for growth in ("shrinks", "keeps", "grows")}
