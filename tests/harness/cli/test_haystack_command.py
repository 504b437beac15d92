import numpy as np
import pytest

from rulekeep.agents.model import ModelError
from rulekeep.cli import haystack, main
from rulekeep.plugins import Plugin, load_registry
from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.reader import chunks, read_verdict
from rulekeep.tasks.latent.review import open_review
from rulekeep.tasks.text.books import read_books
from support.needles import needle_file
from support.scripted import Responder

NEAR = "Mr Hale owned a trumpet."
SPELT = "The shop sold brassware."
LITERAL = "Bert had lost his tuba."
HIDDEN = "Miss Gale blew reveille."
FILLER = [f"Filler sentence {number} is here, and it is quite dull." for number in range(200)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on one book, with an embedder to which only a trumpet is like brass."""
    (tmp_path / "books").mkdir()
    lines = [*FILLER[:50], NEAR, SPELT, LITERAL, *FILLER[50:120], HIDDEN, *FILLER[120:]]
    (tmp_path / "books" / "a tale.txt").write_text("\n\n".join(lines))
    needle_file(tmp_path)
    monkeypatch.chdir(tmp_path)
    meanings = {"brass": 0, "trumpet": 0, "woodwind": 1}
    monkeypatch.setattr(
        haystack, "open_embedder", lambda _: lambda ws: np.eye(3)[[meanings.get(w, 2) for w in ws]]
    )
    return lambda *flags: main(["haystack", "books", "--needles", "needles.json", *flags])


@pytest.fixture
def reader(monkeypatch):
    model = Responder(
        lambda request: "**Yes**: \x1b[2J\nkeep" if HIDDEN in request.messages[0].content else "No."
    )
    registry = load_registry([Plugin(models={"reader": lambda settings: model})])
    monkeypatch.setattr(haystack, "load_registry", lambda paths: registry)
    return model


READ = ("--reader", "plugin/reader")


def cleaned(run, folder="clean"):
    assert run("--apply", folder) == 0
    return read_books(folder)["a tale.txt"].split("\n")


def test_the_word_stage_drops_near_words_and_literal_clashes_only(run):
    assert run() == 0
    assert cleaned(run) == [*FILLER[:120], HIDDEN, *FILLER[120:]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_persons_edits_survive_another_pass(run, tmp_path, encoding):
    run()
    review = tmp_path / "review.txt"
    edited = review.read_text().replace("drop word trumpet", "KEEP word Trumpet") + "drop word reveille"
    edited += "\nDrop Passage 'A TALE.txt' 0 1"
    review.write_bytes(edited.replace("\n", "\r\n").encode(encoding))
    assert run() == 0
    assert set(cleaned(run)) == {*FILLER[1:], NEAR}


def test_the_reader_is_repeated_until_clean_and_no_reply_is_bought_twice(run, reader, capsys, tmp_path):
    assert run(*READ) == 0
    first = len(reader.requests)
    assert "1 flagged, 0 unclear" in capsys.readouterr().out
    assert "\x1b" not in (tmp_path / "review.txt").read_text()
    assert run(*READ) == 0
    assert "0 flagged, 0 unclear" in capsys.readouterr().out
    assert first > 10 and len(reader.requests) == first + 2  # The dropped chunk's two neighbours.
    left = cleaned(run)
    assert HIDDEN not in left and len(left) > 175


def test_a_failed_reader_resumes_where_it_stopped(run, reader, capsys):
    respond = reader.respond
    reader.respond = lambda request: respond(request) if len(reader.requests) < 6 else ModelError("down")
    assert run(*READ, "--concurrency", "1") == 1
    assert "Repeat the command" in capsys.readouterr().err
    reader.respond = respond
    assert run(*READ) == 0
    prompts = [request.messages[0].content for request in reader.requests]
    assert len(prompts) == len(set(prompts)) + 1


def test_an_unreadable_reply_goes_to_review(run, reader, capsys):
    reader.respond = lambda request: "Nothing comes to mind."
    run(*READ, "--sample", "3")
    assert "0 flagged, 3 unclear, 0 clean" in capsys.readouterr().out
    run(*READ, "--sample", "3")
    assert len(reader.requests) == 3


def test_a_dry_run_counts_calls_and_makes_none(run, reader, capsys, tmp_path):
    assert run(*READ, "--dry-run", "--sample", "4", "--questions-per-call", "1") == 0
    assert "4 chunks, 8 calls" in capsys.readouterr().out
    assert not reader.requests and not list(tmp_path.glob("review*"))


def test_chunks_are_1000_characters_at_a_stride_of_800(tmp_path):
    text = " ".join(FILLER)
    found = list(chunks(open_review(tmp_path / "none", {"a": text}), Clashes([])))
    assert [chunk.text for chunk in found] == [text[n : n + 1000].strip() for n in range(0, len(text), 800)]


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [("NO", False), ("Answer: no.", False), ("_Yes_, but no", True), ("Nobody", None), ("", None)],
)
def test_only_the_opening_word_is_the_verdict(reply, verdict):
    assert read_verdict(reply) is verdict


@pytest.mark.parametrize(
    "line",
    [
        "dorp word a",
        "drop word two words",
        "drop word 'a",
        "drop passage b.txt 1 2",
        "drop passage 'a tale.txt' 200 100",
        "drop passage 'a tale.txt' 99000 99100",
    ],
)
def test_a_bad_line_is_named(run, tmp_path, capsys, line):
    run()
    review = tmp_path / "review.txt"
    review.write_text(review.read_text() + line)
    assert run("--apply", "clean") == 2
    assert f"review.txt, line {review.read_text().count(chr(10)) + 1}: " in capsys.readouterr().err


def test_nothing_of_the_users_is_overwritten(run, tmp_path, capsys):
    assert run("--apply", "clean") == 2
    run()
    assert run("--apply", "books") == run("--review", "needles.json") == 2
    (tmp_path / "books" / "more.txt").write_text("Another tale.")
    assert run() == 2
    errors = capsys.readouterr().err
    assert all(cause in errors for cause in ("no review file", "not an empty", "not a review", "other books"))


@pytest.mark.weights
def test_a_real_embedder_finds_the_trumpet(run, monkeypatch, tmp_path):
    monkeypatch.undo()
    monkeypatch.chdir(tmp_path)
    assert run("--top", "2", "--min-similarity", "0.4") == 0
    assert NEAR not in (left := cleaned(run)) and FILLER[0] in left
