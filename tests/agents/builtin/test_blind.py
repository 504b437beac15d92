from collections import Counter

import pytest

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.model import FatalModelError, Request
from rulekeep.tasks.messages import Message

TYPED = (" wxyzq", " k", " abcdef")
BALANCED = (" mmmnnn", " mmmnno", " pq", " nnommx")


def favourites(name, prompt, options=(*TYPED, *BALANCED)):
    scores, _ = builtin_model(name, None, ()).score(prompt, options)
    logprobs = [score.logprob for score in scores]
    return [max(part, key=lambda at: logprobs[at]) for part in (range(3), range(3, 7))]


def test_shortest_chooses_within_each_set():
    assert favourites("shortest", "f(x) =") == [1, 5]


def test_like_others_chooses_the_option_in_the_middle():
    assert favourites("like-others", "f(x) =")[1] == 4


def test_like_query_reads_the_query_and_not_the_examples():
    assert favourites("like-query", "f(wxyzq) = mmmnnn\n\nf(abcdef, pq) =") == [2, 5]


def test_like_others_gains_nothing_from_the_answer_being_in_both_sets():
    assert favourites("like-others", "f(x) =", (" pq", " abcd", " abce", *BALANCED))[1] == 4


def test_ties_fall_evenly():
    options = ([f" {n + k}" for k in range(7)] for n in range(100, 500))
    places = Counter(favourites("shortest", "f(x) =", each)[1] for each in options)
    assert len(places) == 4 and min(places.values()) > 70


def test_they_cannot_chat():
    with pytest.raises(FatalModelError, match="--mode logprob"):
        builtin_model("shortest", None, ()).reply(Request([Message("user", "Hello")]))
