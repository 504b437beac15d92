"""What the history calls each procedure, and what the final request calls it."""

from random import Random
from typing import Literal, NamedTuple

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.build.names import fresh_name
from rulekeep.tasks.latent.associations import KINDS

RIVALS = 4
"""How many other procedures every episode shows when it rests on world knowledge."""
_DECOYS = (
    "the intern who once set a quiz question on {}",
    "the courier who misspelled {} on a label",
    "the temp who read an article about {}",
)


class Cues(NamedTuple):
    shown: list[str]
    """The hidden procedures' names in the history, then the rivals'."""
    asked: list[str]
    decoys: list[str]
    """Names for look-alike procedures that use the request's own words."""


def check_latent_depth(depth: int) -> None:
    if depth > (most := sum(len(kind.links) for kind in KINDS.values()) - RIVALS):
        raise InputError(f"--cue latent can name a chain of at most {most} procedures, not {depth}.")


def draw_cues(cue: Literal["name", "latent"], hidden: int, rivals: int, rng: Random) -> Cues:
    if cue == "name":
        taken: set[str] = set()
        names = [fresh_name(rng, taken) for _ in range(hidden + rivals)]
        return Cues(names, names[:hidden], [])
    # Whole kinds at a time, so that the kind of the request's phrase singles out no client.
    kinds = rng.sample(list(KINDS.values()), len(KINDS))
    links = [link for kind in kinds for link in rng.sample(kind.links, len(kind.links))][: hidden + rivals]
    rng.shuffle(links)
    hops = [rng.randrange(len(link.associated)) for link in links]
    words = [link.associated[hop] for link, hop in zip(links, hops, strict=True)]
    asked = [
        KINDS[link.kind].asks[hop].format(word) for link, hop, word in zip(links, hops, words, strict=True)
    ]
    # Rivals get decoys too, or the one decoy would tell a scaffold in advance what will be asked.
    decoys = [rng.choice(_DECOYS).format(word) for word in dict.fromkeys(words)]
    return Cues(
        [f"the client {KINDS[link.kind].tie.format(link.keyword)}" for link in links],
        [f"the client {phrase}" for phrase in asked[:hidden]],
        rng.sample(decoys, len(decoys)),
    )
