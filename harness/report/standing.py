"""A comparison in words. It claims a difference only where the paired test supports one."""

from collections.abc import Iterator, Sequence

from rulekeep.report.accuracy import Tally, accuracy, strict
from rulekeep.report.compare import Comparison
from rulekeep.report.paired import MARGIN, Difference
from rulekeep.report.words import counted, dollars, listed, short_count

_MOST_NAMED = 3
_WORTH_SAYING = 1.2
"""How many times dearer an arm must be for that to be news."""


def headline(compared: Sequence[Difference]) -> str:
    """Of comparisons that are not split by a dial. There must be at least one."""
    arms = list(dict.fromkeys(name for d in compared for name in (d.first, d.second)))
    clear = [d for d in compared if d.clear]
    if not clear:
        who = listed(arms) if len(arms) == 2 else f"the {len(arms)} arms"
        if all(d.alike for d in compared):
            return f"At most {100 * MARGIN:.0f} points separate {who}"
        return f"Too few episodes to tell {who} apart"
    beaten = [name for name in arms if any(d.loser == name for d in clear)]
    leaders = [name for name in arms if name not in beaten and any(d.winner == name for d in clear)]
    if len(leaders) == 1:
        losers = [d.loser for d in clear if d.winner == leaders[0]]
        if len(losers) == len(arms) - 1 > 1:
            return f"{leaders[0]} does best"
        return f"{leaders[0]} beats {_named(losers)}"
    if leaders and all(any((d.winner, d.loser) == (a, b) for d in clear) for a in leaders for b in beaten):
        return f"{_named(leaders)} beat {_named(beaten)}"
    return f"{_named(beaten)} {'falls' if len(beaten) == 1 else 'fall'} behind"


def _named(names: Sequence[str], last: str = "and") -> str:
    return listed(names, last) if len(names) <= _MOST_NAMED else f"{len(names)} arms"


def readings(comparison: Comparison) -> list[str]:
    """How the baseline, or else the best arm, stands against the rest. With --by, every comparison."""
    compared = comparison.differences
    if any(d.part for d in compared):
        return _by_part(compared)
    sentences = list(_against(comparison.baseline or _best(comparison), compared)) if compared else []
    if harsher := comparison.with_overflows:
        sentences.append(f"With overflows counted as failures: {_lower(headline(harsher), comparison)}.")
    return sentences if comparison.across else [*sentences, *_thrift(comparison)]


def _lower(sentence: str, comparison: Comparison) -> str:
    return sentence if sentence.startswith(tuple(comparison.arms)) else sentence[0].lower() + sentence[1:]


def _best(comparison: Comparison) -> str:
    """Arms may have been scored on different episodes, so a clear loss outweighs a high accuracy."""

    def merit(name: str) -> tuple[int, float]:
        found = accuracy(comparison.arms[name].rows, strict)
        return -sum(d.clear and d.loser == name for d in comparison.differences), found.value if found else 0

    return max(dict.fromkeys(n for d in comparison.differences for n in (d.first, d.second)), key=merit)


def _against(arm: str, compared: Sequence[Difference]) -> Iterator[str]:
    own = {d.second if d.first == arm else d.first: d for d in compared if arm in (d.first, d.second)}
    clear = sorted((d for d in own.values() if d.clear), key=lambda d: abs(d.estimate.value))
    yield from map(str, [*clear, *(d for d in own.values() if d.leaning)][:_MOST_NAMED])
    if alike := [name for name, d in own.items() if d.alike]:
        yield f"{arm} is within {100 * MARGIN:.0f} points of {_named(alike)}."
    unclear = {name: d for name, d in own.items() if not (d.clear or d.leaning or d.alike)}
    if len(unclear) == 1:
        yield from map(str, unclear.values())
    elif unclear:
        widest = max(max(-d.estimate.low, d.estimate.high) for d in unclear.values())
        # Each pair needs its own number of samples, so the advice names the one that it is true of.
        other = max(unclear, key=lambda name: unclear[name].growth)
        yield (
            f"The sample is too small to tell {arm} from {_named(list(unclear), 'or')}: a gap could be as "
            f"wide as {100 * widest:.0f} points.{unclear[other].advice(f' for the gap to {other}')}"
        )


def _by_part(compared: Sequence[Difference]) -> list[str]:
    clear = [str(d) for d in compared if d.clear]
    sentences = clear if len(clear) <= 2 * _MOST_NAMED else [f"{len(clear)} differences are clear."]
    if unclear := sum(not d.clear and not d.alike for d in compared):
        sentences.append(
            f"The sample is too small to tell in {unclear} of {counted(len(compared), 'comparison')}."
        )
    return sentences


def _thrift(comparison: Comparison) -> Iterator[str]:
    """The cheapest of the arms that did well, if all of them answered the same episodes."""
    clear = [d for d in comparison.differences if d.clear]
    leaders = {d.winner for d in clear} - {d.loser for d in clear}
    tallies = {name: Tally(part) for name, part in comparison.arms.items() if name in leaders}
    episodes = {frozenset(row.episode for row in tally.scores.rows) for tally in tallies.values()}
    if len(episodes) != 1 or not all(tally.complete for tally in tallies.values()):
        return
    priced = all(tally.cost_each for tally in tallies.values())
    costs = {name: (t.cost_each if priced else t.tokens_each) or 0 for name, t in tallies.items()}
    low, high = min(costs, key=costs.__getitem__), max(costs, key=costs.__getitem__)
    if costs[low] and costs[high] >= _WORTH_SAYING * costs[low]:
        least, most = (dollars(costs[name]) if priced else short_count(costs[name]) for name in (low, high))
        yield (
            f"Of the leaders, {low} {'costs least' if priced else 'uses the fewest tokens'}: {least} "
            f"{'a request' if tallies[low].scores.live else 'an attempt'}, against {most} for {high}."
        )
