import json
import os
import subprocess
import sys
from collections import Counter

import pytest
from pydantic import ValidationError

from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.tree import files_under
from rulekeep.tasks.build.queries import QuerySampler
from rulekeep.tasks.corrections import opens_job
from rulekeep.tasks.errors import SearchFailed, TooShort
from rulekeep.tasks.generate import build, minimum_length
from rulekeep.tasks.lines import from_line, to_line
from rulekeep.tasks.messages import transcript
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.text.tokens import get_tokenizer
from support.episodes import episode

TASKS = [{"task": "retention"}, {"task": "composition", "depth": 3}, {"task": "revision", "edits": 2}]


def shown(built):
    return [transcript(built.problem.messages[slice(*each.messages)]) for each in built.key.evidence]


def goal(built):
    return built.key.answer or files_under(built.key.goal_tree, built.key.batch)


@pytest.mark.parametrize("form", ["files", "shell", "text", "completion"])
@pytest.mark.parametrize("task", TASKS)
def test_length_counts_the_whole_prompt_and_is_within_a_percent_but_never_over(form, task):
    problem = episode(length=12_000, form=form, **task).problem
    assert problem.tokens == get_tokenizer().count(problem.text)
    assert 11_880 <= problem.tokens <= 12_000


@pytest.mark.parametrize("domain", ["fs", "numeric"])
@pytest.mark.parametrize("task", TASKS)
def test_a_pair_shares_rules_examples_query_and_goal(domain, task):
    near, short, long = (
        episode(domain=domain, **task, **at) for at in ({}, {"length": 9000}, {"length": 20_000})
    )
    control = episode(domain=domain, **task, length=9000, condition="zero-example")
    four = [near, short, long, control]
    assert len({each.id for each in four}) == 4
    for other in four[1:]:
        assert (other.pair, other.problem.request, goal(other)) == (
            near.pair,
            near.problem.request,
            goal(near),
        )
        assert [each.rule for each in other.key.evidence] == [each.rule for each in near.key.evidence]
    assert shown(near) == shown(short) == shown(long)


@pytest.mark.parametrize("task", TASKS)
def test_the_zero_example_control_keeps_its_length_and_never_shows_the_procedure(task):
    built = episode(length=9000, condition="zero-example", **task)
    history = transcript(built.problem.history)
    assert built.problem.tokens >= 8910 and not built.key.certificate.determined
    assert built.key.evidence and not any(each.name in history for each in built.key.evidence)


def test_episodes_are_the_same_bytes_in_any_process_and_in_any_order():
    program = """
import hashlib, json, sys
from rulekeep.tasks.generate import build
from rulekeep.tasks.lines import to_line
from rulekeep.tasks.spec import Spec
specs = [
    Spec(task="composition", depth=3, length=16000, complexity=2),
    Spec(task="revision", edits=3, length=16000, cue="latent", form="text"),
    *(Spec(domain=domain, task="revision", edits=3, length=4000) for domain in ("numeric", "string", "set")),
]
jobs = [(spec, index) for spec in specs for index in (0, 1)][:: int(sys.argv[1])]
for spec, index in jobs:
    print(hashlib.sha256(json.dumps(to_line(build(spec, 3, index)[0])).encode()).hexdigest())
"""
    forward, backward = (
        subprocess.check_output(
            [sys.executable, "-c", program, step], env=os.environ | {"PYTHONHASHSEED": hash_seed}
        ).split()
        for step, hash_seed in (("1", "1"), ("-1", "2"))
    )
    assert forward == backward[::-1] and len(set(forward)) == 10


def test_neighbouring_seeds_and_indices_share_nothing():
    spec = Spec(condition="zero-distance")
    built = [build(spec, seed, index)[0] for seed in range(3) for index in range(3)]
    assert len({each.key.evidence[0].name for each in built}) == len({each.key.batch for each in built}) == 9


def test_the_gap_after_the_last_version_does_not_depend_on_the_edits():
    few, many = (episode(task="revision", edits=edits, length=32_000, form="text") for edits in (1, 8))
    assert few.key.certificate.gap == pytest.approx(many.key.certificate.gap, abs=0.005)


@pytest.mark.parametrize(
    "dials", [{"task": "retention"}, {"task": "revision"}, {"task": "composition"}], ids=str
)
def test_the_position_varies_by_sample_and_not_by_length(dials):
    def gaps(length):
        return [episode(n, domain="numeric", length=length, **dials).key.certificate.gap for n in range(8)]

    short = gaps(8000)
    assert max(short) - min(short) > 0.15
    assert gaps(12_000) == pytest.approx(short, abs=0.04)


