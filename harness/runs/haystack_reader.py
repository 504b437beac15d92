"""Has a model read a haystack. Each reply is kept as it comes, so that none is paid for twice."""

import json
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rulekeep.agents.model import Model, Request
from rulekeep.agents.models.markup import visible
from rulekeep.agents.models.settings import MAY_CHANGE_ON_RESUME, ModelSettings
from rulekeep.store.writer import append, end_last_line
from rulekeep.tasks.latent.reader import Chunk, read_verdict, reader_prompt
from rulekeep.tasks.latent.review import Review
from rulekeep.tasks.messages import Message
from rulekeep.tasks.seeds import label_hash

REPLIES_FORMAT = 1


class Replies:
    """One reader's replies by prompt, in a JSON Lines file."""

    def __init__(self, path: Path, settings: ModelSettings) -> None:
        self._path, self._lock = path, threading.Lock()
        self._reader = settings.model_dump_json(exclude={*MAY_CHANGE_ON_RESUME}, exclude_defaults=True)
        self._known: dict[str, str] = {}
        end_last_line(path)
        with suppress(FileNotFoundError), path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):  # A damaged line costs one call.
                    entry = json.loads(line)
                    self._known[entry["prompt"]] = entry["reply"]

    def __contains__(self, prompt: str) -> bool:
        return label_hash(self._reader, prompt) in self._known

    def ask(self, model: Model, prompt: str) -> str:
        key = label_hash(self._reader, prompt)
        if key not in self._known:
            reply = visible(model.reply(Request([Message("user", prompt)])).message.content)
            line = json.dumps({"format": REPLIES_FORMAT, "prompt": key, "reply": reply})
            with self._lock:
                append(self._path, line.encode() + b"\n")
                self._known[key] = reply
        return self._known[key]


def read_chunks(
    review: Review,
    chunks: Iterable[Chunk],
    batches: Sequence[Sequence[str]],
    model: Model,
    replies: Replies,
    concurrency: int,
) -> Iterator[str]:
    """Yields `clean`, `flagged` or `unclear` for each chunk, and enters all but the clean in the review."""

    def read(chunk: Chunk) -> list[str]:
        return [replies.ask(model, reader_prompt(chunk.text, questions)) for questions in batches]

    def settle(chunk: Chunk, answers: Future[list[str]]) -> str:
        doubts = [reply for reply in answers.result() if read_verdict(reply) is not False]
        if not doubts:
            return "clean"
        review.add_span(chunk.span, [*(f"Reader: {reply[:300]}" for reply in doubts), f"Text: {chunk.text}"])
        return "flagged" if any(map(read_verdict, doubts)) else "unclear"

    # No more is submitted than can run, so an error or Ctrl-C starts no further chunk.
    running: deque[tuple[Chunk, Future[list[str]]]] = deque()
    with ThreadPoolExecutor(concurrency) as pool:
        for chunk in chunks:
            running.append((chunk, pool.submit(read, chunk)))
            if len(running) == concurrency:
                yield settle(*running.popleft())
        while running:
            yield settle(*running.popleft())
