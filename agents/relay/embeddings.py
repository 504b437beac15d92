"""The server's side of OpenAI's Embeddings. An encoder in the harness answers, so they cost nothing."""

import threading
from base64 import b64encode
from functools import cache

from rulekeep.agents.models.wire import Json
from rulekeep.agents.relay import dialect
from rulekeep.tasks.text.embedder import Embed, open_embedder

MAX_TEXTS = 2048
MAX_DIMENSIONS = 8192
_IN_TURN = threading.Lock()
"""A tokenizer serves one thread at a time."""


@cache
def load(name: str) -> Embed:
    return open_embedder(name)


def answer(body: Json, embedder: str) -> Json:
    import numpy as np

    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    if not 0 < len(texts) <= MAX_TEXTS:
        raise ValueError(f"`input` must hold 1 to {MAX_TEXTS} texts")
    if not all(isinstance(text, str) for text in texts):
        raise dialect.Unsupported("embeddings of token ids; send the texts")
    with _IN_TURN:
        vectors = load(embedder)([*map(dialect.string, texts)])
    if not (own := vectors.shape[1]) <= (wanted := body.get("dimensions") or own) <= MAX_DIMENSIONS:
        raise dialect.Unsupported(f"embeddings of {wanted} dimensions; ask for {own} to {MAX_DIMENSIONS}")
    # Zeros change no distance, and fit a store that was made for a larger encoder.
    vectors = np.pad(vectors, ((0, 0), (0, wanted - own))).astype("<f4")
    packed = body.get("encoding_format") == "base64"
    spelt = (b64encode(vector.tobytes()).decode() if packed else vector.tolist() for vector in vectors)
    data = [{"object": "embedding", "index": index, "embedding": one} for index, one in enumerate(spelt)]
    return {
        "object": "list",
        "model": embedder,
        "data": data,
        "usage": {"prompt_tokens": 0, "total_tokens": 0},
    }
