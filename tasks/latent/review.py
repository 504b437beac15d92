"""The review file: what the filter found in a haystack, and what a person decided about each finding."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.words import words
from rulekeep.tasks.text.books import books_digest
from rulekeep.tasks.text.sentences import sentences
from rulekeep.tasks.text.textfile import read_text

REVIEW_FORMAT = 1

_HEADER = """\
# Change `drop` to `keep` to keep a finding; a deleted line is found again. You can add lines too.
#   drop word WORD                 drops every sentence that holds the word
#   drop passage BOOK START END    drops every sentence that reaches into those characters
# Sentences with a needle's own keyword or character are always dropped, and are not listed.
"""
_ACTIONS = {"drop": True, "keep": False}


class Span(NamedTuple):
    """Characters of a book, counted after it has been unwrapped."""

    book: str
    start: int
    end: int


class Sentence(NamedTuple):
    start: int
    text: str


@dataclass
class Review:
    """Word or span -> whether to drop it. Findings are only ever appended, so a person's edits stay."""

    path: Path
    books: Mapping[str, str]
    words: dict[str, bool] = field(default_factory=dict)
    spans: dict[Span, bool] = field(default_factory=dict)

    def add_word(self, word: str, note: str) -> bool:
        """Whether the finding is new."""
        if new := word not in self.words:
            self.words[word] = True
            self._append(f"drop word {word:<20} {_comment(note)}")
        return new

    def add_span(self, span: Span, notes: Iterable[str]) -> bool:
        if new := span not in self.spans:
            self.spans[span] = True
            line = f"drop passage {shlex.quote(span.book)} {span.start} {span.end}"
            self._append("\n".join(["", line, *map(_comment, notes)]))
        return new

    def surviving(self, book: str, clashes: Clashes) -> Iterator[Sentence]:
        """The sentences of a book that nothing drops."""
        dropped_words = {word for word, drop in self.words.items() if drop}
        spans = sorted((s for s, drop in self.spans.items() if drop and s.book == book), reverse=True)
        end = 0
        for text in sentences(self.books[book]):
            start, end = end, end + len(text)
            while spans and spans[-1].end <= start:
                spans.pop()
            in_span = bool(spans) and spans[-1].start < end
            if not in_span and dropped_words.isdisjoint(words(text)) and not clashes.found_in(text):
                yield Sentence(start, text)

    def filtered(self, book: str, clashes: Clashes) -> str:
        """The text that is left, with a blank line between paragraphs."""
        parts, done, text = [], 0, self.books[book]
        for start, sentence in self.surviving(book, clashes):
            parts += ["\n" * ("\n" in text[done:start]), sentence]
            done = start + len(sentence)
        return "\n\n".join(filter(None, map(str.strip, "".join(parts).split("\n"))))

    def prepare(self) -> None:
        """Leaves a file that can be appended to, whatever encoding and last line an editor gave it."""
        text = f"{_HEADER}format {REVIEW_FORMAT}\nhaystack {books_digest(self.books)}\n\n"
        if self.path.exists():
            text = read_text(self.path).removesuffix("\n") + "\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(self.path.name + ".new")
        draft.write_text(text, encoding="utf-8")
        draft.replace(self.path)

    def _append(self, entry: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(entry + "\n")


def open_review(path: Path, books: Mapping[str, str]) -> Review:
    """The decisions in a file, or none if there is no such file yet."""
    review = Review(path, books)
    if not path.exists():
        return review
    lines = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        with _blaming(path, number):
            if parts := shlex.split(line, comments=True):
                lines.append((number, parts))
    opening = [" ".join(parts).lower() for _, parts in lines[:2]]
    if opening[:1] != [f"format {REVIEW_FORMAT}"]:
        raise InputError(f"{path} is not a review file of format {REVIEW_FORMAT}. Give another --review.")
    if opening[1:] != [f"haystack {books_digest(books)}"]:
        raise InputError(f"{path} was written for other books, or they have changed. Give another --review.")
    for number, parts in lines[2:]:
        with _blaming(path, number):
            _decide(review, parts)
    return review


@contextmanager
def _blaming(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}") from error


def _decide(review: Review, parts: list[str]) -> None:
    drop = _ACTIONS.get(parts[0].lower())
    match [*map(str.lower, parts[1:2]), *parts[2:]]:
        case ["word", word] if drop is not None and len(words(word)) == 1:
            review.words[words(word)[0]] = drop
        case ["passage", book, start, end] if drop is not None and start.isdecimal() and end.isdecimal():
            review.spans[_span(review.books, book, int(start), int(end))] = drop
        case _:
            raise ValueError("write `drop` or `keep`, then `word WORD` or `passage BOOK START END`.")


def _span(books: Mapping[str, str], name: str, start: int, end: int) -> Span:
    book = name if name in books else next((b for b in books if b.casefold() == name.casefold()), None)
    if book is None:
        raise ValueError(f"the haystack has no book {name!r}. Give a file name, such as {min(books)!r}.")
    if not start < min(end, len(books[book])):
        raise ValueError(f"START must be below END, and below the book's {len(books[book])} characters.")
    return Span(book, start, end)


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)
