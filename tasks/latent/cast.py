"""Who is in an episode: the needle that is asked about, its rivals, and a character for each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from random import Random
from typing import NamedTuple, TypeVar

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.latent.needles import CHARACTER, Needle, with_character
from rulekeep.tasks.latent.wording import names_in
from rulekeep.tasks.latent.words import CHARACTERS, content_words

_T = TypeVar("_T")


class Role(NamedTuple):
    needle: Needle
    character: str

    @property
    def sentence(self) -> str:
        return with_character(self.needle.text, self.character)

    @property
    def answers(self) -> tuple[str, ...]:
        return self.needle.gold or (self.character,)


def draw_cast(needle: Needle, pool: Sequence[Needle], rivals: int, rng: Random) -> list[Role]:
    """The needle's role, then its rivals'. The first does not depend on how many rivals there are."""
    # A name that the question offers as a wrong choice must not be the right one as well.
    names = draw_names(needle, rivals + 1, names_in(needle.question, (*needle.characters, *CHARACTERS)), rng)
    chosen = [needle, *islice(safe_rivals(needle, pool, rng), rivals)]
    if len(chosen) <= rivals:
        raise InputError(
            f"The needle {needle.id} has {len(chosen) - 1} safe rivals, not {rivals}. Declare more with the "
            "fields `exclusive` and `rivals`, or set the option rivals to 0."
        )
    return [Role(*pair) for pair in zip(chosen, names, strict=True)]


def safe_rivals(needle: Needle, pool: Sequence[Needle], rng: Random) -> Iterator[Needle]:
    """Only those that the set declares safe. No test of words can tell that a teetotaller refuses rum."""
    return _distinct(chain(_siblings(needle, pool, rng), _strangers(needle, pool, rng)), needle)


def draw_names(needle: Needle, count: int, taken: Sequence[str], rng: Random) -> list[str]:
    """Names from the needle's own list while it lasts. None lies inside another, or inside one taken."""
    names: list[str] = []
    used = [name.casefold() for name in taken]
    for name in _shuffled(needle.characters, rng) + _shuffled(CHARACTERS, rng):
        folded = name.casefold()
        if len(names) < count and not any(folded in other or other in folded for other in used):
            names.append(name)
            used.append(folded)
    return names


def _siblings(needle: Needle, pool: Sequence[Needle], rng: Random) -> list[Needle]:
    """Needles of the same subject, hops and order, among which the one asked about cannot stand out."""
    alike = (needle.group, needle.hops, needle.order)
    return _shuffled([n for n in pool if n.exclusive and (n.group, n.hops, n.order) == alike], rng)


def _strangers(needle: Needle, pool: Sequence[Needle], rng: Random) -> Iterator[Needle]:
    """Needles of the safe groups that share no word with the question, each group once before any twice."""
    telling = content_words(" ".join([needle.question, *needle.keywords, *needle.gold]))
    groups = {needle.group}
    repeats = []
    for other in _shuffled([n for n in pool if n.group in needle.safe_groups], rng):
        named_alike = CHARACTER in other.text or CHARACTER not in needle.text
        related = other.group == needle.group or telling & content_words(" ".join(other.keywords))
        if related or not named_alike:
            continue
        if other.group in groups:
            repeats.append(other)
        else:
            groups.add(other.group)
            yield other
    yield from repeats


def _distinct(candidates: Iterable[Needle], needle: Needle) -> Iterator[Needle]:
    """Skips a needle that says or asks what an earlier one does, as its twin in the other order would."""
    seen: set[object] = {needle.text, needle.question, (needle.group, needle.keywords)}
    for other in candidates:
        marks = {other.text, other.question, (other.group, other.keywords)}
        if seen.isdisjoint(marks):
            seen |= marks
            yield other


def _shuffled(items: Sequence[_T], rng: Random) -> list[_T]:
    return rng.sample(items, len(items))
