"""What the checker needs to know about a domain. It never calls the search that the builder relies on."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple

from rulekeep.tasks.rules import Catalogue, Example, R, Showing, U


class Taught(NamedTuple, Generic[R, U]):
    """One showing, and the rule that is in force after it."""

    showing: Showing[U]
    rule: R


class ReferenceSearch(Generic[R, U]):
    """For a plug-in's domain: it tries every rule in turn, and takes the domain's word on patches."""

    def __init__(self, catalogue: Catalogue[R, U]) -> None:
        self.catalogue = catalogue

    def fitting(self, examples: Sequence[Example[U]]) -> Iterator[R]:
        return (rule for rule in self.catalogue.fitting(()) if fits(rule, examples))

    def patched(self, rule: R, patch: Showing[U]) -> Iterable[R]:
        return self.catalogue.patched(rule, patch)

    def widened(self, units: Sequence[U]) -> "ReferenceSearch[R, U]":
        """A search of all that the prompt allows, as far as `units` could tell it from what is listed."""
        return self

    def unfair(self, lessons: Sequence[Taught[R, U]], units: Sequence[U], stage: int) -> Iterator[str]:
        """What a reader without the catalogue could hold against a whole showing and its later patches."""
        if sum(example.before != example.after for example in lessons[-1].showing.examples) < 2:
            yield "it is seen to act fewer than twice"

    def rivals(self, rule: R, examples: Sequence[Example[U]]) -> Iterator[R]:
        """Rules that fit so few examples that there may be no end to them. Those like `rule` come first."""
        return self.fitting(examples)

    def shares_action(self, rule: R, others: Iterable[Example[U]]) -> bool:
        """Whether other procedures are seen to do what `rule` does. True where rules have no such part."""
        return True

    def oversized(self, units: Sequence[U]) -> Iterator[str]:
        """What is wrong with the values that a stage has made."""
        return iter(())

    def marks(self, unit: U) -> Iterable[Hashable]:
        """What a reader would recognise a unit by."""
        return [unit]

    def spell(self, unit: U) -> str:
        return repr(unit)


def fits(rule: R, examples: Iterable[Example[U]]) -> bool:
    return all(rule.apply(example.before) == example.after for example in examples)


def in_gap(below: Iterable[int], above: Iterable[int], asked: Iterable[int]) -> str | None:
    """Says so if a value lies between the nearest examples on either side of a threshold."""
    low, high = max(below), min(above)
    inside = next((value for value in asked if low < value < high), None)
    return None if inside is None else f"the query's {inside} lies between the examples {low} and {high}"
