import re
import textwrap
from random import Random

import pytest

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.text import books
from rulekeep.tasks.text.haystack import haystack_source, open_haystack
from rulekeep.tasks.text.sentences import sentences

PROSE = open_haystack(None)


def story(name, paragraphs=40):
    return [
        " ".join(f"The {name} told tale {p} part {s} at the café." for s in range(5))
        for p in range(paragraphs)
    ]


def shelf(folder, **files):
    folder.mkdir()
    for name, content in files.items():
        (folder / f"{name}.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return haystack_source(folder)


def test_sentences_end_at_stops_but_not_at_titles_or_initials():
    text = 'Mr. J. Hale left. "Why?" she asked. "So did I." Then rain\nfell. 雨。風'
    expected = [
        "Mr. J. Hale left. ",
        '"Why?" she asked. ',
        '"So did I." ',
        "Then rain\n",
        "fell. ",
        "雨。",
        "風",
    ]
    assert sentences(text) == expected


def test_prose_is_varied_seeded_and_free_of_digits_and_names():
    text = PROSE.passage(Random(1), 200_000)
    assert text == PROSE.passage(Random(1), 200_000) != PROSE.passage(Random(2), 200_000)
    assert not re.search(r"[\d{}%]|\n\n", text)
    assert all(s[0].isupper() and s[1:] == s[1:].lower() for s in sentences(text))
    assert len(set(sentences(text))) > 0.8 * len(sentences(text))


@pytest.mark.parametrize("chars", [1, 300, 1000, 7000])
@pytest.mark.parametrize("from_books", [False, True])
def test_a_passage_is_whole_sentences_of_about_the_size_asked(tmp_path, chars, from_books):
    source = shelf(tmp_path / "b", a="\n\n".join(story("monk"))) if from_books else None
    for seed in range(30):
        passage = open_haystack(source).passage(Random(seed), chars)
        assert passage[0].isupper() and passage[-1] in ".?"
        assert abs(len(passage) - chars) < 200


def test_snippets_come_from_every_book(tmp_path):
    source = shelf(tmp_path / "b", a="\n\n".join(story("monk")), b="\n\n".join(story("nun")))
    haystack = open_haystack(source)
    assert set(re.findall("monk|nun", haystack.passage(Random(0), 20_000))) == {"monk", "nun"}
    assert haystack.label == f"books-{source.sha256[:8]}"


def test_a_gutenberg_download_is_the_same_haystack_as_its_plain_text(tmp_path):
    wrapped = "\n\n".join(textwrap.fill(paragraph, 70) for paragraph in story("monk"))
    download = (
        "The Project Gutenberg eBook of Tales\n\n*** START OF THE PROJECT GUTENBERG EBOOK LONG\nTALES ***\n\n"
        f"{wrapped}\n\n*** END OF THE PROJECT GUTENBERG EBOOK TALES ***\nThe licence.\n"
    ).replace("\n", "\r\n")
    copies = ["\n".join(story("monk")), download.encode("utf-8-sig"), download.encode("cp1252")]
    assert len({shelf(tmp_path / str(n), a=copy).sha256 for n, copy in enumerate(copies)}) == 1
    assert books.read_books(tmp_path / "2") == {"a.txt": "\n".join(story("monk"))}


@pytest.mark.parametrize("text", ["word " * 2000, "字" * 5000])
def test_text_without_sentences_still_gives_passages(tmp_path, text):
    assert 900 < len(open_haystack(shelf(tmp_path / "b", a=text)).passage(Random(0), 1000)) < 1500


def test_bad_folders_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        haystack_source(tmp_path / "absent")
    with pytest.raises(InputError, match=r"no \.txt files"):
        haystack_source(tmp_path)
    with pytest.raises(InputError, match="under 1,000 characters"):
        shelf(tmp_path / "thin", a="Too little.")
    monkeypatch.setattr(books, "MAX_FOLDER_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        shelf(tmp_path / "fat", a="word " * 500)


def test_books_that_changed_are_refused(tmp_path):
    source = shelf(tmp_path / "b", a="\n\n".join(story("monk")))
    (tmp_path / "b" / "MORE.TXT").write_text("Another tale.")
    with pytest.raises(InputError, match="have changed"):
        open_haystack(source)
