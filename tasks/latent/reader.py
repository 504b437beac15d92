"""The second filter stage: what a model is asked about each chunk, and how its reply is read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.needles import Needle, with_character
from rulekeep.tasks.latent.review import Review, Span

CHUNK_CHARS = 1000
STRIDE_CHARS = 800

_VERDICT = re.compile(r"[\W_]*(?:answer[\W_]+)?(yes|no)(?![^\W_])", re.IGNORECASE)


class Chunk(NamedTuple):
    span: Span
    text: str


def chunks(review: Review, clashes: Clashes) -> Iterator[Chunk]:
    """What is left of each window. Windows stay put, so a later pass rereads only those that changed."""
    for book, text in review.books.items():
        windows: dict[int, list[str]] = defaultdict(list)
        for start, sentence in review.surviving(book, clashes):
            first = max((start - CHUNK_CHARS) // STRIDE_CHARS + 1, 0) * STRIDE_CHARS
            for low in range(first, start + len(sentence), STRIDE_CHARS):
                windows[low].append(sentence[max(low - start, 0) : low + CHUNK_CHARS - start])
        for low, parts in windows.items():
            if left := "".join(parts).strip():
                yield Chunk(Span(book, low, min(low + CHUNK_CHARS, len(text))), left)


def question_batches(needles: Iterable[Needle], size: int) -> list[list[str]]:
    questions = list(dict.fromkeys(with_character(needle.question, "someone") for needle in needles))
    return [questions[start : start + size] for start in range(0, len(questions), size)]


def reader_prompt(text: str, questions: Sequence[str]) -> str:
    listed = "\n".join(f"- {question}" for question in questions)
    which = "the question" if len(questions) == 1 else "any of the questions"
    return (
        f"Passage:\n{text}\n\nQuestions:\n{listed}\n\n"
        f"Does the passage, together with general knowledge, suggest an answer to {which}? "
        "Begin your reply with YES or NO. After YES, give the question and the answer in one line."
    )


def read_verdict(reply: str) -> bool | None:
    """Whether the reader saw a false answer. None if its reply begins with neither word."""
    match = _VERDICT.match(reply)
    return match[1].lower() == "yes" if match else None
