"""Depths, measured afresh on the text that a model receives."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulekeep.tasks.latent.needles import builtin_needles
from rulekeep.tasks.text.haystack import haystack_source, open_haystack
from rulekeep.tasks.text.tokens import get_tokenizer
from support.needles import haystack_of, latent

DISTRACTORS = {needle.id: needle.distractor for needle in builtin_needles()}
INDICES = st.integers(0, 10**6)
POSITIONS = st.none() | st.floats(0, 1)


@pytest.fixture(scope="module")
def haystacks(tmp_path_factory):
    """Generated prose, a book with no full stops, and one with no spaces."""
    rambling = (
        open_haystack(None).passage(Random(0), 50_000).replace("\n", " ").replace(".", ",").replace("?", ",")
    )
    dense = "".join(Random(0).choices("山川田中雨風花月。", k=20_000))
    folders = [tmp_path_factory.mktemp("books") for _ in range(2)]
    for folder, text in zip(folders, (rambling, dense), strict=True):
        (folder / "a.txt").write_text(text, encoding="utf-8")
    return [None, *map(haystack_source, folders)]


@given(INDICES, st.integers(4000, 9000), POSITIONS, st.sampled_from([0, 4]), st.integers(0, 2))
def test_the_needle_lies_within_half_a_percent_of_its_depth(haystacks, index, length, position, rivals, book):
    episode = latent(index, length=length, position=position, rivals=rivals, haystack=haystacks[book])
    before, after = map(get_tokenizer().count, haystack_of(episode).split(episode.key.needle))
    assert before / (before + after) == pytest.approx(episode.dials["needle_depth"], abs=0.005)
    assert before + after == pytest.approx(length, rel=0.01)
    assert episode.key.needle in haystack_of(episode).split("\n")


@settings(max_examples=150)
@given(
    INDICES, st.sampled_from([250, 500, 1000, 4000]), POSITIONS, st.sampled_from([0, 4]), st.integers(0, 2)
)
def test_the_distractor_keeps_its_bounds(haystacks, index, length, position, rivals, book):
    episode = latent(
        index, length=length, position=position, rivals=rivals, haystack=haystacks[book], variant="distractor"
    )
    count, text, distractor = (
        get_tokenizer().count,
        haystack_of(episode),
        DISTRACTORS[episode.dials["needle"]],
    )
    depth, needle = (
        count(text[: text.index(line)]) / count(text) for line in (distractor, episode.key.needle)
    )
    assert 0.2 <= depth <= 0.8
    assert abs(depth - needle) >= 0.2
    assert {distractor, episode.key.needle} <= set(text.split("\n"))
