"""Generated prose: small-town scenes that name no person, real place or number.

A paragraph keeps one scene and two of its people, so it reads as an anecdote. The words are in `prose.toml`.
"""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

_SLOT = re.compile(r"\{(\w+)\}")
_SENTENCES = (3, 8)


class _Frame(NamedTuple):
    template: str
    slots: tuple[str, ...]


class Prose:
    label = "prose"

    def __init__(self) -> None:
        data = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
        self._openings = [_frame(text) for text in data["openings"]]
        self._frames = [_frame(text) for text in data["frames"]]
        self._scenes: list[dict[str, list[str]]] = [data["anywhere"] | scene for scene in data["scenes"]]

    def passage(self, rng: Random, chars: int) -> str:
        parts: list[str] = []
        for sentence in self._sentences(rng):
            if parts and len(sentence) > 2 * chars:
                break
            parts.append(sentence)
            chars -= len(sentence)
        return "".join(parts).lstrip()

    def _sentences(self, rng: Random) -> Iterator[str]:
        """Endless sentences, each after the space or line end that parts it from the last."""
        random = rng.random
        while True:
            scene = rng.choice(self._scenes)
            first, second = rng.sample(scene["person"], 2)
            words = scene | {"a": [first], "b": [second]}
            frames = [rng.choice(self._openings), *rng.sample(self._frames, rng.randrange(*_SENTENCES))]
            gap = "\n"
            for template, slots in frames:
                # Indexing by hand is three times as fast as `rng.choice`, and this is the inner loop.
                text = template % tuple([(w := words[slot])[int(random() * len(w))] for slot in slots])
                yield gap + text[0].upper() + text[1:]
                gap = " "


def _frame(text: str) -> _Frame:
    return _Frame(_SLOT.sub("%s", text), tuple(_SLOT.findall(text)))