@pytest.mark.parametrize("position", [0.2, 0.9])
def test_the_evidence_ends_where_it_was_asked_to(position):
    built = episode(length=24_000, position=position)
    start, end = built.key.evidence[0].tokens
    assert end / built.problem.tokens == pytest.approx(position, abs=0.005)
    assert end - start == get_tokenizer().count(shown(built)[0])
    assert built.dials["distance"] == pytest.approx(24_000 - end, abs=100)


def test_distractors_come_in_the_shares_asked_for():
    built = episode(length=60_000, distractors={"chores": 1, "lookalikes": 1, "prose": 2})
    tokens, kind = Counter(), None
    for message in built.problem.history:
        if opens_job(message):
            is_prose = "/mail-" in message.content or message.content.startswith("An aside")
            kind = "prose" if is_prose else "lookalikes" if "/lot-" in message.content else "chores"
        tokens[kind] += get_tokenizer().count(transcript([message]))
    shares = {kind: count / tokens.total() for kind, count in tokens.items()}
    assert shares == pytest.approx({"chores": 0.25, "lookalikes": 0.25, "prose": 0.5}, abs=0.05)


@pytest.mark.parametrize("task", TASKS)
def test_a_length_under_the_minimum_is_refused_with_the_minimum(task):
    least = minimum_length(Spec(length=10, **task), 7, 0)
    for length in (10, least - 1):
        with pytest.raises(TooShort, match=f"at least {least:,}"):
            episode(length=length, **task)
    assert episode(length=least, **task).problem.tokens <= least


@pytest.mark.parametrize("domain", ["fs", "string"])
def test_queries_share_one_history_and_the_first_is_the_same_for_any_number(domain):
    spec = Spec(domain=domain, length=8000)
    several = build(spec, 7, 0, queries=4)
    assert to_line(several[0]) == to_line(build(spec, 7, 0)[0])
    assert (
        len({each.problem.messages[:-1] for each in several}) == len({each.history for each in several}) == 1
    )
    assert len({each.problem.request for each in several}) == len({each.pair for each in several}) == 4
    assert all(each.problem.tokens <= 8000 for each in several)


def test_every_stage_of_a_long_chain_has_its_own_wrong_answer():
    built = episode(task="composition", depth=60)
    skipped = [foil.which for foil in built.key.foils if foil.kind == "skipped_stage"]
    assert skipped == [str(stage) for stage in range(1, 61)]
    assert max(len(part) for path in built.key.goal_tree for part in path.split("/")) <= 80


@pytest.mark.parametrize("style", ["announced", "silent", "patch", "revert"])
def test_every_superseded_rule_has_its_own_wrong_answer(style):
    key = episode(task="revision", edits=4, revision=style, complexity=2).key
    rules = [each.rule for each in key.evidence]
    stale = [str(number) for number, rule in enumerate(rules, 1) if rule != rules[-1]]
    assert len(rules) == 5 and key.evidence[-1].change == style
    assert [foil.which for foil in key.foils if foil.kind == "stale_rule"] == stale


def test_an_episode_comes_back_whole_from_its_line():
    built = episode(task="revision", edits=1, length=8000)
    assert from_line(json.loads(json.dumps(to_line(built)))) == built


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"domain": "fss"}, "fs"),
        ({"families": ["rout"]}, "route"),
        ({"theme": "nowhere"}, "theme"),
        ({"condition": "full"}, "needs a length"),
        ({"length": 8000, "distractors": {"prose": 0}}, "zero-distance"),
        ({"length": 8000, "distractors": {"prose": -1}}, "from 0 up"),
        ({"length": 8000, "form": "text", "distractors": {"chores": 1}}, "has no chores"),
        ({"domain": "numeric", "form": "files"}, "no files form"),
        ({"length": 8000, "task": "revision", "position": 0}, "position"),
        ({"options": {"hops": 1}}, "no option 'hops'"),
    ],
)
def test_bad_settings_get_their_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        episode(**settings)


@pytest.mark.parametrize(
    "settings", [{"length": 20_000_001}, {"depth": 201}, {"edits": 201}, {"complexity": 4}]
)
def test_sizes_past_the_limits_are_refused(settings):
    with pytest.raises(ValidationError):
        Spec(**settings)


@pytest.mark.parametrize("dials", [{}, {"task": "composition", "depth": 2}], ids=str)
def test_a_query_that_cannot_be_drawn_afresh_keeps_part_of_the_first(dials, monkeypatch):
    first, draw = episode(**dials), QuerySampler.draw

    def unlucky(sampler, rng, kept=()):
        if len(kept) < 4:
            raise SearchFailed("novel", "no luck")
        return draw(sampler, rng, kept)

    monkeypatch.setattr(QuerySampler, "draw", unlucky)
    again, second = build(first.spec, first.seed, first.index, queries=2)
    one, other = ({*files_under(e.problem.tree, e.key.batch)} for e in (first, second))
    assert again.digest == first.digest and second.key.certificate.determined
    assert len(one & other) >= 4 and one != other
