"""A comparison, laid out for the page and for the terminal."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console

from rulekeep.report.accuracy import Tally, accuracy, by_episode, reliability, strict
from rulekeep.report.charts import Section, Table
from rulekeep.report.compare import Comparison
from rulekeep.report.labels import BOUNDS_NOTE, PROGRAM_NOTE, describe
from rulekeep.report.paired import Difference
from rulekeep.report.standing import headline, readings
from rulekeep.report.terminal import Cell, estimated, plain, print_table, say
from rulekeep.report.words import counted, dollars, p_value, percent, points, points_span, short_count, span

COMPARISON_FORMAT = 1

_METHOD = (
    "Differences are in percentage points, over the episodes that both arms were scored on, and by the "
    "strict score for text. p is from an exact paired test, with Holm's correction for the whole table."
)
_UNITS = "Differences are in percentage points, by the strict score for text. p has Holm's correction."
_HARSHER = "With overflows counted as failures"
_BOTH = "A clear difference needs both: p under 0.05, and an interval that leaves out 0."
UNPAIRED = (
    "Where there are no pairs, the two had different episodes of the same cells, and are compared as "
    "independent samples, with Newcombe's interval."
)
_DRAWS = "{}s that share their hidden rules count as one draw in the intervals and the test."


def comparison_section(comparison: Comparison) -> Section:
    tables = [
        difference_table("", comparison.differences),
        difference_table(_HARSHER, comparison.with_overflows),
    ]
    return Section("compare", "Head to head", _METHOD, tables=[*tables, _reliability_table(comparison)])


def difference_table(title: str, differences: Sequence[Difference]) -> Table:
    rows = [[d.first, d.second, _reading(d), _pairs(d), *_numbers(d)] for d in differences]
    heads = ["arm", "against", "reading", "pairs", "difference", "95% interval", "won-lost", "p"]
    return Table(title, heads, rows, words=3, note=_footnote(differences))


def _footnote(differences: Sequence[Difference]) -> str:
    notes = [_DRAWS.format(d.unit.capitalize()) for d in differences if d.draws < d.episodes][:1]
    notes += [UNPAIRED] * any(not d.paired for d in differences)
    notes += [_BOTH] * any(
        d.leaning or not (d.clear or d.estimate.low <= 0 <= d.estimate.high) for d in differences
    )
    if unpaired := max((d.unpaired for d in differences), default=0):
        notes.append(
            f"Left out, as only one of two arms was scored: up to {counted(unpaired, differences[0].unit)}."
        )
    return " ".join(notes)


def _reading(difference: Difference) -> str:
    if difference.clear or difference.leaning:
        return "leans " * difference.leaning + ("better" if difference.estimate.value > 0 else "worse")
    return "within 5 points" if difference.alike else "too few to tell"


def _pairs(d: Difference) -> str:
    return f"{d.episodes:,}" if d.paired else "none"


def _numbers(d: Difference) -> list[str]:
    return [
        points(d.estimate.value),
        points_span(d.estimate),
        f"{d.wins}-{d.losses}" if d.paired else "-",
        p_value(d.adjusted_p),
    ]


def _reliability_table(comparison: Comparison) -> Table:
    rows = [scores.rows for scores in comparison.arms.values()]
    most = max((episode.scored for own in rows for episode in by_episode(own, strict).values()), default=0)
    ks = sorted({2, (most + 2) // 2, most}) if most > 1 else []

    def cell(name: str, k: int) -> str:
        if (found := reliability(comparison.arms[name].rows, k)) is None:
            return "undefined"
        chance, episodes = found
        return f"{percent(chance.value, 0)} ({span(chance.low, chance.high, 0)}), n={episodes}"

    return Table(
        "Reliability",
        ["arm", *(f"pass^{k}" for k in ks)],
        [[name, *(cell(name, k) for k in ks)] for name in comparison.arms if ks],
        note="pass^k is the chance that k trials of an episode all pass, over the n episodes with so many.",
    )


def as_json(comparison: Comparison) -> dict[str, object]:
    def record(d: Difference) -> dict[str, object]:
        return vars(d) | {"estimate": d.estimate._asdict(), "ties": d.ties, "reading": _reading(d)}

    return {
        "format": COMPARISON_FORMAT,
        "within": dict(comparison.within),
        "across": comparison.across,
        "differences": [record(d) for d in comparison.differences],
        "with_overflows": [record(d) for d in comparison.with_overflows],
    }


def print_comparison(comparison: Comparison, console: Console) -> None:
    compared = comparison.differences
    if compared and not any(d.part for d in compared):
        say(console, headline(compared), "bold")
    for sentence in readings(comparison):
        say(console, f"- {sentence}", indent=2)
    letters = {name: _letter(number) for number, name in enumerate(comparison.arms)}
    _print_arms(console, comparison, letters)
    _print_differences(console, comparison.differences, letters)
    if comparison.with_overflows:
        say(console, f"\n{_HARSHER}", "bold")
        _print_differences(console, comparison.with_overflows, letters)
    if not comparison.across and (table := _reliability_table(comparison)).rows:
        print_table(console, table.heads, [[letters[name], *cells] for name, *cells in table.rows])
        say(console, table.note, "dim")
    scope = describe(list(comparison.within), list(comparison.within.values()))
    how = "Paired by question where possible" if comparison.across else "Paired by episode"
    method = _METHOD if all(d.paired for d in compared) else _UNITS
    say(console, f"\n{how}{f' ({scope})' * bool(scope)}. {method}", "dim")


def _letter(number: int) -> str:
    return (_letter(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _print_arms(console: Console, comparison: Comparison, letters: dict[str, str]) -> None:
    rows: list[list[Cell]] = []
    notes = []
    for name, scores in ((n, own) for n, part in comparison.arms.items() for own in part.by("arm").values()):
        tally = Tally(scores)
        scored = sum(strict(row) is not None for row in scores.rows)
        tokens = short_count(tally.tokens_each) if tally.tokens_each else "-"
        score = estimated(accuracy(scores.rows, strict))
        label = scores.arms[0].label if name == scores.arms[0].name else name
        label += f": {scores.arms[0].name}" * (len(comparison.arms[name].arms) > 1)
        counts = f"{scored} of {tally.planned}"
        rows.append([letters[name], label, counts, score, tokens, dollars(tally.cost_each)])
        if scored < tally.planned:
            notes.append(f"{letters[name]}: {tally.unscored}; bounds {span(*tally.bounds(strict), 0)}%.")
    heads = [
        "",
        comparison.across or "arm",
        "scored",
        "accuracy\n(95% interval)",
        "tokens\neach",
        "cost\neach",
    ]
    print_table(console, heads, rows, [1])
    if any(scores.arms[0].program for scores in comparison.arms.values()):
        say(console, f"* {PROGRAM_NOTE}", "dim")
    if notes:
        say(console, f"Not scored. {' '.join(notes)} {BOUNDS_NOTE}", "yellow")


def _print_differences(console: Console, differences: Sequence[Difference], letters: dict[str, str]) -> None:
    if not differences:
        say(console, "\nNo episode was scored for two of the arms.")
        return
    rows: list[Sequence[Cell]] = []
    for part, own in groupby(differences, lambda d: d.part):
        rows += [[plain(part, "bold")]] * bool(part)
        rows += [
            [f"{letters[d.first]} - {letters[d.second]}", _pairs(d), *_numbers(d), _reading(d)] for d in own
        ]
    print_table(console, ["", "pairs", "diff", "95% interval", "won-lost", "p", "reading"], rows, [0, 6])
    if note := _footnote(differences):
        say(console, note, "dim")
