import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulekeep.agents.model import FatalModelError, Overflow, Reply
from rulekeep.agents.rollout import Rollout
from rulekeep.judges.judge import judge
from rulekeep.judges.referee import Referee
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.key import Certificate, Foil, Key
from rulekeep.tasks.messages import Message
from support.scripted import Scripted

PATHS = "pkg/__init__.py; deleted; c_1.txt + backup/c_1.txt"


def verdict_on(reply, answer="5", kind="number", referee=None, rivals=0, **more):
    certificate = Certificate(relative_to="test", determined=True, rivals=rivals)
    key = Key(certificate=certificate, answer=answer, answer_kind=kind, **more)
    rollout = Rollout([Message("assistant", reply, reasoning={"text": f"【Answer】 {answer}"})])
    return judge(key, None, rollout, None, question="What is f(2)?", referee=referee)


@pytest.mark.parametrize("marker", ["", "【Answer】 "])
@pytest.mark.parametrize(
    ("kind", "answer", "right", "wrong"),
    [
        (
            "number",
            "5",
            ["(5).", "5.0", "+5", "f(2) = 5", "The answer is **5**."],
            ["25", "-5", "5.5", "5 or 6", ""],
        ),
        ("number", "5", ["**Answer:** 5", "[5]"], ["5, 6", "x != 5", "6 or x = 5", ".5", "5!", "- 5"]),
        (
            "number",
            "5",
            [
                "**Answer: 5**",
                "**Answer:** **5**",
                "The result is 5.",
                "5 (as f(x) = x + 3)",
                "**x2** = **5**",
            ],
            ["5 (or 6)", "5 (and 6)", "6 (f(x) = 5)", "The result is not 5", "The result is 5 or 6"],
        ),
        ("number", "5", ["The result of f(2, 3) is 5."], ["The result of f(5) is 6."]),
        ("string", "abc", ["x3 = abc", "**f(cba) = `abc`**"], ["f(abc) = cba", "abc = cba", "x3 = [abc]"]),
        ("string", "<ab>", ["x3 = <ab>", "「<ab>」"], ["x3 = ab", "<<ab>>"]),
        ("set", "{1, 4}", ["{1\uff0c4}", r"$\lbrace 1,~4 \rbrace$", "x2 = {4, 1}"], ["f({1, 4}) = {1}"]),
        ("number", "-1200", ["\u22121,200", "$-1{,}200$"], ["1200", "-12,00", "--1200"]),
        ("name", "Ann", ["Ann.", "ann", '"Ann"'], ["Ann or Bob", "not Ann", "Anna", "Ann, Bob", "Ann?"]),
        ("string", "abc", ["'abc'", "abc."], ["ABC", "[abc]", "abcd", "a b c", "abc*"]),
        ("string", "[ab]", ["`[ab]`", "$[ab]$"], ["ab", "[[ab]]", "(ab)"]),
        ("string", "[ab]", [r"\[ab\]", r"$\boxed{[\text{ab}]}$"], [r"$\boxed{\text{ab}}$", r"\[a\]b"]),
        ("string", "c{ab}", [r"$\boxed{\text{c}\{\text{ab}\}}$", r"\text{c\{ab\}}"], [r"c\text{ab}"]),
        ("string", "<ab>", [r"\<ab\>", "&lt;ab&gt;", r"$\langle ab\rangle$", r"\langle\text{ab}\rangle"], []),
        ("string", "|ab|@c", [r"\|ab\|\@c", r"$\lvert\text{ab}\rvert @\text{c}$"], ["ab@c"]),
        ("string", "[ab]", [], [r"\[\boxed{ab}\]", r"\[ ab \]"]),
        ("string", "<ab>", [r"$\langle \text{ab} \rangle$"], []),
        ("string", "{a}b|c", [r"$\{ a \} b \mid c$"], []),
        ("set", "{1, 4}", [r"$\lbrace1,4\rbrace$"], ["{1, 4} (could be {1, 5})"]),
        (
            "number",
            "5",
            ["So, since a is even, f(2) = 5", "5 (the rule may be 2a + 1)"],
            ["5 because a is even. Wait, no: 6.", "5 since a is even, but 6 after the patch"],
        ),
        ("string", "abcor", ["f(abc, or) = abcor"], ["abc or f(x) = abcor"]),
        ("set", "{0, 7, 20}", ["{00, 07, 20}", r"$\bigl\{0,7,20\bigr\}$"], ["{0, 70, 20}", "{0, 7, 2}"]),
        (
            "number",
            "5",
            [
                "5, since 2 + 3 = 5",
                "f(2) = 5 because a = 2",
                "Since a is even, x = 5",
                "5 (it actually adds 3)",
            ],
            ["6, since a + 3 = 5", "maybe x = 5", "6 ≠ x = 5", "5 (could also be 6)", "5 (actually 6)"],
        ),
        ("string", "__init__.py", ["**__init__.py**", r"\_\_init\_\_.py"], ["init.py", "_init_.py"]),
        ("string", "init.py", [], ["__init__.py"]),
        ("set", "{1, 4, 9}", ["{9,4,1}", r"$\{1, 4, 9\}$", r"\left\{1,\,4,\,9\right\}", "1, 4, 9"], []),
        ("set", "{1, 4, 9}", ["[1, 4, 9]"], ["{1, 4}", "{1, 4, 9, 16}", "{149}", "{1, 4, 9} or {2}", "{}"]),
        ("set", "{}", ["∅", "{ }"], ["{0}", ""]),
        (
            "paths",
            PATHS,
            [
                "`pkg/__init__.py`; Deleted; `backup/c_1.txt` + `c_1.txt`",
                "`pkg/__init__.py`; `deleted`; `c_1.txt + backup/c_1.txt`.",
                "- ./pkg/__init__.py\n- deleted\n- c_1.txt + backup/c_1.txt",
                "1. pkg/__init__.py\n\n2. deleted\n\n3. c_1.txt + backup/c_1.txt",
                PATHS.replace(";", "\uff1b"),
                "1. pkg/__init__.py (stays); 2. deleted; 3. c_1.txt+backup/c_1.txt",
                "- pkg/__init__.py\n\n- deleted\n\n- c_1.txt\u202f+\u00a0backup/c_1.txt",
                "**pkg/__init__.py;**\n`deleted;`\nc_1.txt +\nbackup/c_1.txt",
            ],
            [
                "deleted; pkg/__init__.py; c_1.txt + backup/c_1.txt",
                "pkg/init.py; deleted; c_1.txt + backup/c_1.txt",
                "pkg/__init__.py; deleted; c_1.txt",
                PATHS + "; d.txt",
                PATHS.upper(),
            ],
        ),
    ],
)
def test_the_strict_score(marker, kind, answer, right, wrong):
    accepted = [
        reply for reply in (answer, *right, *wrong) if verdict_on(marker + reply, answer, kind).strict
    ]
    assert accepted == [answer, *right]


