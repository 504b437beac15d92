"""Which pair, placement and haystack an index stands for."""

from collections.abc import Sequence
from typing import NamedTuple

from rulekeep.tasks.latent.dials import LatentOptions
from rulekeep.tasks.latent.needles import Needle
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.spec import Spec

DEPTHS = 26
LONG_LENGTH, LONG_DEPTHS = 64_000, 11
TAIL_TOKENS, TAIL_DEPTHS = 2_000, 51


class Trial(NamedTuple):
    needle: Needle
    depth: float
    """The share of the haystack that lies before the needle."""
    floor: float
    """The least depth in the sweep. Rivals keep to the same stretch, so that position tells nothing."""
    haystack: int


def trial_at(spec: Spec, options: LatentOptions, needles: Sequence[Needle], seed: int, index: int) -> Trial:
    """Round by round, every pair once. Pairs x depths x haystacks indices hold each combination once.

    Each pair starts its sweep at another depth, so a short run is spread over the depths too.
    """
    turn, slot = divmod(index, len(needles))
    needle = stream("latent", "pairs", seed).sample(needles, len(needles))[slot]
    length = spec.length or 0
    if options.sweep == "last-2k":
        count, floor = options.depths or TAIL_DEPTHS, 1 - TAIL_TOKENS / max(length, TAIL_TOKENS)
    else:
        count, floor = options.depths or (LONG_DEPTHS if length >= LONG_LENGTH else DEPTHS), 0.0
    step = stream("latent", "depths", seed).sample(range(count), count)[(turn + slot) % count]
    depth = floor + (1 - floor) * step / (count - 1) if spec.position is None else spec.position
    first_haystack = stream("latent", "haystacks", seed, slot, turn % count).randrange(options.haystacks)
    return Trial(needle, depth, floor, (first_haystack + turn // count) % options.haystacks)
