"""The two option sets of the completion form, in all four domains."""

import re
from collections import Counter
from statistics import median

import pytest

from rulekeep.tasks.problem import ANSWER_MARKER, BALANCED_OPTIONS
from support.answering import answered
from support.episodes import episode

DOMAINS = pytest.mark.parametrize("domain", ["numeric", "string", "set", "fs"])
TYPED = {
    "retention": {"retrieval_similar", "random_wrong"},
    "composition": {"surface_similar", "wrong_rule", "random_wrong"},
    "revision": {"retrieval_similar", "old_rule", "random_wrong"},
}
FORMS = {
    "numeric": r" \d{1,3}",
    "string": r" \S+",
    "set": r" \{\d+(, \d+)*\}",
    "fs": r" [^;]+(; [^;]+){7,}",
}


def completion(domain, task="retention", index=0, **settings):
    return episode(index, domain=domain, task=task, form="completion", **{"depth": 2, "edits": 2} | settings)


def group(built, name):
    return [option for option in built.key.options if option.group == name]


def typed(built):
    return {option.kind: option.text.strip() for option in group(built, "typed")}


@DOMAINS
@pytest.mark.parametrize("task", TYPED)
def test_each_set_holds_the_answer_once_among_distinct_options_of_one_form(domain, task):
    built = completion(domain, task)
    assert sorted(option.kind for option in group(built, "typed")) == sorted({"correct", *TYPED[task]})
    assert Counter(option.kind for option in group(built, "balanced")) == {"correct": 1, "rival_rule": 3}
    for options in (group(built, "typed"), group(built, "balanced")):
        assert len({option.text for option in options}) == len(options)
        assert [o.text for o in options if o.kind == "correct"] == [f" {built.key.answer}"]
        assert all(re.fullmatch(FORMS[domain], option.text) for option in options)
    assert built.problem.options[-BALANCED_OPTIONS:] == tuple(o.text for o in group(built, "balanced"))
    assert answered(built).chosen == {"balanced": "correct", "typed": "correct"}


@DOMAINS
def test_the_prompt_gives_no_instructions_and_stops_where_the_answer_goes(domain):
    problem = completion(domain).problem
    assert len(problem.prefix.content.split()) < 32 and ANSWER_MARKER not in problem.text
    assert problem.text.endswith("end up as:" if domain == "fs" else ") =")


@DOMAINS
def test_the_options_are_the_same_in_every_condition(domain):
    settings = [{}, {"length": 3000}, {"length": 4000, "condition": "zero-example"}]
    assert len({completion(domain, **one).key.options for one in settings}) == 1


@DOMAINS
def test_old_rule_is_what_the_version_before_the_last_gives(domain):
    built = completion(domain, "revision", revision="silent")
    stale = {foil.which: foil.answer for foil in built.key.foils if foil.kind == "stale_rule"}
    assert typed(built)["old_rule"] == stale["2"]


def test_retrieval_similar_is_the_result_of_the_nearest_example():
    for index in range(10):
        built = completion("numeric", index=index, options={"arity": 1})
        *shown, (asked, _) = re.findall(r"\((\d+)\) = ?(\d*)", built.problem.text)
        _, result = min(shown, key=lambda example: abs(int(example[0]) - int(asked)))
        assert typed(built)["retrieval_similar"] == result


def test_wrong_rule_applies_one_stage_alone_and_surface_similar_misses_by_a_digit():
    for index in range(10):
        built = completion("numeric", "composition", index, options={"arity": 1})
        options = typed(built)
        assert options["wrong_rule"] in [f.answer for f in built.key.foils if f.kind == "skipped_stage"]
        assert sum(a != b for a, b in zip(options["surface_similar"], options["correct"], strict=True)) == 1


@pytest.mark.parametrize("task", TYPED)
def test_the_answer_has_no_fixed_place_and_no_telling_length(task):
    built = [completion("string", task, index) for index in range(30)]
    for name, most in (("typed", 1.4), ("balanced", 1.05)):
        sets = [group(one, name) for one in built]
        places = {[option.kind for option in options].index("correct") for options in sets}
        lengths = [[len(option.text) for option in options] for options in sets]
        assert places == set(range(len(sets[0])))
        assert median(max(each) / min(each) for each in lengths) <= most


@DOMAINS
def test_a_chain_of_one_stage_has_options_too(domain):
    assert set(typed(completion(domain, "composition", depth=1))) == {"correct", *TYPED["composition"]}
