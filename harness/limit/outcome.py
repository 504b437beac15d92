"""What a search has found so far. It is worked out from the results alone, so any copy of a run gives it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, floor, fsum
from statistics import fmean
from typing import Any

from rulekeep.limit.curve import POOR_FIT, Curves, Fit, Limit, Threshold
from rulekeep.report.accuracy import strict, verdict
from rulekeep.report.scores import as_scored
from rulekeep.store.manifest import Ladder, Search
from rulekeep.store.reader import Run
from rulekeep.store.result import Result

LIMIT_FILE = "limit.json"
LIMIT_FORMAT = 1

_curves = lru_cache(maxsize=4)(Curves)


@dataclass(frozen=True)
class Outcome:
    """Of one arm, on one kind of episode."""

    run: Run
    search: Search
    ladder: Ladder
    results: Sequence[Result]

    @cached_property
    def counts(self) -> dict[float, tuple[float, int]]:
        """A live episode is one draw, worth the share of its requests that passed."""
        marks: dict[float, list[float]] = defaultdict(list)
        for result in self.results:
            passes = [mark for one in as_scored(self.run, result) if (mark := _passed(one)) is not None]
            if passes and result.status not in ("error", "overflow"):
                marks[self.ladder.cells[result.cell]].append(fmean(passes) if result.requests else passes[0])
        return {value: (sum(own), len(own)) for value, own in sorted(marks.items())}

    @property
    def scored(self) -> int:
        return sum(scored for _, scored in self.counts.values())

    @cached_property
    def values(self) -> tuple[float, ...]:
        """The range that can be tested. It ends before the first value at which every attempt overflowed."""
        overflowed = {self.ladder.cells[r.cell] for r in self.results if r.status == "overflow"}
        wall = min(overflowed - self.counts.keys(), default=float("inf"))
        return tuple(value for value in self.ladder.cells.values() if self.search.low <= value < wall)

    @cached_property
    def fit(self) -> Fit | None:
        """None if nothing past the base can be tested."""
        search = self.search
        if max(self.values, default=search.base) <= search.base:
            return None
        return Fit(
            _curves(search.base, self.values, Threshold(search.threshold, search.absolute)), self.counts
        )

    @cached_property
    def limit(self) -> Limit:
        if not (self.fit and self.scored):
            return Limit("undecided", None, None, None)
        status, low, value, high = found = self.fit.limit(self.search.precision)
        if not isinstance(self.search.high, int):
            return found
        return Limit(status, low and floor(low), value and round(value), high and ceil(high))

    @cached_property
    def fits(self) -> bool:
        return not self.fit or self.fit.goodness() >= POOR_FIT

    @property
    def base_score(self) -> float | None:
        return self.fit.base_score if self.fit and self.scored else None

    @property
    def tokens(self) -> int:
        return sum(result.input_tokens + result.output_tokens for result in self.results)

    @property
    def cost(self) -> float | None:
        costs = [result.cost for result in self.results if result.status not in ("error", "overflow")]
        return None if None in costs else fsum(result.cost or 0 for result in self.results)

    def record(self) -> dict[str, Any]:
        return {
            "model": self.ladder.model,
            "scaffold": self.ladder.scaffold,
            "episodes": self.ladder.title,
            **self.limit._asdict(),
            "base_score": self.base_score,
            "fits": self.fits,
            "tested": [min(self.values), max(self.values)] if self.values else None,
            "scored": self.scored,
            "tokens": self.tokens,
            "cost": self.cost,
            "points": [{"value": v, "passed": passed, "scored": n} for v, (passed, n) in self.counts.items()],
        }


def _passed(result: Result) -> bool | None:
    """An answer that awaits a judge counts by its strict score."""
    return strict(result) if result.status == "unjudged" else verdict(result)


def outcomes(run: Run) -> list[Outcome]:
    """Empty for a run that is no search."""
    if not (search := run.manifest.search):
        return []
    results = run.results()
    return [Outcome(run, search, ladder, list(_on(ladder, results))) for ladder in search.ladders]


def _on(ladder: Ladder, results: Iterable[Result]) -> Iterable[Result]:
    arm = ladder.model, ladder.scaffold
    return (
        r
        for r in results
        if (r.model, r.scaffold) == arm and r.cell in ladder.cells and not (r.trial or r.query)
    )


def limit_record(search: Search, found: Iterable[Outcome]) -> dict[str, Any]:
    """The content of `limit.json`."""
    return {
        "format": LIMIT_FORMAT,
        **search.model_dump(exclude={"ladders"}),
        "arms": [one.record() for one in found],
    }
