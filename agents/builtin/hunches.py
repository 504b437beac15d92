"""Best guesses for a cheat that lacks some of the evidence. Each bets on the likeliest outcome."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Generic

from rulekeep.tasks.rules import Catalogue, R, Showing, U
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.operators import Operator, Term
from rulekeep.tasks.symbolic.pools import Shape, pool
from rulekeep.tasks.symbolic.steps import V

_MOST_RULES = 1000


class Hunches(Generic[R, U]):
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


class OperatorHunches(Hunches[Operator[V], Term[V]]):
    """It also knows how often the generator draws each step, and which results can be answers."""

    catalogue: OperatorCatalogue[V]

    def commonest(
        self, query: Sequence[Term[V]], stage: int, others: Sequence[Operator[V]]
    ) -> Sequence[Term[V]]:
        (term,), values = query, self.catalogue.values
        families = [rule.family for rule in others]
        entries = pool(self.catalogue, (), Shape(1 if term.operand(stage) is None else 2)).entries
        votes: dict[V, float] = defaultdict(float)
        for operator, _, weight in entries:
            result = operator.compute(term.value, term.operand(stage))
            votes[result] += weight * (4 + families.count(operator.family))
        # Every extra step applies to a query, so one is guessed for each.
        for _ in range(self.catalogue.complexity - 1):
            likeliest, votes = sorted(votes.items(), key=lambda vote: -vote[1])[:40], defaultdict(float)
            for value, weight in likeliest:
                for step in values.extras:
                    votes[values.wrap(step.work(value))] += weight
        possible = (value for value in votes if value != term.value and values.presentable(value))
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
