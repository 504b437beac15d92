"""Selectors say which files a rule picks. The search lists every one that fits some examples."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations_with_replacement, product
from operator import and_
from typing import Any, Literal, NamedTuple, TypeAlias

from rulekeep.tasks.fs.files import File
from rulekeep.tasks.fs.part import Part
from rulekeep.tasks.fs.themes import Theme

Attribute: TypeAlias = Literal["word", "extension", "folder", "date", "size", "status", "meaning"]

_PHRASES: dict[str, tuple[str, str]] = {
    "word": ("have {!r} in the name", "do not have {!r} in the name"),
    "extension": ("end in .{}", "do not end in .{}"),
    "folder": ("lie under {}/", "do not lie under {}/"),
    "date": ("are dated {} or later", "are dated before {}"),
    "size": ("have {} bytes or more", "have under {} bytes"),
    "status": ("have the status {!r}", "do not have the status {!r}"),
    "meaning": ("are named after some {}", "are not named after any {}"),
}
BUILT_IN = tuple(_PHRASES)


class FileCondition(Part, ABC):
    """A kind of condition of the user's own. Once `--family` names it, each rule picks files by one.

    Its `summary` completes "A condition may also look at ...".
    """

    def variants(self, theme: Theme) -> Iterable[str | int]:
        """The values of its parameter, such as the words to look for. They are all text, or all numbers."""
        return [""]

    @abstractmethod
    def holds(self, variant: Any, file: File) -> bool:
        """It must be pure, and answer for any file. It may read the file's `neighbours`."""

    @abstractmethod
    def describe(self, variant: Any) -> str:
        """Completes both "files that ..." and "files that do not ...", as in `mention a refund`."""

    def clauses(self, theme: Theme) -> "list[Clause]":
        return [Clause(self.name, variant, own=self) for variant in self.variants(theme)]


class Clause(NamedTuple):
    attribute: str
    """An `Attribute`, or the name of `own`."""
    value: str | int
    """For a date or a size, the least that passes."""
    negated: bool = False
    among: tuple[str, ...] = ()
    """For a meaning, the words that have it."""
    own: FileCondition | None = None

    def holds(self, file: File) -> bool:
        attribute, value, negated, among, own = self
        if own:
            seen = all(getattr(file, look) is not None for look in own.looks)
            return (seen and bool(own.holds(value, file))) != negated
        if attribute == "word":
            return (value in file.words) != negated
        if attribute == "extension":
            return (file.extension.lower() == value) != negated
        if attribute == "folder":
            return (value in file.folder.lower().split("/")) != negated
        if attribute == "date":
            return (file.date >= str(value)) != negated
        if attribute == "size":
            return ((file.size or 0) >= int(value)) != negated
        if attribute == "status":
            return (file.status == value) != negated
        return file.words.isdisjoint(among) == negated

    def opposite(self) -> "Clause":
        return Clause(self.attribute, self.value, not self.negated, self.among, self.own)

    def describe(self) -> str:
        if self.own:
            return "do not " * self.negated + self.own.describe(self.value)
        return _PHRASES[self.attribute][self.negated].format(self.value)


class Selector(NamedTuple):
    """`outer` joined by "and", with `inner` as one more term joined by "or"; or the other way round.

    That spells every formula of up to three clauses. Make one with `selector`, so that equal ones are equal.
    """

    every: bool = True
    outer: tuple[Clause, ...] = ()
    inner: tuple[Clause, ...] = ()

    @property
    def clauses(self) -> tuple[Clause, ...]:
        return self.outer + self.inner

    def picks(self, file: File) -> bool:
        every, outer, inner = self
        for clause in outer:
            if clause.holds(file) != every:
                return not every
        if inner and all(clause.holds(file) != every for clause in inner):
            return not every
        return every

    def mask(self, masks: Mapping[Clause, int], full: int) -> int:
        """`picks` for many files at once, given the files for which each clause holds as bits of `full`."""
        flip = 0 if self.every else full
        either = 0 if self.inner else full
        for clause in self.inner:
            either |= masks[clause] ^ flip
        for clause in self.outer:
            either &= masks[clause] ^ flip
        return either ^ flip

    def replacing(self, old: Clause, *new: Clause) -> "Selector":
        """With `new`, or nothing, in place of `old`."""
        outer, inner = (
            [each for clause in part for each in (new if clause == old else (clause,))]
            for part in (self.outer, self.inner)
        )
        return selector(self.every, outer, inner)

    def describe(self) -> str:
        if not self.clauses:
            return "all files"
        joint, other = (" and ", " or ") if self.every else (" or ", " and ")
        terms = [f"({other.join(clause.describe() for clause in self.inner)})"] if self.inner else []
        terms += [clause.describe() for clause in sorted(self.outer, key=lambda clause: clause.negated)]
        return "files that " + joint.join(terms)


EVERYTHING = Selector()


def selector(every: bool, outer: Iterable[Clause], inner: Iterable[Clause] = ()) -> Selector:
    outer, inner = tuple(sorted(outer)), tuple(sorted(inner))
    if len(inner) == 1:
        outer, inner = tuple(sorted(outer + inner)), ()
    if inner and not outer:
        every, outer, inner = not every, inner, ()
    return Selector(every or len(outer) + len(inner) <= 1, outer, inner)


def fitting_selectors(masks: Mapping[Clause, int], yes: int, no: int, most: int) -> Iterator[Selector]:
    """Every selector of up to `most` clauses that picks the files in `yes` and none of those in `no`.

    Clauses that agree on all those files are searched as one, which keeps the search to a few dozen masks.
    """
    shown = yes | no
    alike: dict[int, list[Clause]] = defaultdict(list)
    for clause, mask in masks.items():
        alike[mask & shown].append(clause)
    yield from (Selector(True, (clause,)) for clause in alike.get(yes, ()))
    # An "or" of clauses picks `yes` just when the "and" of their opposites picks `no`.
    views = [(True, yes, alike), (False, no, {shown ^ mask: clauses for mask, clauses in alike.items()})]
    for size, (every, wanted, view) in product(range(2, most + 1), views):
        covering = [mask for mask in view if mask & wanted == wanted]
        for terms in combinations_with_replacement(covering, size):
            if reduce(and_, terms) == wanted:
                yield from _spell(every, [view[mask] for mask in terms], size)
        for outer in covering if size == 3 else ():
            inside = [mask for mask in view if mask & outer | wanted == wanted]
            for first, second in combinations_with_replacement(inside, 2):
                if (first | second) & outer == wanted:
                    yield from _spell(every, [view[outer], view[first], view[second]], 1)


def _spell(every: bool, choices: Sequence[Sequence[Clause]], outer: int) -> Iterator[Selector]:
    seen = set()
    for clauses in product(*choices):
        if len({clause[:2] for clause in clauses}) == len(clauses):
            found = selector(every, clauses[:outer], clauses[outer:])
            if found not in seen:
                seen.add(found)
                yield found
