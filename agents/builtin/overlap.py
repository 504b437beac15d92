"""Baselines for latent episodes. They compare words, and know nothing of the world."""

import re
from collections.abc import Sequence
from random import Random

from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.tasks.latent.words import CHARACTERS, CHOICES_LABEL, QUESTION_LABEL, content_words
from rulekeep.tasks.messages import Message, parse_transcript
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.text.sentences import sentences

_CAPITALISED = re.compile(r"\b[^\W\da-z_]\w+")
_KNOWN = frozenset(CHARACTERS)


def most_overlap(query: str, texts: Sequence[str]) -> int:
    """The index of the text that shares most content words with the query."""
    asked = content_words(query)
    return _best([len(asked & content_words(text)) for text in texts], stream(query, *texts))


def oddest(texts: Sequence[str]) -> int:
    """The index of the text whose words are least like those of the others."""
    bags = [content_words(text) for text in texts]
    likeness = [sum(len(bag & other) / max(len(bag | other), 1) for other in bags) for bag in bags]
    return _best([-round(value, 9) for value in likeness], stream(*texts))


class WordOverlap:
    """Names the character whose sentence shares most words with the question."""

    def reply(self, request: Request) -> Reply:
        question, choices, text = _parts(request.messages)
        asked = content_words(question)
        candidates = _with_characters(text, choices)
        if not any(asked & content_words(sentence) for sentence in candidates):
            # A user's needles have names that we do not know, so a close match counts without one.
            close = (s for s in sentences(text) if 2 * len(asked & content_words(s)) >= len(asked))
            candidates += [sentence for sentence in close if _name(sentence, asked)]
        name = _name(candidates[most_overlap(question, candidates)], asked) if candidates else ""
        return _answer(request, name)


class OddOneOut:
    """Ignores the question, and names the character whose sentence is least like the other characters'."""

    def reply(self, request: Request) -> Reply:
        _, choices, text = _parts(request.messages)
        candidates = _with_characters(text, choices)
        return _answer(request, _name(candidates[oddest(candidates)], set()) if candidates else "")


def _best(scores: Sequence[float], rng: Random) -> int:
    """Ties are drawn, because taking the first would measure position."""
    top = max(scores)
    return rng.choice([index for index, score in enumerate(scores) if score == top])


def _parts(messages: Sequence[Message]) -> tuple[str, set[str], str]:
    """The question, the names to choose from if any, and the text before the question."""
    said = [m for message in messages if message.role == "user" for m in _unpacked(message)]
    prompt = "\n\n".join(message.content for message in said)
    text, _, request = prompt.rpartition(QUESTION_LABEL if QUESTION_LABEL in prompt else "\n\n")
    question, _, choices = request.partition(CHOICES_LABEL)
    asking = [line for line in question.split("\n") if "?" in line]
    return " ".join(asking) or question, set(_CAPITALISED.findall(choices.partition("\n")[0])), text


def _unpacked(message: Message) -> list[Message]:
    """A history that was sent as one transcript, as its own messages again."""
    return parse_transcript(message.content) or [message]


def _with_characters(text: str, choices: set[str]) -> list[str]:
    names = choices or _KNOWN
    return [line for line in text.split("\n") if not names.isdisjoint(_CAPITALISED.findall(line))]


def _name(sentence: str, asked: set[str]) -> str:
    """A known character, or else the first capitalised word that neither opens the sentence nor was asked."""
    found = _CAPITALISED.findall(sentence)
    strange = [word for word in found if content_words(word) - asked]
    inner = [word for word in strange if not sentence.startswith(word)]
    return next(iter([word for word in found if word in _KNOWN] or inner or strange), "")


def _answer(request: Request, name: str) -> Reply:
    return Reply(Message("assistant", name or "Nobody"), Usage(input=request.tokens))