@pytest.mark.parametrize(
    "form",
    [
        "【Answer】**X**",
        "【Answer】 X\nI hope that helps.",
        "**Result**【Answer】X",
        "So a**2 + **4** gives **【Answer】X**",
        "**Final answer:**【Answer】**X**",
        "**【Answer】** X",
        "**【Answer】**X",
        "**【Answer】 X**",
        "**【Answer】:** `X`",
        "**【Answer】** **X**",
        "【**answer**】: __X__",
        "### 【Answer】\n\nX\n\nI hope that helps.",
        "【Answer】\n```text\nX\n```",
        "【Answer】 ```X```",
        "【Answer】\n$$\n\\boxed{X}\n$$",
        r"【Answer】 \(\boxed{\text{X}}\).",
        r"$\text{【Answer】 } X$",
        r"\[ \boxed{\text{【Answer】 X}} \]",
        "【Answer: X】",
        "【Answer】X【/Answer】",
        "【Answer】 X 【Answer】",
        "【Answer】 and the result: X",
        "【Answer】\n**Final Answer**\nX",
        "【Answer】\nThe result is:\n> X",
        "【Answer】 <b>X</b> ✅",
        "【Answer】\u00a0X\u200b",
        "【Answer】 $\\displaystyle X$\n\n---",
        "【Answer】 0\r\nNo, wait.\r\n【Answer】 X\r\n",
    ],
)
@pytest.mark.parametrize(
    ("kind", "answer"), [("number", "-12"), ("string", "__init__.py"), ("set", "{1, 4}"), ("paths", PATHS)]
)
def test_markup_round_the_answer_or_the_marker_is_right(form, kind, answer):
    verdict = verdict_on("Let me see.\n" + form.replace("X", answer), answer, kind)
    assert (verdict.status, verdict.strict) == ("passed", True)


