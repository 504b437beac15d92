"""Our own needle set."""

from itertools import permutations
from pathlib import Path
from random import Random

import pytest

from rulekeep.tasks.latent.associations import KINDS
from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.dials import MAX_RIVALS
from rulekeep.tasks.latent.needles import builtin_needles
from rulekeep.tasks.latent.rouge import mean_rouge, rouge_precision
from rulekeep.tasks.latent.words import CHARACTERS, content_words
from rulekeep.tasks.text import prose

NEEDLES = builtin_needles()
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def test_the_set_is_wide():
    assert len({(needle.keywords[0], needle.asked) for needle in NEEDLES}) == 145
    assert len({needle.id for needle in NEEDLES}) == len(NEEDLES) == 290
    assert len(KINDS) == 8
    assert {(n.hops, n.order) for n in NEEDLES} == {(h, o) for h in (1, 2) for o in ("default", "inverted")}


def test_order_says_whether_the_character_comes_first():
    for needle in NEEDLES:
        character_first = needle.text.index("{CHAR}") < needle.text.index(needle.keywords[0])
        assert character_first == (needle.order == "default"), needle.id


def test_literal_overlap_is_no_more_than_the_papers():
    rouge = mean_rouge((needle.question, needle.text) for needle in NEEDLES)
    assert rouge.one <= 0.069 and rouge.two <= 0.002


@every_kind
def test_no_question_shares_a_content_word_with_a_needle_of_its_kind(kind):
    needles = [needle for needle in NEEDLES if needle.association == kind.name]
    asked = set().union(*(content_words(needle.question) for needle in needles))
    assert not asked & set().union(*(content_words(needle.text) for needle in needles))
    assert not content_words(kind.tie) & content_words(" ".join(kind.asks))


@every_kind
def test_links_are_unique_and_free_of_spelling_clues(kind):
    things = [thing for link in kind.links for thing in (link.keyword, *link.associated)]
    assert len(set(things)) == len(things)
    for link in kind.links:
        for word in content_words(link.keyword):
            pieces = {word[start : start + 4] for start in range(len(word) - 3)}
            assert not any(piece in " ".join(link.associated).lower() for piece in pieces), link


@every_kind
def test_every_hop_has_enough_rivals(kind):
    for hop in range(len(kind.questions)):
        assert sum(len(link.associated) > hop for link in kind.links) > MAX_RIVALS


def test_no_name_lies_inside_another_or_in_a_needle():
    assert not any(a.lower() in b.lower() for a, b in permutations(CHARACTERS, 2))
    assert not any(name in needle.text + needle.question for name in CHARACTERS for needle in NEEDLES)


def test_generated_prose_holds_no_keyword_or_name():
    clashes = Clashes.of_needles(NEEDLES)
    assert not clashes.found_in(Path(prose.__file__).with_suffix(".toml").read_text())
    assert not clashes.found_in(prose.Prose().passage(Random(0), 500_000))


def test_clashes_are_whole_words_in_any_case_number_and_accent():
    clashes = Clashes(["the Café Noir", "grapes", "ape", "the"])
    text = "A CAFE noir opened. The apex held. One grape fell.\nApes sat.\nThe noir café shut."
    assert clashes.remove(text) == "The apex held.\nThe noir café shut."
    assert clashes.remove("We left the café. Noir was next.") == ""


def test_rouge_by_hand():
    assert rouge_precision("Who fed the the cat?", "The cat was fed.") == pytest.approx((3 / 5, 1 / 4, 2 / 5))
    assert rouge_precision("", "Anything.") == (0, 0, 0)


@pytest.mark.extra("rouge_score")
def test_rouge_agrees_with_the_reference_package():
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"])
    for needle in NEEDLES:
        for question in (needle.question, needle.direct):
            reference = [score.precision for score in scorer.score(needle.text, question).values()]
            assert rouge_precision(question, needle.text) == pytest.approx(reference)
