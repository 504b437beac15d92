"""The file-system domain for models without tools."""

from random import Random

import pytest

from rulekeep.tasks.fs.files import File
from rulekeep.tasks.fs.text_form import TextWriter, spell_answer
from rulekeep.tasks.rules import Example, Showing
from support.answering import answered
from support.episodes import episode

BEFORE = [(File(path, path, 300, "open"),) for path in ("d.txt", "c.txt", "b.txt", "a.txt")]
AFTER = [
    BEFORE[0],
    (),
    (BEFORE[2][0], BEFORE[2][0]._replace(path="old/b.txt")),
    (BEFORE[3][0]._replace(path="z/a.txt"),),
]


def test_an_answer_follows_the_order_of_the_request():
    assert spell_answer(BEFORE, AFTER) == "z/a.txt; b.txt + old/b.txt; deleted; d.txt"


def test_a_showing_gives_each_file_with_its_facts_and_its_fate():
    showing = Showing("tidy", [*map(Example, BEFORE, AFTER)])
    [message] = TextWriter(None, completion=True, latent=False).showing(showing, Random(0)).messages
    assert message.content.strip().splitlines() == [
        'A batch went through "tidy".',
        "- a.txt (300 bytes, status open) -> z/a.txt",
        "- b.txt (300 bytes, status open) -> b.txt + old/b.txt",
        "- c.txt (300 bytes, status open) -> deleted",
        "- d.txt (300 bytes, status open) -> stays",
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"families": ["copy"]},
        {"families": ["delete"]},
        {"families": ["keep-newest"]},
        {"task": "composition", "depth": 4},
        {"task": "revision", "edits": 2, "revision": "patch", "complexity": 2},
    ],
)
def test_it_asks_in_words_for_just_the_tree_that_the_tools_must_make(settings):
    words, tools = episode(form="text", **settings), episode(**settings)
    batch = tools.key.batch + "/"
    goal = {
        p.removeprefix(batch) for p, content in tools.key.goal_tree.items() if content and p.startswith(batch)
    }
    assert {*words.key.answer.replace(" + ", "; ").split("; ")} - {"deleted"} == goal
    assert not words.problem.tools and words.pair == tools.pair
    assert answered(words).strict and answered(episode(form="completion", **settings)).status == "passed"
