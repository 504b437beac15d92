"""Best guesses for a cheat that lacks some of the evidence. Each bets on the likeliest outcome."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import chain, islice, product
from operator import itemgetter
from typing import Generic

from rulekeep.tasks.rules import Catalogue, Example, R, Showing, U
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.operators import Extra, Operator, Term
from rulekeep.tasks.symbolic.pools import Shape, pool
from rulekeep.tasks.symbolic.steps import V

_MOST_RULES = 1000
_VALUES_KEPT = 8


class Guesses(Generic[R, U]):
    """For any domain. It knows the catalogue, and that doing nothing never passes."""

    def __init__(self, catalogue: Catalogue[R, U]) -> None:
        self.catalogue = catalogue

    def commonest(self, query: Sequence[U], stage: int, others: Sequence[R]) -> Sequence[U]:
        """With no example of the procedure. `others` are the rules that other procedures follow."""
        families = [rule.family for rule in others]
        rules = islice(self.catalogue.fitting(()), _MOST_RULES)
        return _vote(((rule, 1 + families.count(rule.family)) for rule in rules), query, stage, [query])

    def beyond_patch(self, query: Sequence[U], stage: int, patch: Showing[U]) -> Sequence[U]:
        """With a patch's examples alone. Some clause that they do not show must bear on the query."""
        rules = list(islice(self.catalogue.fitting(patch.examples), _MOST_RULES))
        as_shown = [[rule.apply(unit, stage) for unit in query] for rule in rules[:1]]
        return _vote(((rule, 1) for rule in rules), query, stage, [*as_shown, query])

    def nearest(self, query: Sequence[U], stage: int, showing: Showing[U]) -> Sequence[U]:
        """With the examples, and no rule."""
        return [self.catalogue.imitate(showing.examples, unit, stage) for unit in query]

    def from_workspace(self, query: Sequence[U], stage: int, paths: Sequence[str]) -> Sequence[U]:
        """With no history, but a list of all that the workspace holds."""
        return self.commonest(query, stage, ())


class OperatorGuesses(Guesses[Operator[V], Term[V]]):
    """It also knows how often the generator draws each step, and which results can be answers."""

    catalogue: OperatorCatalogue[V]

    def commonest(
        self, query: Sequence[Term[V]], stage: int, others: Sequence[Operator[V]]
    ) -> Sequence[Term[V]]:
        (term,), families = query, Counter(rule.family for rule in others)
        entries = pool(self.catalogue, (), Shape(1 if term.operand(stage) is None else 2)).entries
        votes: dict[V, float] = defaultdict(float)
        for operator, _, weight in entries:
            result = operator.compute(term.value, term.operand(stage))
            votes[result] += weight * (4 + families[operator.family])
        return self._best(term, self._with_extras(votes, self.catalogue.complexity - 1), [term.value])

    def beyond_patch(
        self, query: Sequence[Term[V]], stage: int, patch: Showing[Term[V]]
    ) -> Sequence[Term[V]]:
        shown = next(self._shown(patch.examples), None)
        if shown is None:
            return self.commonest(query, stage, ())
        (term,), values = query, self.catalogue.values
        result, unshown = shown.apply(term, stage).value, self.catalogue.complexity - 1 - len(shown.extras)
        votes = self._with_extras({result: 1}, unshown)
        for _, step in shown.extras:  # The unshown steps may come before this one, too.
            bare = shown.with_extras().apply(term, stage).value
            for value, weight in self._with_extras({bare: 1}, unshown).items():
                votes[values.wrap(step.work(value))] += weight
        return self._best(term, votes, [term.value, result])

    def _shown(self, examples: Sequence[Example[Term[V]]]) -> Iterator[Operator[V]]:
        """A patch's examples show the main step, and at most one extra step, which applies to them all."""
        values, first = self.catalogue.values, examples[0]
        mains = self.catalogue.plain(1 if first.before.operand() is None else 2)
        met = [c for c in values.conditions if all(c.holds(example.before.value) for example in examples)]
        longer = (
            main.with_extras(Extra(condition, step))
            for condition, main in product(met[:1], mains)
            for value in [main.apply(first.before).value]
            for step in values.extras
            if values.wrap(step.work(value)) == first.after.value
        )
        return (
            rule for rule in chain(mains, longer) if all(rule.apply(e.before) == e.after for e in examples)
        )

    def _with_extras(self, votes: Mapping[V, float], count: int) -> dict[V, float]:
        """Every extra step applies to a query, so one is guessed for each."""
        values, after = self.catalogue.values, defaultdict(float, votes)
        for _ in range(count):
            likeliest, after = nlargest(_VALUES_KEPT, after.items(), itemgetter(1)), defaultdict(float)
            for (value, weight), step in product(likeliest, values.extras):
                after[values.wrap(step.work(value))] += weight
        return after

    def _best(self, term: Term[V], votes: Mapping[V, float], wrong: Sequence[V]) -> Sequence[Term[V]]:
        possible = (
            value for value in votes if value not in wrong and self.catalogue.values.presentable(value)
        )
        return [term._replace(value=max(possible, key=votes.__getitem__, default=term.value))]


def _vote(
    weighted: Iterable[tuple[R, float]], query: Sequence[U], stage: int, wrong: Sequence[Sequence[U]]
) -> Sequence[U]:
    """The outcome with the most weight behind it, but for those known to be `wrong`."""
    votes: dict[tuple[U, ...], float] = defaultdict(float)
    for rule, weight in weighted:
        votes[tuple(rule.apply(unit, stage) for unit in query)] += weight
    for outcome in wrong:
        votes.pop(tuple(outcome), None)
    return max(votes, key=votes.__getitem__, default=wrong[0])
