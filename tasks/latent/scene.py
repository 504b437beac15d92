"""The history of a latent episode: a haystack with the cast planted in it."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from random import Random

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.errors import TooShort
from rulekeep.tasks.latent.cast import Role, draw_cast, draw_names
from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.dials import read_options
from rulekeep.tasks.latent.needlefile import open_needles
from rulekeep.tasks.latent.needles import with_character
from rulekeep.tasks.latent.placement import NoRoom, Plant, distractor_depth, lay_out
from rulekeep.tasks.latent.ruler import BREAK
from rulekeep.tasks.latent.selection import select_needles
from rulekeep.tasks.latent.sweeps import trial_at
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.spec import Source, Spec
from rulekeep.tasks.text.haystack import SNIPPET_CHARS, open_haystack
from rulekeep.tasks.text.tokens import get_tokenizer

_LEAST_FILLER = 20
_LENGTH_PER_LINE = 8
"""With a distractor, the haystack is at least so many times its longest planted line, to leave it a place."""
_LAYOUT_TRIES = 50
_EMPTY_PASSAGES = 200


class Scene:
    """All that one index draws. Nothing but the layout depends on the length or the condition."""

    def __init__(self, spec: Spec, seed: int, index: int) -> None:
        self.spec, self.seed, self.index = spec, seed, index
        self.options = read_options(spec.options)
        needles = select_needles(spec.needles, spec.families, self.options)
        self.trial = trial_at(spec, self.options, needles, seed, index)
        pool = open_needles(spec.needles)
        self.cast: list[Role] = draw_cast(self.trial.needle, pool, self.options.rivals, self.stream("cast"))
        self.distractor = self._distractor()
        self._count = cache(get_tokenizer(spec.tokenizer).count)

    def stream(self, *labels: str | int) -> Random:
        return stream("latent", self.seed, self.index, *labels)

    def minimum_length(self) -> int:
        lines = [self.distractor, *(role.sentence for role in self.cast)]
        sizes = [self._count(line + "\n") for line in lines if line]
        return max(sum(sizes) + _LEAST_FILLER, _LENGTH_PER_LINE * max(sizes) if self.distractor else 0)

    def history(self) -> tuple[list[str], list[float]]:
        """The passages, and the depth that was asked for each of the cast."""
        length, rng = self.spec.length, self.stream("layout")
        if length is not None and length < self.minimum_length():
            raise TooShort(length, self.minimum_length())
        needle = Plant(
            "" if self.spec.condition == "zero-example" else self.cast[0].sentence, self.trial.depth
        )
        for _ in range(_LAYOUT_TRIES):
            rivals = [Plant(role.sentence, rng.uniform(self.trial.floor, 1)) for role in self.cast[1:]]
            distractor = (
                Plant(self.distractor, distractor_depth(needle.depth, rng)) if self.distractor else None
            )
            try:
                text = self._text(needle, rivals, distractor)
            except NoRoom:
                continue
            return text.split(BREAK), [plant.depth for plant in (needle, *rivals)]
        raise InputError(
            f"The distractor has no place in {length} tokens. Raise --length, or use fewer rivals."
        )

    def _text(self, needle: Plant, rivals: Sequence[Plant], distractor: Plant | None) -> str:
        if self.spec.length is None:
            plants = sorted(filter(None, [needle, *rivals, distractor]), key=lambda plant: plant.depth)
            return "\n".join(plant.sentence for plant in plants)
        return lay_out(self._passages(), self.spec.length, needle, rivals, distractor, self._count)

    def _distractor(self) -> str | None:
        needle = self.trial.needle
        if self.options.variant not in ("distractor", "as-written") or needle.distractor is None:
            return None
        [bystander] = draw_names(needle, 1, [role.character for role in self.cast], self.stream("bystander"))
        return with_character(needle.distractor, bystander)

    def _passages(self) -> Iterator[str]:
        haystack, clashes = open_haystack(self.spec.haystack), _clashes(self.spec.needles)
        rng = stream("latent", "haystack", self.seed, self.trial.haystack)
        while True:
            drawn = (clashes.remove(haystack.passage(rng, SNIPPET_CHARS)) for _ in range(_EMPTY_PASSAGES))
            if not (passage := next(filter(None, drawn), "")):
                raise InputError(
                    "Nearly every sentence of the haystack holds a keyword or a character of the needles. "
                    "Use other books, or rarer keywords."
                )
            yield passage


@lru_cache(maxsize=8)
def _clashes(needles: Source | None) -> Clashes:
    return Clashes.of_needles(open_needles(needles))
