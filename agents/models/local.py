"""`hf/`: local weights that generate replies and score options, with no server."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jinja2 import TemplateError

from rulekeep.agents.model import FatalModelError, ModelError, OptionScore, Overflow, Reply, Request, Usage
from rulekeep.agents.models.markup import split_thinking
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.weights import Vocabulary, listed_window, load_network
from rulekeep.agents.models.wire import shared_length
from rulekeep.tasks.messages import Message

CHUNK = 512
"""Tokens in one forward pass. It bounds the memory for activations, whatever the prompt's length."""
_TAG_TOKENS = 12

# One pass uses the whole device, and `generate` draws from torch's one random generator.
_device = threading.Lock()


class LocalModel:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._vocabulary = Vocabulary(settings.model)
        self._network = load_network(settings)
        self._window = settings.window or listed_window(settings.model)

    def reply(self, request: Request) -> Reply:
        options = self._settings.request_fields()
        with self._running() as torch:
            ids = self._prompt(request, options.pop("chat_template_kwargs", {}))
            self._check_fits(len(ids) + 1)
            may_think = self._settings.thinks or self._vocabulary.mentions_thinking
            limit = self._settings.max_output or request.max_output + self._settings.room_to_think * may_think
            limit = min(limit, self._window - len(ids)) if self._window else limit
            inputs = self._tensor(ids)
            made = self._network.generate(
                inputs,
                attention_mask=torch.ones_like(inputs),
                max_new_tokens=limit,
                **{"prefill_chunk_size": CHUNK, **_sampling(options)},
            )[0, len(ids) :].tolist()
            ends = self._network.generation_config.eos_token_id
            ended = made[-1] in (ends if isinstance(ends, list) else [ends])
            written = self._vocabulary.decode(made[:-1] if ended else made)
            # Where the template opens the tag, reasoning that is cut short would look like an answer.
            opened = self._vocabulary.decode(ids[-_TAG_TOKENS:]).rstrip().endswith("<think>")
        thinking, text = split_thinking("<think>" + written if opened else written)
        message = Message("assistant", text, reasoning={"inline": thinking} if thinking else None)
        cut = len(made) == limit and not ended
        return Reply(message, Usage(len(ids), len(made)), "length" if cut else "end", self._settings.model)

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]:
        """Scores every token that holds a character of the option, even if it begins in the prompt."""
        with self._running():
            texts = [self._vocabulary.continuation(prompt, option) for option in options]
            self._check_fits(max(len(ids) for ids, _ in texts))
            if not all(0 < start < len(ids) for ids, start in texts):
                raise ModelError(f"{self._settings.label}: the prompt or an option has no token of its own.")
            # The token before an option is run with it, since its logits score the option's first.
            shared = shared_length([ids[: start - 1] for ids, start in texts])
            cache = self._prefill(texts[0][0][:shared])
            scores = [self._score(ids[shared:], len(ids) - start, cache) for ids, start in texts]
        return scores, Usage(shared + sum(len(ids) - shared for ids, _ in texts))

    def _prompt(self, request: Request, options: dict[str, Any]) -> list[int]:
        label = self._settings.label
        if not self._vocabulary.has_template:
            raise FatalModelError(f"{label} has no chat template. Score a base model with --mode logprob.")
        try:
            return self._vocabulary.chat(request.messages, options)
        except TemplateError as error:
            raise FatalModelError(
                f"The chat template of {label} refuses the conversation: {error}"
            ) from error

    def _prefill(self, ids: Sequence[int]) -> Any:
        cache = None
        for start in range(0, len(ids), CHUNK):
            cache = self._forward(ids[start : start + CHUNK], cache, logits=1).cache
        return cache

    def _score(self, ids: Sequence[int], count: int, cache: Any) -> OptionScore:
        """The score of the last `count` of `ids`, which follow those in `cache`. The cache is unchanged."""
        from transformers.cache_utils import DynamicLayer

        # Cutting the option off again saves a copy, but a sliding or recurrent layer cannot go back.
        in_place = cache is not None and all(type(layer) is DynamicLayer for layer in cache.layers)
        logits = self._forward(ids[:-1], cache if in_place else copy.deepcopy(cache), count).logits
        if in_place:
            cache.crop(1 - len(ids))
        logprobs = logits[0, -count:].float().log_softmax(-1)
        return OptionScore(logprobs.gather(1, self._tensor(ids[-count:]).T).sum().item(), count)

    def _forward(self, ids: Sequence[int], cache: Any, logits: int) -> Any:
        return self._network(self._tensor(ids), cache=cache, use_cache=True, logits_to_keep=logits)

    def _tensor(self, ids: Sequence[int]) -> Any:
        import torch

        return torch.tensor([ids], device=self._network.device)

    def _check_fits(self, tokens: int) -> None:
        if self._window and tokens > self._window:
            raise Overflow(
                f"{self._settings.label} holds {self._window:,} tokens, and this needs {tokens:,}. "
                "Use --fit, or a shorter --length."
            )

    @contextmanager
    def _running(self) -> Iterator[Any]:
        import torch

        with _device, torch.inference_mode():
            try:
                yield torch
            except torch.OutOfMemoryError as error:
                raise ModelError(f"{self._settings.label} ran out of memory: {error}") from None


def _sampling(options: dict[str, Any]) -> dict[str, Any]:
    """Temperature 0 is greedy, as in the hosted APIs. With no setting, the model's own config holds."""
    if options.get("temperature") == 0:
        return {**options, "do_sample": False, "temperature": None, "top_p": None, "top_k": None}
    return {"do_sample": True, **options} if {"temperature", "top_p"} & options.keys() else options
