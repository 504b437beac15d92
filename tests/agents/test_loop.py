import math
from dataclasses import replace
from itertools import pairwise

import pytest

from rulekeep.agents.context import DROPPED
from rulekeep.agents.history import EARLIER
from rulekeep.agents.model import OptionScore, Overflow, Usage
from rulekeep.agents.scaffolds.plain import Full, Window
from rulekeep.agents.session import Session, roll_out
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.problem import Problem
from support.scripted import EVIDENCE, Scripted, as_reply, call, drafts, size

PROBLEM, _ = drafts()


def requests_of(scaffold, *steps):
    sandbox, model = VirtualSandbox(), Scripted(*steps)
    sandbox.load(Tree({"memo.txt": b"some words " * 25}))
    roll_out(PROBLEM, model, scaffold, sandbox, max_turns=99)
    return model.requests


def read(**more):
    return Message("assistant", tool_calls=(call("read_text_file", path="memo.txt"),), **more)


def test_full_shows_everything_and_tokenises_only_the_new_turns(monkeypatch):
    counted, count = [], Session.count
    monkeypatch.setattr(Session, "count", lambda self, text: counted.append(text) or count(self, text))
    first, second = requests_of(Full(), read())
    assert tuple(first.messages) == PROBLEM.messages
    assert "".join(counted) == transcript(second.messages[-2:])


def test_a_window_shows_the_end_of_the_history_and_says_so():
    (request,) = requests_of(Window(budget=2000))
    assert request.messages[1] == EARLIER
    assert tuple(request.messages[-20:]) == PROBLEM.messages[-20:]
    assert EVIDENCE not in transcript(request.messages)
    assert size(request) > 1700


def test_a_window_that_just_holds_the_prompt_drops_nothing():
    assert tuple(requests_of(Window(budget=PROBLEM.tokens))[0].messages) == PROBLEM.messages
    assert EARLIER in requests_of(Window(budget=PROBLEM.tokens - 1))[0].messages


def test_a_window_slides_in_steps_and_sends_no_reasoning_that_was_signed_for_another_prompt():
    requests = requests_of(Window(budget=4000), *(read(reasoning={"turn": n}) for n in range(20)))
    slides = [new for old, new in pairwise(requests) if new.messages[: len(old.messages)] != old.messages]
    assert 1 <= len(slides) <= 4
    assert not any(message.reasoning for request in slides for message in request.messages)


def test_old_results_leave_before_the_agents_own_words():
    last = requests_of(
        Window(budget=1500), read(content="Drafts go to review."), *(read() for _ in range(14))
    )[-1]
    assert [message.content for message in last.messages[2:4]] == ["Drafts go to review.", DROPPED]


def test_a_reply_that_outgrows_the_budget_is_the_agents_own_doing():
    rollout = roll_out(PROBLEM, Scripted(read(content="I ramble. " * 900)), Window(budget=1500))
    assert rollout.ending == "outgrew_window"


def test_a_prompt_that_the_host_cut_and_billed_counts_in_the_cost():
    rollout = roll_out(PROBLEM, Scripted(Overflow("cut", Usage(input=2048))), Full())
    assert (rollout.ending, rollout.usage.input) == ("overflow", 2048)


def test_a_scaffolds_tool_cannot_hide_a_file_tool():
    def move_file() -> str:
        return ""

    with pytest.raises(InputError, match="already a tool named 'move_file'"):
        Session(PROBLEM, Scripted()).offer(move_file)


COMPLETION = Problem(
    "completion", (Message("user", "2, 4, "), Message("user", "6,")), 9, options=(" 8", " 9")
)


class FixedScorer:
    def __init__(self, *scores):
        self.scores = list(scores)

    def score(self, prompt, options):
        if prompt != "2, 4, 6,":
            raise Overflow("too long")
        return self.scores, Usage(input=9)


def test_options_are_scored_on_the_plain_prompt():
    scorer = FixedScorer(OptionScore(-1, 1), OptionScore(-3, 1))
    rollout = roll_out(COMPLETION, scorer, Full())
    assert (rollout.option_scores, rollout.usage.input) == (scorer.scores, 9)
    assert (
        roll_out(replace(COMPLETION, messages=COMPLETION.messages * 2), scorer, Full()).ending == "overflow"
    )


@pytest.mark.parametrize("second", [[], [OptionScore(0, 0)], [OptionScore(math.nan, 1)]])
def test_a_missing_empty_or_undefined_score_is_an_error_and_not_a_choice(second):
    assert roll_out(COMPLETION, FixedScorer(OptionScore(-1, 1), *second), Full()).ending == "error"


def test_a_chat_model_cannot_score_options():
    with pytest.raises(InputError, match="log-probabilities"):
        roll_out(COMPLETION, Scripted(), Full())


@pytest.mark.parametrize(("first", "ending"), [(8192, "overflow"), (7000, "outgrew_window")])
def test_a_cut_that_shows_late_is_not_the_agents_doing_if_the_count_never_grew(first, ending):
    model = Scripted(replace(as_reply(read()), usage=Usage(first)), Overflow("cut", Usage(8192)))
    assert roll_out(PROBLEM, model, Full()).ending == ending
