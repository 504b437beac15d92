import json

import pytest

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.latent.needlefile import needles_source, open_needles
from support.needles import group, haystack_of, latent, needle_file

GOLD = group(
    id="0002",
    needle="The spare key lies inside the {1}.",
    questions={"onehop": "Which instrument hides a way in?"},
    distractors=None,
    character_set=None,
    tests={"T1": {"input_args": ["cello"], "gold_answers": ["cello", "the cello"]}},
)


def test_groups_expand_to_question_types_by_tests(tmp_path):
    questions = {"onehop": "Who plays {2}?", "twohop2": "Who is loud?", "direct": "Who has a {1}?"}
    needles = open_needles(needle_file(tmp_path, group(id="0001Inv", questions=questions)))
    assert [(n.id, n.hops) for n in needles] == [
        (f"0001Inv_{test}_{name}", hops)
        for test in ("T1", "T2")
        for name, hops in (("onehop", 1), ("twohop2", 2))
    ]
    first = needles[0]
    assert (first.order, first.text) == ("inverted", "By the way, {CHAR} practises the oboe daily.")
    assert (first.question, first.asked, first.direct) == (
        "Who plays woodwind?",
        ("woodwind",),
        "Who has a oboe?",
    )


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"needle": None}, "needle"),
        ({"needle": " "}, "needle"),
        ({"needle": "{char} has a {1}."}, "needle"),
        ({"needle": "{CHAR} has a {3}."}, "tests.T1.input_args"),
        ({"needle": "Here is a {1}."}, "tests.T1.gold_answers"),
        ({"questions": {}}, "questions"),
        ({"questions": {"onhop": "Who?"}}, "questions"),
        ({"questions": {"onehop": ["Who?"]}}, "questions.onehop"),
        ({"distractors": {"onehop": "A {x}."}}, "distractors.onehop"),
        ({"character_set": []}, "character_set"),
        ({"tests": {"T1": {"input_args": "oboe"}}}, "tests.T1.input_args"),
        ({"task_template": "{question}"}, "task_template"),
    ],
)
def test_a_fault_names_its_group_and_field(tmp_path, changes, field):
    with pytest.raises(InputError, match=f"needles.json: group '0007', field '{field}': "):
        needle_file(tmp_path, group(), group(id="0007", **changes))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[{", "not valid JSON.*line 1"),
        ("[" * 100_000, "not valid JSON"),
        ("{}", "JSON list"),
        ("[]", "JSON list"),
        ("[3]", "group number 1"),
        (json.dumps([group(), group()]), "two groups give the pair '0001_T1_onehop'"),
    ],
    ids=range(6),
)
def test_a_malformed_file_is_refused(tmp_path, text, cause):
    (tmp_path / "n.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        needles_source(tmp_path / "n.json")


def test_the_hash_follows_the_content_alone(tmp_path):
    source = needle_file(tmp_path)
    (tmp_path / "needles.json").write_bytes(
        json.dumps([group()], indent=2).replace("\n", "\r\n").encode("utf-16")
    )
    assert needles_source(source.path) == source
    needle_file(tmp_path, GOLD)
    with pytest.raises(InputError, match="have changed"):
        open_needles(source)


def test_rivals_come_from_other_subjects_unless_a_group_is_exclusive(tmp_path):
    twin = group(id="0001Inv", needle="The {1} is what {CHAR} practises.")
    source = needle_file(tmp_path, group(), twin)
    for index in range(12):
        episode = latent(index, needles=source)
        names = [episode.key.answer, *(foil.answer for foil in episode.key.foils)]
        assert haystack_of(episode).count("practises") == 1
        assert len(set(names)) == 5 and not {"Ann", "Anna"} <= set(names)
    exclusive = needle_file(tmp_path, group(exclusive=True), twin)
    assert haystack_of(latent(needles=exclusive, order="default")).count("practises") == 2


def test_a_rival_never_shares_a_keyword_with_the_question(tmp_path):
    other = group(id="0003", needle="{CHAR} mends a {1}.", tests={"T": {"input_args": ["flute", "woodwind"]}})
    source = needle_file(tmp_path, group(), other)
    assert "flute" not in haystack_of(latent(needles=source, only="0001_T1_onehop"))
    assert "flute" in haystack_of(latent(needles=source, only="0001_T2_onehop"))


def test_gold_answers_are_the_key_and_rule_out_multiple_choice(tmp_path):
    source = needle_file(tmp_path, GOLD)
    key = latent(needles=source).key
    assert (key.answer, key.accepted) == ("cello", ("the cello",))
    for variant in ("multiple-choice", "direct", "distractor"):
        with pytest.raises(InputError, match=f"'{variant}' needs a needle with"):
            latent(needles=source, variant=variant)


def test_a_groups_own_wording_is_used(tmp_path):
    own = group(system_prompt="Be brief.", task_template="Read {this}:\n{haystack}\nNow: {question}")
    problem = latent(needles=needle_file(tmp_path, own), only="0001_T1_onehop").problem
    assert [problem.prefix.content, problem.history[0].content] == ["Be brief.", "Read {this}:"]
    assert problem.request.content == "Now: Who plays a woodwind instrument?"


def test_a_users_keywords_are_removed_from_the_haystack(tmp_path):
    source = needle_file(tmp_path, group(tests={"T": {"input_args": ["hour", "morning"]}}))
    episode = latent(length=8000, needles=source, rivals=0)
    filler = haystack_of(episode).replace(episode.key.needle, "").split()
    assert not {"hour", "morning"} & set(filler)
    assert {"hour", "morning"} <= set(haystack_of(latent(length=8000)).split())
