"""Loading a Hugging Face model, and turning text into exactly the tokens that it should read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import join_neighbours
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.messages import Message

_QUOTE = "\U0010fffd"
"""A private-use character. It stands in for special-token text while a chat template is rendered."""


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    try:
        import torch  # noqa: F401 (transformers imports without it, and fails later)
        import transformers
    except ImportError as error:
        raise InputError(f"hf/{name} needs the hf extra: pip install '.[hf]'") from error
    try:
        yield transformers
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot load hf/{name}. Check the name or the folder, and the device. {error}"
        ) from error


@cache
def listed_window(name: str) -> int | None:
    with _loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name).get_text_config()
    return getattr(config, "max_position_embeddings", None)


def load_network(settings: ModelSettings) -> Any:
    with _loading(settings.model) as transformers:
        import torch

        device = torch.device(settings.device or torch.accelerator.current_accelerator(True) or "cpu")
        dtype = settings.dtype or ("float32" if device.type == "cpu" else "auto")
        transformers.utils.logging.disable_progress_bar()
        network = transformers.AutoModelForCausalLM.from_pretrained(settings.model, dtype=dtype)
        return network.to(device).eval()


class Vocabulary:
    """Text that spells a special token stays text, and a model that expects a BOS token gets one."""

    def __init__(self, name: str) -> None:
        with _loading(name) as transformers:
            self._tokenizer = tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self._encode = partial(tokenizer, add_special_tokens=False, verbose=False)
        marked, plain = tokenizer("a")["input_ids"], self._ids("a")
        self._opening: list[int] = marked[: marked.index(plain[0])]
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, [_QUOTE, *special])))

    @property
    def has_template(self) -> bool:
        return bool(self._tokenizer.chat_template)

    @property
    def mentions_thinking(self) -> bool:
        return bool(re.search("think|reason", str(self._tokenizer.chat_template), re.IGNORECASE))

    def continuation(self, prompt: str, option: str) -> tuple[list[int], int]:
        """The tokens of the two texts as one, and the place of the first that holds any of the option."""
        encoded = self._encode(prompt + option, split_special_tokens=True, return_offsets_mapping=True)
        in_prompt = sum(end <= len(prompt) for _, end in encoded["offset_mapping"])
        return self._opening + encoded["input_ids"], len(self._opening) + in_prompt

    def chat(self, messages: Sequence[Message], options: Mapping[str, Any]) -> list[int]:
        """The tokens of a conversation. Its template writes the special ones, BOS included."""
        quoted: list[str] = []

        def quote(match: re.Match[str]) -> str:
            quoted.append(match[0])
            return _QUOTE

        turns = [
            {"role": m.role, "content": self._special.sub(quote, m.content)}
            for m in join_neighbours(messages)
        ]
        text = self._tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True, **options
        )
        first, *rest = text.split(_QUOTE)
        ids = self._ids(first)
        for spelling, following in zip(quoted, rest, strict=False):
            ids += self._ids(spelling, as_text=True) + self._ids(following)
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        """Special tokens are kept, since some models' `<think>` and `<tool_call>` are among them."""
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    def _ids(self, text: str, as_text: bool = False) -> list[int]:
        return list(self._encode(text, split_special_tokens=as_text)["input_ids"])
