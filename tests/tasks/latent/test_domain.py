import os
import subprocess
import sys
from collections import Counter

import pytest

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.errors import TooShort
from rulekeep.tasks.generate import build, minimum_length, resolve
from rulekeep.tasks.latent.dials import read_options
from rulekeep.tasks.latent.needles import builtin_needles
from rulekeep.tasks.latent.sweeps import trial_at
from rulekeep.tasks.latent.words import CHARACTERS
from rulekeep.tasks.text.haystack import haystack_source
from rulekeep.tasks.text.tokens import get_tokenizer
from support.needles import haystack_of, latent, latent_spec


def names_in(text):
    return {name for name in CHARACTERS if name in text}


def trials(count, needles=None, **settings):
    spec = latent_spec(**settings)
    return [
        trial_at(spec, read_options(spec.options), needles or builtin_needles(), 1, i) for i in range(count)
    ]


@pytest.mark.parametrize("index", range(5))
def test_episodes_are_paired_across_lengths_and_conditions(index):
    settings = [
        {"length": 250},
        {"length": 4000},
        {"condition": "zero-distance"},
        {"condition": "zero-example"},
    ]
    episodes = [latent(index, **one) for one in settings]
    assert len({(e.pair, e.key.needle, e.key.answer, e.key.foils, e.problem.request) for e in episodes}) == 1
    assert len({episode.id for episode in episodes}) == 4
    for episode in episodes:
        rivals = {foil.answer for foil in episode.key.foils}
        shown = episode.spec.condition != "zero-example"
        assert len(rivals) == episode.key.certificate.rivals == 4
        assert names_in(episode.problem.text) == rivals | ({episode.key.answer} if shown else set())
        assert (
            (episode.key.needle in haystack_of(episode).split("\n"))
            == shown
            == episode.key.certificate.determined
        )
    assert len(haystack_of(episodes[2]).split("\n")) == 5


def test_variants_ask_about_the_same_needle():
    plain, direct, reasoned = (latent(variant=v) for v in ("latent", "direct", "chain-of-thought"))
    assert plain.problem.history == direct.problem.history == reasoned.problem.history
    assert (plain.key.metric, reasoned.key.metric) == ("contains", "lastline_contains")
    assert "three sentences" in reasoned.problem.request.content
    [needle] = [needle for needle in builtin_needles() if needle.id == direct.dials["needle"]]
    assert needle.keywords[0] in direct.key.question and needle.keywords[0] not in plain.key.question


@pytest.mark.parametrize("rivals", [0, 4])
def test_multiple_choice_lists_four_names_in_any_order(rivals):
    places = Counter()
    for index in range(120):
        episode = latent(index, condition="zero-distance", variant="multiple-choice", rivals=rivals)
        listed = sorted(names_in(episode.problem.request.content), key=episode.problem.request.content.index)
        assert len(listed) == 4
        assert len(names_in(haystack_of(episode)) & set(listed)) == (4 if rivals else 1)
        places[listed.index(episode.key.answer)] += 1
    assert min(places[place] for place in range(4)) >= 18


def test_a_full_sweep_holds_every_combination_once():
    drawn = trials(3 * 26 * 5, builtin_needles()[:3])
    assert len(set(drawn)) == len(drawn)
    assert sorted({trial.depth for trial in drawn}) == [step / 25 for step in range(26)]
    assert {trial.haystack for trial in drawn} == set(range(5))


def test_a_short_run_is_spread_over_pairs_and_depths():
    assert len({t.needle for t in trials(26)}) == len({t.depth for t in trials(26)}) == 26
    assert len({trial.depth for trial in trials(50, length=64_000)}) == 11
    assert {trial.depth for trial in trials(9, position=0.3)} == {0.3}


@pytest.mark.parametrize("length", [4000, 32_000])
def test_the_last_2k_sweep_is_the_same_at_every_length(length):
    distances = {round((1 - trial.depth) * length) for trial in trials(51, length=length, sweep="last-2k")}
    assert distances == set(range(0, 2001, 40))
    episode = latent(length=length, sweep="last-2k")
    text = haystack_of(episode)
    first_name = min(map(text.index, names_in(text)))
    assert get_tokenizer().count(text[first_name:]) < 2200


