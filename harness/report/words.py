"""How numbers and untrusted text are put into words, the same in the terminal and on the page."""

import re
from collections.abc import Collection, Mapping, Sequence

from rulekeep.report.stats import Estimate

# Control characters, the overrides that reorder text, and the surrogates that stand for bytes of a name.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text with escapes in place of whatever could steer a terminal or fail to encode."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def clip(text: str, limit: int) -> str:
    """Text cut in the middle, because a reply's answer is at its end."""
    if len(text) <= limit + 40:
        return text
    return f"{text[: limit // 2]} [… {len(text) - limit:,} characters …] {text[-(limit // 2) :]}"


def short_count(count: float) -> str:
    """250, 32k, 1.5M."""
    for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= unit * 0.9995:
            return f"{count / unit:.3g}{suffix}"
    return f"{count:.0f}"


def effective_in_words(length: int | None, tested: Collection[int]) -> str:
    if length is None:
        return f"under {short_count(min(tested))}"
    return short_count(length) + " or more" * (length == max(tested))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], last: str = "and") -> str:
    """`a, b and c`."""
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else names[0]


def _hundredths(share: float, digits: int) -> str:
    """A share times 100, which reads 0 or 100 only when it is."""
    step = 10**-digits
    if 1e-9 < share < 1 - 1e-9:
        return f"{min(max(100 * share, step), 100 - step):.{digits}f}"
    return f"{100 * share:.0f}"


def percent(share: float, digits: int = 1) -> str:
    return _hundredths(share, digits) + "%"


def span(low: float, high: float, digits: int = 1) -> str:
    return f"{_hundredths(low, digits)}-{_hundredths(high, digits)}"


def with_interval(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} (95% interval {percent(estimate.low)} to {percent(estimate.high)})"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * difference:+.1f}" if abs(difference) > 1e-9 else "0.0"


def points_span(difference: Estimate) -> str:
    return f"{points(difference.low)} to {points(difference.high)}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if cost == 0:
        return "free"
    return f"${cost:,.2f}" if cost >= 0.1 else f"${cost:#.2g}" if cost >= 0.0001 else "<$0.0001"


def amount(cost: float) -> str:
    """Dollars that are set against a budget, where nothing spent is not "free"."""
    return dollars(cost) if cost >= 0.0001 else f"${cost:.10f}".rstrip("0").rstrip(".")


def spoken(name: str) -> str:
    return name.replace("_", " ")


def tallied(counts: Mapping[str, int]) -> str:
    """`stale rule 12, no action 3`, the commonest first."""
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{spoken(name)} {count:,}" for name, count in ranked)
