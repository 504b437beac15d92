"""The answer in words. It claims a difference only where the paired test supports one."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from rulekeep.report.labels import describe, kept_apart, main_part
from rulekeep.report.paired import Difference
from rulekeep.report.scores import Scores
from rulekeep.report.sections import baseline
from rulekeep.report.stats import Estimate
from rulekeep.report.tally import Tally, accuracy, drop
from rulekeep.report.words import counted, percent, spoken

_MOST = 3


def headline(arms: Mapping[str, Scores], compared: Sequence[Difference]) -> str:
    tallies = {name: Tally(part) for name, part in arms.items()}
    scored = {name: tally.accuracy for name, tally in tallies.items() if tally.accuracy}
    if not scored:
        return "Nothing was scored"
    if len(scored) == 1:
        ((name, found),) = scored.items()
        tally = tallies[name]
        if tally.scored < tally.planned:
            counts = f"{tally.scored:,} of {tally.planned:,} scored"
            return f"{name} passes {tally.statuses['passed']:,}, with {counts}"
        return f"{name} passes {percent(found.value)} of {counted(tally.scored, 'attempt')}"
    clear = [
        (d.first, d.second) if d.estimate.value > 0 else (d.second, d.first) for d in compared if d.clear
    ]
    if not clear:
        return f"No clear difference between the {len(scored)} arms"
    for name in scored:
        if {loser for winner, loser in clear if winner == name} == scored.keys() - {name}:
            return f"{name} does best" + _passing(tallies[name])
    winners = {winner for winner, _ in clear} - {loser for _, loser in clear}
    leaders = [name for name in scored if name in winners]
    if len(leaders) == 2:
        return f"{leaders[0]} and {leaders[1]} lead"
    return f"{counted(len(clear), 'clear difference')} among {len(scored)} arms, and no single best"


def findings(
    scores: Scores, arms: Mapping[str, Scores], compared: Sequence[Difference], latent: Sequence[str]
) -> list[str]:
    """`arms` are the parts of `scores` in the main condition, under their names."""
    found = {name: estimate for name, part in arms.items() if (estimate := accuracy(part.rows))}
    ranked = sorted(found, key=lambda name: -found[name].value)
    sentences = []
    if len(ranked) == 1:
        sentences.append(f"Its accuracy is {_with_interval(found[ranked[0]])}.")
    pairs = {frozenset((d.first, d.second)): d for d in compared}
    sentences += [str(pairs[pair]) for pair in map(frozenset, pairwise(ranked)) if pair in pairs][:_MOST]
    whole = {name: scores.main_protocol().where(arm=arms[name].arms[0]) for name in ranked}
    sentences += list(_length_effects(whole))[:_MOST]
    return [*sentences, *latent[:_MOST], *_commonest_failure(scores), *_control(scores)]


def _passing(tally: Tally) -> str:
    """A bare percentage stands in a headline only if it is complete, and about one test."""
    whole = tally.scored == tally.planned and not kept_apart(tally.scores)
    return f", at {percent(tally.accuracy.value)}" if tally.accuracy and whole else ""


def _with_interval(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} (95% interval {percent(estimate.low)} to {percent(estimate.high)})"


def _length_effects(arms: Mapping[str, Scores]) -> Iterator[str]:
    for name, scores in arms.items():
        start, base, rest = baseline(scores)
        for length, part in list(rest.by("length").items())[-1:]:
            if (found := drop(base.rows, part.rows)) and (fall := found[0]).low > 0:
                yield (
                    f"From {start} to {describe(['length'], [length], part)} tokens, {name} loses "
                    f"{100 * fall.value:.1f} points (95% interval {100 * fall.low:.1f} to "
                    f"{100 * fall.high:.1f})."
                )


def _commonest_failure(scores: Scores) -> Iterator[str]:
    failures = Tally(main_part(scores)[0]).failures
    total = failures.total()
    failures.pop("other", None)
    for kind, count in failures.most_common(1):
        yield f"The commonest named failure is “{spoken(kind)}”: {count:,} of {counted(total, 'failure')}."


def _control(scores: Scores) -> Iterator[str]:
    guesses = [accuracy(part.rows) for part in scores.where(condition="zero-example").by("arm").values()]
    if scores.main_condition != "zero-example" and (best := max(filter(None, guesses), default=None)):
        who = "the best arm" if len(guesses) > 1 else "it"
        yield f"With the examples removed, {who} passes {_with_interval(best)}."


def caveat(scores: Scores) -> str:
    """What a reader must know before trusting the accuracies of an incomplete run."""
    tally = Tally(scores)
    if tally.scored == tally.planned:
        return ""
    causes = [counted(n, noun) for noun in ("error", "overflow") if (n := tally.statuses[noun])]
    causes += [f"{n:,} unjudged" for n in [tally.statuses["unjudged"]] if n]
    causes += [f"{tally.not_run:,} not run"] * bool(tally.not_run)
    return (
        f"{tally.scored:,} of {tally.planned:,} scored: {', '.join(causes)}. Accuracies leave these out. "
        "Bounds show the accuracy if all of them had failed, and if all had passed."
    )
