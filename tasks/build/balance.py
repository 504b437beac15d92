"""Chooses a batch in which no trait, and no pair of traits, stands out.

A batch that merely showed each clause of a rule at work would be unusually rich in what those clauses look
for. One in which all traits are even, and independent of each other, shows many other rules just as well.
"""

from collections.abc import Callable, Sequence
from operator import add

_PASSES = 3


def balance(
    traits: Sequence[Sequence[bool]], start: Sequence[int], fixed: int, allowed: Callable[[list[int]], bool]
) -> list[int]:
    """Places in `traits`. All but the first `fixed` of `start` may give way to others, if `allowed`."""
    width, bits = len(traits[0]), [sum(truth << at for at, truth in enumerate(each)) for each in traits]
    # Summed over a batch's pairs of units, this is the squared imbalance of all traits and pairs of traits.
    alike = [[(width + 1 - 2 * (one ^ other).bit_count()) ** 2 for other in bits] for one in bits]
    chosen = list(start)
    crowding = [sum(row[number] for number in chosen) for row in alike]
    for place in [*range(fixed, len(chosen))] * _PASSES:
        old = chosen[place]
        crowding = [total - part for total, part in zip(crowding, alike[old], strict=True)]
        for new in sorted(range(len(bits)), key=crowding.__getitem__):
            if new == old or (new not in chosen and allowed([*chosen[:place], new, *chosen[place + 1 :]])):
                chosen[place] = new
                break
        crowding = list(map(add, crowding, alike[chosen[place]]))
    return chosen
