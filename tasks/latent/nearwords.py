"""The first filter stage: haystack words that lie near a question's keyword, in spelling or in meaning."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.words import FUNCTION_WORDS, bare_phrase, words
from rulekeep.tasks.text.embedder import Embed

TOP = 20
FLOOR = 0.6
"""Most keywords have no true neighbour in a book, and their nearest words would cost half its text."""
_SHORTEST_STEM = 4


class NearWord(NamedTuple):
    word: str
    keyword: str
    similarity: float
    uses: int

    @property
    def note(self) -> str:
        return f"near {self.keyword} ({self.similarity:.2f}); uses: {self.uses:,}"


def near_words(
    texts: Iterable[str], keywords: Iterable[str], clashes: Clashes, embed: Embed, top: int, floor: float
) -> Iterator[NearWord]:
    """For each keyword, the `top` nearest words no less similar than `floor`, and all that begin with it."""
    uses = Counter(word for text in texts for word in words(text))
    vocabulary = sorted(
        w for w in uses if w.isalpha() and w not in FUNCTION_WORDS and not clashes.found_in(w)
    )
    stems = sorted({bare_phrase(keyword) for keyword in keywords})
    if not vocabulary or not stems:
        return
    vocabulary.sort(key=len)  # Words of like length waste little of a batch on padding.
    vectors = embed(vocabulary)
    for stem, vector in zip(stems, embed(stems), strict=True):
        similarity = vectors @ vector
        nearest = [int(n) for n in (-similarity).argsort(kind="stable")[:top] if similarity[n] >= floor]
        spelt = [
            n for n, word in enumerate(vocabulary) if len(stem) >= _SHORTEST_STEM and word.startswith(stem)
        ]
        for number in dict.fromkeys([*nearest, *spelt]):
            yield NearWord(vocabulary[number], stem, float(similarity[number]), uses[vocabulary[number]])
