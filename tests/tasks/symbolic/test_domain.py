"""Whole episodes of the numeric, string and set domains, as a model meets them."""

import re
from collections import Counter

import pytest

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.generate import build, builtin_library, resolve
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.text.haystack import haystack_source
from support.answering import answered
from support.episodes import episode

NAMES = ("numeric", "string", "set")
DOMAINS = pytest.mark.parametrize("domain", NAMES)
KINDS = [
    (domain, family.name, arity)
    for domain in NAMES
    for family in builtin_library().domain(domain).families
    for arity in sorted({step.arity for step in family.steps()})
]


def solved(built):
    verdict = answered(built)
    return verdict.status == "passed" and verdict.strict


@pytest.mark.parametrize(("domain", "family", "arity"), KINDS)
def test_every_kind_of_rule_can_be_learnt_from_its_examples(domain, family, arity):
    built = episode(domain=domain, families=[family], options={"arity": arity})
    assert (built.dials["family"], built.dials["arity"]) == (family, str(arity))
    assert solved(built)


@DOMAINS
@pytest.mark.parametrize("complexity", [1, 2, 3])
def test_complexity_counts_the_clauses(domain, complexity):
    built = episode(domain=domain, complexity=complexity)
    assert built.key.evidence[0].rule.count("; then, if") == complexity - 1
    assert solved(built)


@DOMAINS
def test_a_chain_of_sixty_gives_its_operands_and_stays_small_and_every_stage_counts(domain):
    built = episode(domain=domain, task="composition", depth=60)
    stages = re.findall(r"^x\d+ = \w+\(x\d+(, .+?)?\)", built.problem.request.content, re.MULTILINE)
    assert len(stages) == 60 and any(stages) and not all(stages)
    assert sum(foil.kind == "skipped_stage" for foil in built.key.foils) == 60
    assert len(built.key.answer) <= 40 and solved(built)


@DOMAINS
@pytest.mark.parametrize(
    ("revision", "notice"),
    [("silent", None), ("announced", "new "), ("patch", "patched"), ("revert", "(earlier|older) version")],
)
def test_every_way_of_revising(domain, revision, notice):
    built = episode(domain=domain, task="revision", edits=2, revision=revision)
    heading = built.problem.history[-1].content.partition("\n")[0]
    assert re.search(notice or r"operator \w+\.$", heading)
    assert solved(built)
    assert answered(built, "first-rule").status == ("passed" if revision == "revert" else "failed")


@DOMAINS
def test_a_patch_cannot_be_followed_without_the_showing_before_it(domain):
    built = episode(domain=domain, task="revision", edits=1, revision="patch")
    assert built.spec.complexity == 2
    assert answered(built, "last-patch").status == "failed"


@DOMAINS
def test_lookalikes_and_prose_hide_the_examples_and_the_control_lacks_them(domain):
    full, control = (episode(domain=domain, length=8000, condition=c) for c in ("full", "zero-example"))
    heading = f"operator {full.key.evidence[0].name}."
    assert (full.problem.text.count(heading), control.problem.text.count(heading)) == (1, 0)
    assert full.key.certificate.rivals >= 3 and full.key.answer == control.key.answer
    assert solved(full) and not solved(control)


@pytest.mark.parametrize("domain", [*NAMES, "fs"])
@pytest.mark.parametrize("form", ["text", "completion"])
def test_a_haystack_takes_the_place_of_generated_prose(domain, form, tmp_path):
    (tmp_path / "book.txt").write_text("".join(f"Whale {n} swam on. " for n in range(3000)))
    settings = {"domain": domain, "form": form, "length": 4000, "distractors": {"prose": 1}}
    built = episode(haystack=haystack_source(tmp_path), **settings)
    [(evidence, _)] = [evidence.messages for evidence in built.key.evidence]
    prose = [m.content for at, m in enumerate(built.problem.history, 1) if at != evidence]
    assert prose and all(passage.startswith("Whale") for passage in prose)
    assert built.key.answer == episode(**settings).key.answer and answered(built).status == "passed"


@DOMAINS
def test_further_queries_of_a_chain_are_new_and_can_be_solved(domain):
    built = build(Spec(domain=domain, task="composition", depth=5, length=4000), 7, 0, queries=5)
    assert len({one.problem.history for one in built}) == 1
    assert len({one.problem.request for one in built}) == 5
    assert all(map(solved, built))


@DOMAINS
def test_no_answer_is_common(domain):
    answers = Counter(episode(index, domain=domain).key.answer for index in range(150))
    assert max(answers.values()) <= 3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"options": {"arity": 3}}, "must be 1 or 2"),
        ({"options": {"arity": True}}, "must be 1 or 2"),
        ({"options": {"airty": 1}}, "arity"),
        ({"families": ["symmetric-difference"], "options": {"arity": 1}}, "has arity 1"),
        ({"families": ["modular"]}, "set rule family"),
        ({"cue": "latent"}, "by name"),
        ({"form": "files"}, "no files form"),
        ({"distractors": {"chores": 1}}, "has no chores"),
    ],
)
def test_bad_settings_get_their_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        resolve(Spec(domain="set", length=8000, **settings))
