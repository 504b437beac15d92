"""Texts as vectors, by a local encoder."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from rulekeep.sandbox.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Embed: TypeAlias = Callable[[Sequence[str]], "NDArray[np.float32]"]
"""Texts -> a vector of length 1 for each."""

_BATCH = 256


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
