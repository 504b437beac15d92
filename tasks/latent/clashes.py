"""Literal clashes: haystack sentences that hold a needle's keyword or a character's name."""

from collections import defaultdict
from collections.abc import Iterable

from rulekeep.tasks.latent.needles import Needle
from rulekeep.tasks.latent.words import CHARACTERS, bare_phrase, content_words, words
from rulekeep.tasks.text.sentences import sentences


class Clashes:
    """Finds phrases as whole words, in the singular or plural, whatever their case and accents."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_first_word: dict[str, set[str]] = defaultdict(set)
        for phrase in map(bare_phrase, filter(content_words, phrases)):
            for form in _forms(phrase):
                self._by_first_word[form.partition(" ")[0]].add(f" {form} ")

    @classmethod
    def of_needles(cls, needles: Iterable[Needle]) -> "Clashes":
        phrases = {phrase for n in needles for phrase in (*n.keywords, *n.characters, *n.gold)}
        return cls([*phrases, *CHARACTERS])

    def found_in(self, text: str) -> bool:
        found = words(text)
        spaced = f" {' '.join(found)} "
        candidates = self._by_first_word.keys() & set(found)
        return any(phrase in spaced for word in candidates for phrase in self._by_first_word[word])

    def remove(self, text: str) -> str:
        """The text without the sentences that clash."""
        while self.found_in(text):
            kept = "".join(s if not self.found_in(s) else "\n" * s.endswith("\n") for s in sentences(text))
            # A phrase can straddle two sentences, and then neither holds it.
            text = "" if kept == text else "\n".join(filter(None, map(str.strip, kept.split("\n"))))
        return text


def _forms(phrase: str) -> set[str]:
    forms = {phrase, f"{phrase}s", f"{phrase}es", phrase.removesuffix("s"), phrase.removesuffix("es")}
    return set(filter(content_words, forms))
