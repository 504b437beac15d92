"""Could a reader find the hidden job by its place alone?"""

from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from rulekeep.tasks.scattered.settings import is_scattered
from rulekeep.validity.case import Case
from rulekeep.validity.rates import Rate

TIMES_CHANCE = 3
_STEPS = 50
_COUNTED = 5
COMPARISONS = _STEPS + 1 + 2 * _COUNTED
"""How many places are tried: shares of the length, and showings counted from either end."""


class Places(NamedTuple):
    """Of one history."""

    hits: frozenset[str]
    """The fixed places at which the nearest showing is the last of a hidden procedure."""
    chance: float
    """The share of all showings that are."""


def read_places(case: Case) -> Places | None:
    """None if the cell fixes the position, or there is nothing to choose between."""
    spec, messages, shown = case.episode.spec, case.episode.problem.messages, case.reading.shown
    if spec.position is not None or spec.condition != "full" or not (case.names and case.others):
        return None
    if is_scattered(spec):  # It has no one hidden job. `builtin/fixed-place` bets on a place there.
        return None
    last = {name: number for number, name in enumerate(shown)}
    hidden = {last[name] for name in case.names}
    offsets, at, shares = [0, *accumulate(len(message.content) for message in messages)], 0, []
    for name in shown:
        naming = (n for n in range(at + 1, len(messages)) if name in messages[n].content)
        at = next((n for n in naming if messages[n].role == "user"), at)
        shares.append(offsets[at] / offsets[-1])
    places = {}
    for share in (step / _STEPS for step in range(_STEPS + 1)):
        places[f"{share:.0%} of the length"] = min((abs(s - share), n) for n, s in enumerate(shares))[1]
    for count in range(1, _COUNTED + 1):
        places |= {f"number {count}": count - 1, f"number {count} from the end": len(shown) - count}
    return Places(frozenset(place for place, n in places.items() if n in hidden), len(hidden) / len(shown))


def best_place(histories: dict[str, Places]) -> tuple[str, Rate]:
    """The place that finds the hidden job most often, given each draw's places, and how often."""
    hits = Counter(place for places in histories.values() for place in sorted(places.hits))
    best = max(hits, key=hits.__getitem__, default="any place")
    rate = Rate(min(1, TIMES_CHANCE * sum(places.chance for places in histories.values()) / len(histories)))
    for draw, places in histories.items():
        rate.add(draw, best in places.hits)
    return best, rate