def test_the_key_says_where_the_needle_lies():
    count = get_tokenizer().count
    for index in range(8):
        episode = latent(index, length=2000)
        [evidence], text = episode.key.evidence, episode.problem.text
        before, after = text.split(episode.key.needle)
        assert episode.problem.tokens == count(text)
        assert episode.key.needle in episode.problem.messages[evidence.messages[0]].content
        assert evidence.tokens[0] == pytest.approx(count(before), abs=2)
        assert episode.dials["distance"] == pytest.approx(count(after.rpartition("User: ")[0]), abs=3)


def test_further_queries_ask_about_the_rivals():
    spec = latent_spec()
    episodes = build(spec, 1, 0, queries=5)
    assert episodes[0] == build(spec, 1, 0)[0]
    assert len({(episode.history, episode.problem.messages[:-1]) for episode in episodes}) == 1
    assert {episode.key.answer for episode in episodes} == names_in(haystack_of(episodes[0]))
    assert len({episode.key.question for episode in episodes}) == 5
    with pytest.raises(InputError, match="needs at least 5 rivals"):
        build(spec, 1, 0, queries=6)


def test_a_short_length_is_refused_with_a_minimum_that_works():
    with pytest.raises(TooShort) as refusal:
        latent(length=10)
    assert refusal.value.minimum == minimum_length(latent_spec(length=10), 1, 0)
    assert len(names_in(haystack_of(latent(length=refusal.value.minimum)))) == 5


def test_literal_clashes_leave_a_book_haystack(tmp_path):
    (tmp_path / "a.txt").write_text(
        "The rain fell. They sailed for PARIS. Then Keiko waved. Two dogs barked. " * 99
    )
    episode = latent(haystack=haystack_source(tmp_path), rivals=0)
    assert set(haystack_of(episode).replace(episode.key.needle, "").split()) == {"The", "rain", "fell."}
    assert episode.dials["haystack"].startswith("books-")
    (tmp_path / "a.txt").write_text("They sailed for Paris. " * 99)
    with pytest.raises(InputError, match="Nearly every sentence"):
        latent(haystack=haystack_source(tmp_path))


def test_equal_cells_resolve_alike():
    spelt_out = latent_spec(
        task="revision", variant="Latent", rivals="4", families=("Sport", "dish"), form="text"
    )
    assert (
        resolve(spelt_out) == resolve(latent_spec(families=("dish", "sport"))) == resolve(resolve(spelt_out))
    )


def test_settings_narrow_the_needles():
    drawn = [
        latent(i, condition="zero-distance", families=("novel",), hops=2, order="inverted") for i in range(13)
    ]
    assert {(e.dials["association"], e.dials["hops"], e.dials["order"]) for e in drawn} == {
        ("novel", 2, "inverted")
    }
    assert len({episode.dials["needle"] for episode in drawn}) == 13


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"varient": "direct"}, "Did you mean 'variant'"),
        ({"variant": "drect"}, "Did you mean 'direct'"),
        ({"rivals": 2}, "4 to 9 rivals"),
        ({"depths": 1}, "depths = 1"),
        ({"families": ("novels",)}, "Did you mean 'novel'"),
        ({"families": ("sport",), "hops": 2}, "No needle has"),
        ({"only": "nothing"}, "'nothing', which the needle set lacks"),
        ({"form": "completion"}, "no completion form"),
        ({"position": 0.5, "sweep": "last-2k"}, "A position fixes"),
        ({"length": None}, "needs a length"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolve(latent_spec(**settings))


def test_another_process_builds_the_same_bytes():
    script = "from support.needles import latent; print(latent(7, variant='distractor'))"
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert printed.stdout == f"{latent(7, variant='distractor')}\n"
    assert latent(7, seed=2).problem != latent(7).problem
