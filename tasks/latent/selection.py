"""The needle-question pairs that a cell asks."""

from dataclasses import replace
from functools import lru_cache
from itertools import islice
from random import Random

from pydantic import JsonValue

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.latent.cast import safe_rivals
from rulekeep.tasks.latent.dials import MIN_RIVALS, LatentOptions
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
        "as-written": ("a question", chosen),
    }
    need, fit = needs.get(options.variant, ("a onehop or twohop question", [n for n in chosen if n.hops]))
    if not fit:
        raise InputError(
            f"The variant {options.variant!r} needs a needle with {need}, and none of those chosen has one. "
            "Set the option variant to another."
        )
    if options.variant == "chain-of-thought" and (barred := [n for n in fit if n.reasoning == "barred"]):
        raise InputError(
            f"The variant chain-of-thought clashes with the wording of {barred[0].id}, which asks for "
            "the answer alone. Take that out of its task_template or system_prompt, or leave out --variant."
        )
    return fit


@lru_cache(maxsize=8)
def file_defaults(source: Source) -> dict[str, JsonValue]:
    """The options under which a user's file runs as it is written, with rivals only if it declares enough."""
    pool = open_needles(source)
    variants = {_written_as(needle) for needle in pool}
    safe = (len(list(islice(safe_rivals(needle, pool, Random(0)), MIN_RIVALS))) for needle in pool)
    return {
        "variant": variants.pop() if len(variants) == 1 else "as-written",
        "rivals": MIN_RIVALS * all(count == MIN_RIVALS for count in safe),
    }


def _written_as(needle: Needle) -> str:
    marks = {
        "direct": not needle.hops,
        "distractor": bool(needle.distractor),
        "multiple-choice": needle.lists_choices,
        "chain-of-thought": needle.last_line,
    }
    variants = [variant for variant, holds in marks.items() if holds] or ["latent"]
    return variants[0] if len(variants) == 1 else "as-written"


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
