"""The first filter stage: haystack words that lie near a question's keyword, in spelling or in meaning."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.words import FUNCTION_WORDS, bare_phrase, words

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Embed: TypeAlias = Callable[[Sequence[str]], "NDArray[np.float32]"]
"""Texts -> a vector of length 1 for each."""

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
TOP = 20
FLOOR = 0.6
"""Most keywords have no true neighbour in a book, and their nearest words would cost half its text."""
_SHORTEST_STEM = 4
_BATCH = 256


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


def open_embedder(name: str) -> Embed:
    """A Hugging Face encoder, by name or folder, with its token vectors averaged."""
    try:
        import torch
        from transformers import AutoModel, AutoTokenizer, logging
    except ImportError as error:
        raise InputError(
            "The word stage needs the embeddings extra: pip install '.[embeddings]'. Or pass --no-words."
        ) from error
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the embedder {name!r}: {error}") from error

    def embed(texts: Sequence[str]) -> "NDArray[np.float32]":
        sums = []
        with torch.inference_mode():
            for start in range(0, len(texts), _BATCH):
                part = list(texts[start : start + _BATCH])
                batch = tokenizer(part, padding=True, truncation=True, return_tensors="pt")
                sums.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(sums).float()).numpy()

    return embed
