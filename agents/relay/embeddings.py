"""The server's side of OpenAI's Embeddings. An encoder in the harness answers, so they cost nothing."""

from base64 import b64encode

from rulekeep.agents.models.wire import Json
from rulekeep.agents.relay import dialect
from rulekeep.tasks.text.embedder import vectors

MAX_TEXTS = 2048
MAX_DIMENSIONS = 8192


def answer(body: Json, embedder: str) -> Json:
    import numpy as np

    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    if not 0 < len(texts) <= MAX_TEXTS:
        raise ValueError(f"`input` must hold 1 to {MAX_TEXTS} texts")
    if not all(isinstance(text, str) for text in texts):
        raise dialect.Unsupported("embeddings of token ids; send the texts")
    found = vectors(embedder, [*map(dialect.string, texts)])
    if not (own := found.shape[1]) <= (wanted := body.get("dimensions") or own) <= MAX_DIMENSIONS:
        raise dialect.Unsupported(f"embeddings of {wanted} dimensions; ask for {own} to {MAX_DIMENSIONS}")
    # Zeros change no distance, and fit a store that was made for a larger encoder.
    padded = np.pad(found, ((0, 0), (0, wanted - own))).astype("<f4")
    packed = body.get("encoding_format") == "base64"
    spelt = (b64encode(vector.tobytes()).decode() if packed else vector.tolist() for vector in padded)
    data = [{"object": "embedding", "index": index, "embedding": one} for index, one in enumerate(spelt)]
    return {
        "object": "list",
        "model": embedder,
        "data": data,
        "usage": {"prompt_tokens": 0, "total_tokens": 0},
    }