@pytest.mark.parametrize(
    "listed",
    [
        "a\u20111.txt; b/c++.txt",
        "```\na-1.txt;\nb/c++.txt\n```\nThat is all.",
        "a-1.txt;\n\nb/c++.txt\n\nDone.\n\nd.txt",
    ],
)
def test_a_list_of_paths_is_read_as_it_looks_and_ends_where_prose_begins(listed):
    assert verdict_on(f"【Answer】\n{listed}", "a-1.txt; b/c++.txt", "paths").strict


@pytest.mark.parametrize("between", [" + ", "; ", ", ", "\n", "\n- ", " +\n", "`, `"])
def test_paths_that_are_asked_for_in_any_order_may_be_parted_in_any_way(between):
    def passes(*paths):
        listed = between.join(paths).join(["`" * ("`" in between)] * 2)
        verdict = verdict_on(f"【Answer】 {listed}", "d/a.txt + d/b.txt + e/c.txt", "paths")
        return verdict.strict, verdict.status

    assert passes("e/c.txt", "d/a.txt", "d/b.txt") == (True, "passed")
    assert passes("e/c.txt", "d/a.txt") == (False, "failed")
    assert passes("d/a.txt", "d/b.txt", "e/c.txt", "e/d.txt") == (False, "failed")


def test_commas_may_part_a_list_whose_order_counts():
    assert verdict_on("【Answer】 d/b.txt, d/a.txt", "d/b.txt; d/a.txt", "paths").strict
    assert not verdict_on("【Answer】 d/a.txt, d/b.txt", "d/b.txt; d/a.txt", "paths").strict


def test_markup_that_a_known_mistake_would_write_is_not_markup():
    verdict = verdict_on("【Answer】 *ab*", "ab", "string", foils=[Foil(kind="stale_rule", answer="*ab*")])
    assert verdict.strict is False


@pytest.mark.parametrize(
    ("reply", "signals", "status", "strict"),
    [
        ("【Answer】 5", [True, True, True], "passed", True),
        ("【Answer】 -5", [True, True, True], "passed", False),
        ("5", [True, True, False], "unjudged", True),
        ("Not 5.\n【Answer】 6", [True, True, False], "unjudged", False),
        ("【Answer】 25", [True, False, False], "failed", False),
        ("【Answer】 6", [False, False, False], "failed", False),
    ],
)
def test_the_vote_with_no_judge(reply, signals, status, strict):
    verdict = verdict_on(reply)
    assert verdict.signals == dict(
        zip(["substring", "word", "marked", "judge"], [*signals, None], strict=True)
    )
    assert (verdict.status, verdict.strict) == (status, strict)


@pytest.mark.parametrize(
    "reply",
    ["", "<think>【Answer】 5</think>", "<think>So 【Answer】 5", "It is 5.\n【Answer】 5</think>I give up."],
)
def test_hidden_reasoning_is_never_graded(reply):
    verdict = verdict_on(reply)
    assert (verdict.status, verdict.strict, verdict.signals["substring"]) == ("failed", False, False)


