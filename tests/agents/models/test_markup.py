import pytest

from rulekeep.agents.models.markup import call_markup, split_thinking, visible
from rulekeep.judges.text import judge_answer, judge_needle
from rulekeep.tasks.goals import AnswerGoal, NeedleGoal
from rulekeep.tasks.key import Foil

BAR = "\uff5c"
THOUGHTS = [
    "<think>{}</think>",
    "<thought>{}</thought>\n",
    "<reasoning>{}</reasoning>",
    "<seed:think>{}</seed:think>",
    "[THINK]{}[/THINK]",
    "{}[/THINK]",
    "◁think▷{}◁/think▷",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysis{}assistantfinal",
    "<|channel>thought\n{}<channel|>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>",
    "{}\n[BEGIN FINAL RESPONSE]\n",
]


def needle(reply, has_rivals):
    goal = NeedleGoal(answer="Darius", answer_kind="name", metric="contains", needle="x")
    return judge_needle(goal, [Foil(kind="other_procedure", answer="Odette")], reply, has_rivals)


@pytest.mark.parametrize("thought", THOUGHTS)
def test_only_the_final_text_is_graded_in_any_models_markup(thought):
    right, wrong = thought.format("Odette, or not") + "Darius", thought.format("Darius") + "I cannot tell."
    assert (needle(right, True).strict, needle(wrong, False).status) == (True, "failed")
    hidden, shown = split_thinking(right)
    assert (hidden + shown, visible(shown)) == (right, "Darius") and "Odette" not in shown


@pytest.mark.parametrize("opener", ["[THINK]", "<|start|>assistant<|channel|>analysis<|message|>", "◁think▷"])
def test_a_thought_that_never_ends_is_no_answer(opener):
    assert visible(f"{opener}Darius") == split_thinking(f"{opener}Darius")[1] == ""


@pytest.mark.parametrize(
    "reply",
    [
        "答案是Darius。",
        "答案\uff1a**Darius**",
        "答えはDariusです。",
        "【答案】Darius",
        "<|begin_of_box|>Darius<|end_of_box|>",
        f"Darius<{BAR}end▁of▁sentence{BAR}>",
        *(
            f"Darius{end}"
            for end in ("<|im_end|>", "<|eot_id|>", "</s>", "<end_of_turn>\n", "<|end|>", "<|return|>")
        ),
    ],
)
def test_a_right_answer_in_another_language_or_among_special_tokens_is_right(reply):
    assert (needle(reply, True).status, needle(reply, True).strict) == ("passed", True)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("去过那里的是Darius。", "passed"),
        ("答案不是Darius。", "failed"),
        ("答案是Darius或Odette。", "failed"),
    ],
)
def test_a_name_in_a_chinese_sentence(reply, status):
    assert needle(reply, True).status == status


@pytest.mark.parametrize(
    ("answer", "kind", "reply", "right"),
    [
        ("{9, 18, 27}", "set", "【Answer】{9、18、27}", True),
        ("{9, 18, 27}", "set", "【Answer】{9、18}", False),
        ("570", "number", "所以答案是 570。", True),
        ("570", "number", "答案是570 (或571)", False),
        ("<|ab|>", "string", "【Answer】<|ab|><|im_end|>", True),
    ],
)
def test_values(answer, kind, reply, right):
    assert judge_answer(AnswerGoal(answer=answer, answer_kind=kind), [], reply, "", None).strict is right


@pytest.mark.parametrize(
    ("text", "whose"),
    [
        (f'<{BAR}DSML{BAR}invoke name="move_file">', "DeepSeek"),
        (f"<{BAR}tool▁calls▁begin{BAR}>", "DeepSeek"),
        ("<|tool_call_begin|>functions.move_file:0", "Kimi"),
        ("[TOOL_CALLS]move_file[ARGS]{}", "Mistral"),
        ("<|channel|>commentary to=functions.move_file", "gpt-oss"),
        ("<|tool_call>call:move_file{}", "Gemma"),
        ("<minimax:tool_call>", "MiniMax"),
        ("<|python_tag|>move_file()", "Llama"),
        ("<function=move_file>", "Qwen"),
        ("<tool_call>move_file<arg_key>", "GLM"),
        ('{"name": "move_file", "parameters": {}}', "JSON"),
    ],
)
def test_a_call_is_known_by_its_markup(text, whose):
    assert whose in call_markup(text) == call_markup({"reasoning_details": [{"text": f"So. {text}"}]})


def test_talk_of_a_tool_is_no_call():
    assert call_markup('I used move_file, a function, on {"name": "a.txt"}.') is None
