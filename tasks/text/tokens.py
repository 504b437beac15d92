"""Tokenizers: the measure of a prompt's length."""

import base64
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from rulekeep.sandbox.errors import InputError

_loading = threading.Lock()


@dataclass(frozen=True)
class Tokenizer:
    name: str
    count: Callable[[str], int]
    additive: bool = False
    """Counts add up across a line end that is followed by a word, so no second pass is needed."""


def get_tokenizer(name: str = "tekken") -> Tokenizer:
    """`tekken`, which works offline, `hf:REPO` or `tiktoken:NAME`. Each loads once in a process."""
    with _loading:
        return _load(name)


@cache
def _load(name: str) -> Tokenizer:
    if name == "tekken":
        return Tokenizer(name, _tekken(), additive=True)
    kind, _, which = name.partition(":")
    loader = {"hf": _hugging_face, "tiktoken": _tiktoken}.get(kind)
    if loader is None or not which:
        raise InputError(f"Unknown tokenizer {name!r}. Use tekken, hf:REPO or tiktoken:NAME.")
    try:
        return Tokenizer(name, loader(which))
    except ImportError as error:
        raise InputError(f"The tokenizer {name!r} needs the hf extra: pip install '.[hf]'") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the tokenizer {name!r}: {error}") from error


def _tekken() -> Callable[[str], int]:
    # Reading the vocabulary that mistral-common ships takes a third of the time of importing its classes.
    import tiktoken

    package = find_spec("mistral_common")
    assert package and package.origin
    data = json.loads((Path(package.origin).parent / "data" / "tekken_240911.json").read_bytes())
    config = data["config"]
    size = config["default_vocab_size"] - config["default_num_special_tokens"]
    ranks = {base64.b64decode(token["token_bytes"]): token["rank"] for token in data["vocab"][:size]}
    encoding = tiktoken.Encoding(
        "tekken", pat_str=config["pattern"], mergeable_ranks=ranks, special_tokens={}
    )
    return lambda text: len(encoding.encode_ordinary(text))


def _tiktoken(name: str) -> Callable[[str], int]:
    import tiktoken

    encoding = tiktoken.get_encoding(name)
    return lambda text: len(encoding.encode_ordinary(text))


def _hugging_face(repo: str) -> Callable[[str], int]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(repo)
    return lambda text: len(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])