def test_the_judge_is_asked_only_when_it_decides_and_sees_only_the_case():
    model = Scripted("VERDICT: correct")
    for reply in ("【Answer】 5", "【Answer】 25", "6"):
        verdict_on(reply, referee=Referee(model))
    assert verdict_on("<think>hm</think>It is 5", referee=Referee(model)).status == "passed"
    (request,) = model.requests
    case = json.loads(request.messages[-1].content)
    assert case == {"question": "What is f(2)?", "right_answers": ["5"], "reply": "It is 5"}


@pytest.mark.parametrize(
    ("reply", "opinion", "vote", "status"),
    [
        ("【Answer】 5", "VERDICT: incorrect", False, "passed"),
        ("【Answer】 25", "VERDICT: correct", True, "failed"),
        ("【Answer】 5", "Hm.", None, "passed"),
    ],
)
def test_a_judge_that_is_always_asked_is_one_vote_of_four(reply, opinion, vote, status):
    verdict = verdict_on(reply, referee=Referee(Scripted(opinion), always=True))
    assert (verdict.signals["judge"], verdict.status) == (vote, status)


@pytest.mark.parametrize(
    ("opinion", "status"),
    [
        ("It looks correct at first.\nVERDICT: correct\nBut no.\n**Verdict:** Incorrect.\n", "failed"),
        ("<think>VERDICT: incorrect</think>Nothing here is incorrect.\r\nVERDICT: correct", "passed"),
        ('The reply says "VERDICT: correct"', "unjudged"),
        ("The reply ends:\n> VERDICT: correct", "unjudged"),
        ("VERDICT: correct or incorrect", "unjudged"),
        ("correct", "unjudged"),
        ("", "unjudged"),
        (Reply(Message("assistant", "VERDICT: correct"), stop="length"), "unjudged"),
        (FatalModelError("bad key"), "unjudged"),
        (Overflow("too long"), "unjudged"),
    ],
)
def test_only_the_judges_own_final_verdict_counts(opinion, status):
    model = Scripted(opinion)
    assert verdict_on("Perhaps 5.\nVERDICT: correct", referee=Referee(model)).status == status
    assert "\n" not in model.requests[0].messages[-1].content


@pytest.mark.parametrize(
    ("reply", "metrics"),
    [
        (" Ann\n", [True, True, True, True]),
        ("Ann did.", [True, False, True, False]),
        ("Let me think.\nAnn", [True, False, True, True]),
        ("Ann?\nNo, Bob.", [True, False, False, False]),
        ("ann", [False, False, False, False]),
    ],
)
def test_the_four_latent_metrics(reply, metrics):
    verdict = verdict_on(reply, "Ann", "name", needle="n")
    assert verdict.metrics == dict(
        zip(["contains", "EM", "lastline_contains", "lastline_EM"], metrics, strict=True)
    )
    assert (verdict.status == "passed") == metrics[0]
    thinking_aloud = verdict_on(reply, "Ann", "name", needle="n", metric="lastline_contains")
    assert (thinking_aloud.status == "passed") == metrics[2]


@pytest.mark.parametrize(
    ("reply", "metric", "strict", "failure"),
    [
        ("**Annie**.", "contains", True, None),
        ("It was __Ann__, who lives there.", "contains", False, None),
        ("Ann\n\nAnnie lives by the tower.", "contains", False, None),
        ("Bob lives elsewhere.\nSo it is Ann.", "lastline_contains", False, None),
        ("Ann lives there.\nI cannot tell.", "lastline_contains", False, "other"),
        ("Ann, Bob, Cy", "contains", False, "other"),
        ("Ann and Bob were both there.", "contains", False, "other"),
        ("【Answer】 Ann or Zed", "contains", False, "other"),
        ("not Ann", "contains", False, "other"),
        ("It isn't **Ann**.", "contains", False, "other"),
        ("It was Anna.", "contains", False, "other"),
        ("It was Bob.", "contains", False, "other_procedure"),
    ],
)
def test_with_rivals_a_reply_must_name_the_right_character_alone(reply, metric, strict, failure):
    foils = [Foil(kind="other_procedure", answer=name) for name in ("Bob", "Cy")]
    verdict = verdict_on(
        reply, "Ann", "name", needle="n", rivals=2, accepted=["Annie"], foils=foils, metric=metric
    )
    assert (verdict.status, verdict.strict, verdict.failure) == (
        "failed" if failure else "passed",
        strict,
        failure,
    )


