"""What every form of a file-system episode says about procedures, and how a program reads it back."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rulekeep.tasks.fs import meanings
from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.fs.themes import THEMES, Theme

_CONDITIONS = {
    1: "one condition, which may be negated",
    2: 'at most two conditions, joined by "and" or "or", each of which may be negated',
    3: 'at most three conditions, joined by "and" and "or", each of which may be negated',
}
_QUOTED = re.compile(r'"([^"\n]+)"')


def describe_limit(catalogue: FileCatalogue) -> str:
    return f"A procedure picks files by {_CONDITIONS[catalogue.complexity]}, and leaves the others alone."


def describe_procedures(catalogue: FileCatalogue, latent: bool) -> str:
    """The ground rules, which are all that a reader needs in place of the catalogue."""
    actions = "; ".join(dict.fromkeys(family.summary for family in catalogue.families))
    associative = any(family.picks_by == "meaning" for family in catalogue.families)
    meaning = "what kind of thing the name mentions, " if associative else ""
    clients = (
        " Some procedures go by their client, who may be described in other words later." if latent else ""
    )
    return (
        "Batches of files are put through named procedures. A procedure is never written down, only shown. "
        "It can change, with or without notice, and its latest showing counts; an announced patch changes "
        f"only the part that it names.{clients}\n"
        f"{describe_limit(catalogue)} "
        f"A condition looks at one of: a given whole word in the name (letters only), {meaning}the "
        "extension, a given folder anywhere in the path inside the batch, the date in the name or the size "
        "(against any threshold), or the status in the first line. Letter case never matters to a "
        "condition. Size and status matter only where the showing of the condition looked them up.\n"
        f"It does one thing to the files that it picks. It may: {actions}."
        f"{''.join(_further_rules(catalogue))}"
    )


def _further_rules(catalogue: FileCatalogue) -> Iterator[str]:
    """What the proof relies on, where a catalogue has more than paths to it."""
    if catalogue.conditions:
        subjects = "; or at ".join(condition.summary for condition in catalogue.conditions)
        yield f"\nA condition may also look at {subjects}."
    if catalogue.has_text:
        yield "\nThe note in a file's second line matters only where the showing looked it up."
    if catalogue.counts:
        yield (
            "\nEach procedure has a five-digit counter of its own, which goes on from the highest number "
            "that it gave in an earlier job, even if the procedure has changed since. It numbers files in "
            "the order of the dates in their names, earliest first, going up by one. Files of one date "
            "share a number."
        )
    if catalogue.logs:
        yield (
            f"\nThe logs are {' and '.join(catalogue.logs)}, at the top of the batch. No procedure picks "
            "them. A log is made when it gets its first line, and keeps what it already holds. A procedure "
            "adds its lines at the end, in the order of the dates in the files' names, earliest first, and "
            "alphabetically within a date. Every line ends with a line break."
        )


def read_prefix(prefix: str, known: Iterable[Theme]) -> tuple[Theme, int]:
    """The theme and the complexity that a prefix states. Without them, the widest reading."""
    themes = [theme for theme in (*known, meanings.THEME) if f"of {theme.team}." in prefix]
    complexity = next((count for count, words in _CONDITIONS.items() if words in prefix), max(_CONDITIONS))
    return themes[0] if themes else next(iter(THEMES.values())), complexity


def mention(names: Sequence[str]) -> str:
    """The procedures of a job. A client's description, unlike a name, holds spaces."""
    quoted = [f'the procedure for "{name}"' if " " in name else f'"{name}"' for name in names]
    if len(names) == 1:
        return quoted[0]
    return f"these, in order, each on the result of the last: {', '.join(quoted)}"


def mentioned(text: str) -> list[str]:
    return _QUOTED.findall(text)
