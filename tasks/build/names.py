"""Meaningless names for procedures."""

from random import Random

_ONSETS = "b d f g h j k l m n p r s t v z br dr gl kr pl sk tr".split()
_CODAS = "k l m n r sh v x".split()


def fresh_name(rng: Random, taken: set[str]) -> str:
    """A pronounceable word that means nothing and is not yet in `taken`, which it joins."""
    while True:
        name = "".join(rng.choice(_ONSETS) + rng.choice("aeiou") for _ in range(3)) + rng.choice(_CODAS)
        if name not in taken:
            taken.add(name)
            return name
