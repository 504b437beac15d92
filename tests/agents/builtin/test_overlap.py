from statistics import fmean

import pytest

from rulekeep.agents.builtin.overlap import OddOneOut, WordOverlap, most_overlap, oddest
from rulekeep.agents.model import Request
from rulekeep.tasks.latent.words import CHARACTERS
from support.needles import group, haystack_of, latent, needle_file


def answer(model, episode):
    return model.reply(Request(episode.problem.messages)).message.content


def score(model, episodes):
    return fmean(answer(model, episode) == episode.key.answer for episode in episodes)


def test_overlap_solves_every_direct_question():
    assert score(WordOverlap(), [latent(index, length=250, variant="direct") for index in range(290)]) == 1


@pytest.mark.parametrize("rivals", [0, 4])
def test_overlap_solves_the_direct_questions_of_a_users_set(tmp_path, rivals):
    kinds = {"oboe": "reed", "tuba": "brass", "drum": "percussion", "harp": "plucked", "organ": "keyboard"}
    tests = {name: {"input_args": [name, kind]} for name, kind in kinds.items()}
    source = needle_file(tmp_path, group(exclusive=True, tests=tests))
    assert (
        score(WordOverlap(), [latent(i, needles=source, variant="direct", rivals=rivals) for i in range(8)])
        == 1
    )


def test_rivals_hold_both_baselines_and_position_to_chance():
    episodes = [latent(index, length=250) for index in range(580)]
    for model in (WordOverlap(), OddOneOut()):
        assert 0.15 < score(model, episodes) < 0.25
        assert all(answer(model, episode) in haystack_of(episode) for episode in episodes)
    for pick in (min, max):
        texts = [(haystack_of(episode), episode.key.answer) for episode in episodes]
        assert fmean(pick(filter(t.count, CHARACTERS), key=t.index) == name for t, name in texts) < 0.25


def test_without_rivals_naming_the_only_character_works():
    assert score(OddOneOut(), [latent(index, rivals=0) for index in range(20)]) == 1


def test_the_two_measures():
    texts = ["the red barn door", "the red barn roof", "a quiet violin", "the red barn gate"]
    assert most_overlap("Where is the roof?", texts) == 1
    assert oddest(texts) == 2
