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


def drinks(number, needle, drink, **more):
    tests = {"T": {"input_args": [drink]}}
    return group(
        id=number,
        needle=needle,
        questions={"onehop": "Who refuses {1}?"},
        tests=tests,
        distractors=None,
        **more,
    )


TEETOTAL = drinks("0001", "{CHAR} is teetotal.", "cider")
SOBER = drinks("0002", "{CHAR} never touches alcohol.", "rum")
BAND = group(
    id="0003",
    distractors=None,
    exclusive=True,
    tests={
        name: {"input_args": [name, kind]}
        for name, kind in [
            ("oboe", "reed"),
            ("tuba", "brass"),
            ("drum", "percussion"),
            ("harp", "plucked"),
            ("organ", "keyboard"),
        ]
    },
)


def test_needles_that_answer_each_others_questions_never_meet(tmp_path):
    source = needle_file(tmp_path, TEETOTAL, SOBER, BAND)
    for index in range(7):
        episode = latent(index, needles=source)
        assert sum(word in haystack_of(episode) for word in ("teetotal", "alcohol", "practises")) == 1
        assert not episode.key.foils and episode.dials["rivals"] == episode.key.certificate.rivals == 0
    with pytest.raises(InputError, match="0001_T_onehop has 0 safe rivals, not 4"):
        latent(needles=source, rivals=4, only="0001_T_onehop")


def test_a_file_that_declares_enough_safe_rivals_gets_them(tmp_path):
    source = needle_file(tmp_path, TEETOTAL | {"rivals": ["0003"]}, SOBER | {"rivals": ["0003"]}, BAND)
    for index in range(7):
        episode = latent(index, needles=source)
        names, text = [episode.key.answer, *(foil.answer for foil in episode.key.foils)], haystack_of(episode)
        assert len(set(names)) == 5 and not {"Ann", "Anna"} <= set(names)
        assert text.count("practises") + ("teetotal" in text) + ("alcohol" in text) == 5
        assert not ("teetotal" in text and "alcohol" in text)
    with pytest.raises(InputError, match="field 'rivals': there is no group '0009'"):
        needle_file(tmp_path, TEETOTAL | {"rivals": ["0009"]})


def test_a_rival_never_shares_a_keyword_with_the_question(tmp_path):
    source = needle_file(tmp_path, drinks("0001", "{CHAR} hates loud {1}.", "brass", rivals=["0003"]), BAND)
    texts = [haystack_of(latent(index, needles=source, only="0001_T_onehop")) for index in range(4)]
    assert all(text.count("practises") == 4 and "tuba" not in text for text in texts)


def test_a_files_distractors_are_planted_unless_the_plain_variant_is_named(tmp_path):
    source = needle_file(tmp_path)
    episode, plain = latent(needles=source), latent(needles=source, variant="latent")
    assert "section was hired" in haystack_of(episode) and episode.dials["variant"] == "distractor"
    assert "section was hired" not in haystack_of(plain) and plain.dials["variant"] == "latent"


def test_every_pair_of_a_mixed_file_is_asked_as_it_is_written(tmp_path):
    direct = group(id="0005", questions={"direct": "Who practises the {1}?"}, distractors=None)
    assert latent(needles=needle_file(tmp_path, direct)).dials["variant"] == "direct"
    source = needle_file(tmp_path, group(id="0004"), direct, TEETOTAL)
    episodes = {one.dials["needle"]: one for one in (latent(index, needles=source) for index in range(5))}
    assert len(episodes) == 5 and {one.dials["variant"] for one in episodes.values()} == {"as-written"}
    assert all(("was hired" in haystack_of(one)) == name.startswith("0004") for name, one in episodes.items())


@pytest.mark.parametrize("variant", [{}, {"variant": "chain-of-thought"}])
@pytest.mark.parametrize(
    ("ending", "more"),
    [
        ("Think step by step, then put only the name on the last line.", {}),
        ("Denke erst nach.", {"metric": "lastline_contains"}),
    ],
)
def test_a_template_that_asks_for_reasoning_is_left_alone(tmp_path, variant, ending, more):
    source = needle_file(tmp_path, TEETOTAL | {"task_template": "{haystack}\n{question}\n" + ending} | more)
    episode = latent(needles=source, **variant)
    assert episode.problem.request.content == f"Who refuses cider?\n{ending}"
    assert episode.key.goal.metric == "lastline_contains"


def test_a_template_that_bars_reasoning_clashes_with_that_variant(tmp_path):
    template = "{haystack}\n{question}\nGive the name, with no explanation or reasoning."
    source = needle_file(tmp_path, TEETOTAL | {"task_template": template})
    assert latent(needles=source).key.goal.metric == "contains"
    with pytest.raises(InputError, match="chain-of-thought clashes with the wording of 0001_T_onehop"):
        latent(needles=source, variant="chain-of-thought")


@pytest.mark.parametrize("variant", [{}, {"variant": "multiple-choice"}])
def test_a_question_with_its_own_choices_gets_no_more(tmp_path, variant):
    question = "Who refuses {1}?\n- Bert\n- Cleo\n- {CHAR}\n- Dov"
    own = TEETOTAL | {"questions": {"onehop": question}, "task_template": "{haystack}\n{question}"}
    for index in range(6):
        episode = latent(index, needles=needle_file(tmp_path, own), **variant)
        assert episode.key.answer in ("Ann", "Anna", "Edda")
        assert episode.problem.request.content == question.format("", "cider", CHAR=episode.key.answer)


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
    episode = latent(length=8000, needles=source, variant="latent")
    filler = haystack_of(episode).replace(episode.key.needle, "").split()
    assert not {"hour", "morning"} & set(filler)
    assert {"hour", "morning"} <= set(haystack_of(latent(length=8000)).split())