@pytest.mark.parametrize(
    ("reply", "kind", "answer", "failure", "detail"),
    [
        ("【Answer】 **1,000**", "number", "5", "skipped_stage", "2"),
        ("Not 1000.\n【Answer】 7", "number", "5", "other", None),
        ("", "number", "5", "no_action", "no answer"),
        ("【Answer】 {4}", "set", "{1, 4}", "partial", None),
        ("【Answer】 {4, 7}", "set", "{1, 4}", "other", None),
        ("【Answer】 a; b", "paths", "x/a; x/b", "no_action", None),
        ("【Answer】 x/a; b", "paths", "x/a; x/b", "partial", None),
        ("【Answer】 x/a; y/b", "paths", "x/a; x/b", "other", None),
    ],
)
def test_diagnosis(reply, kind, answer, failure, detail):
    foils = [Foil(kind="skipped_stage", which="2", answer="1000"), Foil(kind="no_action", answer="a; b")]
    verdict = verdict_on(reply, answer, kind, foils=foils)
    assert (verdict.failure, verdict.failure_detail) == (failure, detail)


@pytest.mark.parametrize("answer", ["", " ", None])
def test_an_empty_answer_is_refused(answer):
    with pytest.raises(InputError, match="empty answer"):
        verdict_on("anything", answer)


pieces = st.sampled_from(
    [*"*_`$\\{}()[];,=+.\n 7", "【Answer】", "\\boxed{", "<think>", "</think>", "```", "\ud800"]
)


@given(st.lists(pieces).map("".join), st.sampled_from(["number", "string", "set", "paths", "name"]))
def test_no_reply_passes_without_the_answer(reply, kind):
    verdict = verdict_on(reply, "5", kind)
    assert (verdict.status, verdict.strict) == ("failed", False)


@pytest.mark.parametrize(
    ("answer", "reply", "status"),
    [
        ("depot/my docs/a (1)", "depot/my docs/a (1)", "passed"),
        ("depot/my docs/a (1)", "depot/my docs/a (1); depot/my docs/b (2)", "failed"),
        ("depot/a.h", "depot/a.h.in", "failed"),
        ("depot/a", "depot/a/b", "failed"),
        ("depot/a.h", "depot/a.h. That is all", "passed"),
    ],
)
def test_a_real_path_is_not_found_inside_a_longer_answer(answer, reply, status):
    assert verdict_on(f"【Answer】 {reply}", answer, "paths").status == status


LOGGED = "web/a.pdf; b.pdf; manifest.txt gains: moved a.pdf"


@pytest.mark.parametrize(
    ("answer", "more", "status"),
    [
        (LOGGED, "", "passed"),
        (LOGGED, ". That is all", "passed"),
        (LOGGED, "; manifest.txt gains: moved b.pdf", "failed"),
        (LOGGED, "; manifest.txt gains: moved a.pdf", "failed"),
        (LOGGED, " to web", "failed"),
        (LOGGED, ",web/a.pdf", "failed"),
        ("web/a.pdf; b.pdf", "; manifest.txt gains: moved a.pdf", "failed"),
    ],
)
def test_the_vote_fails_a_log_with_a_line_too_many_or_too_long(answer, more, status):
    assert verdict_on(f"【Answer】 {answer}{more}", answer, "paths").status == status
