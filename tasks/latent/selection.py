"""The needle-question pairs that a cell asks."""

from dataclasses import replace
from functools import lru_cache

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.latent.dials import LatentOptions
from rulekeep.tasks.latent.needlefile import open_needles
from rulekeep.tasks.latent.needles import Needle
from rulekeep.tasks.spec import Source


@lru_cache(maxsize=32)
def select_needles(source: Source | None, kinds: tuple[str, ...], options: LatentOptions) -> list[Needle]:
    pool = open_needles(source)
    ids = {needle.id for needle in pool}
    if missing := [name for name in options.only if name not in ids]:
        raise InputError(
            f"The option only names the pair {missing[0]!r}, which the needle set lacks. "
            f"Its pairs have ids such as {pool[0].id!r}."
        )
    chosen = [
        needle
        for needle in pool
        if (not kinds or needle.association in kinds)
        and (not options.only or needle.id in options.only)
        and options.hops in (None, needle.hops)
        and options.order in (None, needle.order)
    ]
    if not chosen:
        raise InputError("No needle has this family, hops and order together. Drop one of those settings.")
    needs = {
        "direct": ("a direct question", [n for n in chosen if n.direct]),
        "distractor": ("a distractor", [n for n in chosen if n.distractor]),
        "multiple-choice": ("a character as its answer", [n for n in chosen if not n.gold]),
    }
    need, fit = needs.get(options.variant, ("a onehop or twohop question", [n for n in chosen if n.hops]))
    if not fit:
        raise InputError(
            f"The variant {options.variant!r} needs a needle with {need}, and none of those chosen has one. "
            "Set the option variant to another."
        )
    return fit


def known_kinds(source: Source | None, names: tuple[str, ...]) -> tuple[str, ...]:
    """Kinds of association as the needle set spells them, in one order."""
    spelling = {needle.association.lower(): needle.association for needle in open_needles(source)}
    for name in names:
        if name.lower() not in spelling:
            raise unknown("kind of association", name, spelling.values())
    return tuple(sorted({spelling[name.lower()] for name in names}))


def as_asked(needle: Needle, options: LatentOptions) -> Needle:
    if options.variant == "direct" and needle.direct:
        return replace(needle, question=needle.direct, hops=0)
    return needle
