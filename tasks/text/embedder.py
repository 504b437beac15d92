"""Texts as vectors, by a local encoder."""

import threading
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, TypeAlias

from rulekeep.sandbox.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Embed: TypeAlias = Callable[[Sequence[str]], "NDArray[np.float32]"]
"""Texts -> a vector of length 1 for each."""

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"

_BATCH = 256
_REMEMBERED = 16_384
_IN_TURN = threading.Lock()
"""A tokenizer serves one thread at a time."""


def open_embedder(name: str) -> Embed:
    """A Hugging Face encoder, by name or folder, with its token vectors averaged."""
    try:
        import torch
        from transformers import AutoModel, AutoTokenizer, logging
    except ImportError as error:
        raise InputError(
            "An embedder needs the embeddings extra: pip install '.[embeddings]'. (haystack: or --no-words.)"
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


_opened = cache(open_embedder)


def vectors(embedder: str, texts: Sequence[str]) -> "NDArray[np.float32]":
    """From the process's one copy of the encoder, for any thread."""
    with _IN_TURN:
        return _opened(embedder)(texts)


@lru_cache(_REMEMBERED)
def vector(embedder: str, text: str) -> "NDArray[np.float32]":
    """Embedded alone, since padding shifts the last digits, and a memory must be built alike each time."""
    found: NDArray[np.float32] = vectors(embedder, [text.encode(errors="replace").decode()])[0]
    found.flags.writeable = False
    return found


def check_embedder(name: str) -> None:
    """Raises `InputError` if it cannot be loaded."""
    vector(name, "")
