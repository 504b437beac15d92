"""A plug-in that offers two real models small enough for a CPU: plugin/flan-t5-small and plugin/flan-t5-base.

`hf/` runs only decoders, and SmolLM2-135M-Instruct missed even direct questions at 250 tokens.
"""

import threading
from functools import partial

from rulekeep.agents.model import Reply, Request, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.plugins import Plugin
from rulekeep.tasks.messages import Message

_NAMES = ("flan-t5-small", "flan-t5-base")
_LONGEST_REPLY = 12


class FlanT5:
    """Greedy. Its positions are relative, so it takes a prompt of any length uncut."""

    def __init__(self, repository: str, settings: ModelSettings) -> None:
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        self._repository, self._lock = repository, threading.Lock()
        self._tokenizer = AutoTokenizer.from_pretrained(repository)
        self._network = AutoModelForSeq2SeqLM.from_pretrained(repository).eval()

    def reply(self, request: Request) -> Reply:
        text = "\n\n".join(message.content for message in request.messages)
        with self._lock:
            prompt = self._tokenizer(text, return_tensors="pt", verbose=False)
            [made] = self._network.generate(**prompt, max_new_tokens=_LONGEST_REPLY)
            answer = self._tokenizer.decode(made, skip_special_tokens=True)
        usage = Usage(prompt.input_ids.shape[1], len(made))
        return Reply(Message("assistant", answer), usage, served=self._repository)


plugin = Plugin(models={name: partial(FlanT5, f"google/{name}") for name in _NAMES})
