"""The answer in words, at the top of the page."""

from collections.abc import Iterator, Sequence

from rulekeep.report import standing
from rulekeep.report.accuracy import Tally, accuracy, drop, unit
from rulekeep.report.activity import delivery_notes
from rulekeep.report.compare import Comparison
from rulekeep.report.labels import BOUNDS_NOTE, UNEVEN_NOTE, describe, main_part
from rulekeep.report.length_section import baseline
from rulekeep.report.scores import Scores
from rulekeep.report.words import counted, percent, spoken, with_interval

_MOST = 2
_NOTABLE_SHARE = 0.25


def headline(comparison: Comparison) -> str:
    if comparison.differences:
        return standing.headline(comparison.differences)
    scored = _scored(comparison)
    if len(scored) != 1:
        return f"The {len(scored)} arms share no scored episode" if scored else "Nothing was scored"
    ((name, tally),) = scored.items()
    if tally.complete and tally.accuracy:
        scored_in_all = counted(tally.scored, "request" if tally.scores.live else "attempt")
        return f"{name} passes {percent(tally.accuracy.value)} of {scored_in_all}"
    return f"{name} passes {tally.statuses['passed']:,}, with {tally.scored:,} of {tally.planned:,} scored"


def _scored(comparison: Comparison) -> dict[str, Tally]:
    return {name: tally for name, part in comparison.arms.items() if (tally := Tally(part)).accuracy}


def findings(scores: Scores, comparison: Comparison, particular: Sequence[str]) -> list[str]:
    main = scores.where(**scores.main_protocol)
    return [
        *_alone(comparison),
        *standing.readings(comparison),
        *list(_length_effects(main))[:_MOST],
        *particular[:_MOST],
        *_commonest_failure(scores),
        *_control(main),
    ]


def _alone(comparison: Comparison) -> Iterator[str]:
    tallies = list(_scored(comparison).values())
    if len(tallies) == 1 and (tally := tallies[0]).accuracy:
        scope = "Its accuracy" if tally.complete else "On what was scored, its accuracy"
        yield f"{scope} is {with_interval(tally.accuracy)}."
        if tally.strict and tally.strict.value != tally.accuracy.value:
            yield f"By the strict score it is {with_interval(tally.strict)}."


def _length_effects(scores: Scores) -> Iterator[str]:
    """Each arm's drop at its longest length, where the interval shows one. The largest first."""
    effects = {}
    for arm, own in scores.by("arm").items():
        start, base, rest = baseline(own)
        for length, part in list(rest.by("length").items())[-1:]:
            if (found := drop(base.rows, part.rows)) and (fall := found[0]).low > 0:
                sentence = (
                    f"From {start} to {describe(['length'], [length], part)} tokens, {arm.name} loses "
                    f"{100 * fall.value:.1f} points (95% interval {100 * fall.low:.1f} to "
                    f"{100 * fall.high:.1f}; {counted(found[1], f'paired {unit(part.rows)}')})."
                )
                effects[sentence] = fall.value
    yield from sorted(effects, key=effects.__getitem__, reverse=True)


def _commonest_failure(scores: Scores) -> Iterator[str]:
    failures = Tally(main_part(scores)[0]).failures
    for kind, count in failures.most_common(1):
        if kind != "other" and count >= _NOTABLE_SHARE * failures.total():
            yield f"The commonest failure is “{spoken(kind)}”: {count:,} of {failures.total():,}."


def _control(scores: Scores) -> Iterator[str]:
    guesses = [accuracy(part.rows) for part in scores.where(condition="zero-example").by("arm").values()]
    if scores.main_condition != "zero-example" and (best := max(filter(None, guesses), default=None)):
        who = "the best arm" if len(guesses) > 1 else "it"
        yield f"With the examples removed, {who} passes {with_interval(best)}."


def caveats(scores: Scores) -> Iterator[str]:
    """What a reader must know before trusting the accuracies."""
    if not (tally := Tally(scores)).complete:
        counts = f"{tally.scored:,} of {tally.planned:,} scored"
        yield f"{counts}. Accuracies leave out {tally.unscored}. {BOUNDS_NOTE}"
    if scores.uneven("arm"):
        yield UNEVEN_NOTE
    yield from delivery_notes(scores)
