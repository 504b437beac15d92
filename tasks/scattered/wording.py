"""What a history of scattered evidence says, in every domain: its conventions, tickets and announcements."""

import re
from collections.abc import Sequence

CONVENTIONS = """\
The work is recorded in numbered tickets. Each puts an input or two through one {noun}, so it takes many \
tickets, far apart, to show what that {noun} does. Several {noun}s may act alike and differ only in their \
conditions. These conventions hold throughout:
- Names are traded. When two names are announced to be traded, each {noun} takes the other's name from then \
on, and keeps its own rule and its own past tickets. Every message, {request} too, uses the names as \
they stand at that moment.
- Every change to a rule is announced, in the first ticket that shows it. After a new version, or a return \
to an earlier one, only that {noun}'s tickets from that one on count. After a patch, its tickets from that \
one on all show the patched part, in the way that the notice says, and its earlier tickets still show \
the rest.
- Some tickets are done wrongly, and each of those is withdrawn {later}, by its number. A withdrawn ticket \
shows nothing. All other tickets are right."""
OPENING, CLOSING = CONVENTIONS[:41], CONVENTIONS[-28:]

TICKET = "Ticket {}."
TRADES = (
    '"{}" and "{}" have traded names.',
    'Swap two names from here on: "{}" and "{}".',
    'The names "{}" and "{}" are exchanged as of now.',
    'What we called "{}" is now "{}", and the other way round.',
    'Heads up: "{}" takes the name of "{}", which takes its name in return.',
    'From now on "{}" and "{}" each go by what the other was called.',
)
RETRACTIONS = (
    "Ticket {} was done wrongly, and is withdrawn.",
    "Please disregard ticket {}: it was a mistake.",
    "A check found errors in ticket {}. Do not go by it.",
    "We are withdrawing ticket {}, which got it wrong.",
    "On reflection, ticket {} should never have gone out like that. Ignore it.",
)
REPLIES = ("Noted.", "Understood.", "I will keep that in mind.", "Got it.")

_SILENT_CHANGES = re.compile(r" ?[^.\n]*latest showing\s+counts[^.\n]*\.")


def with_conventions(prefix: str, noun: str, live: bool) -> str:
    """A domain's prefix, less its sentence on silent changes, which do not happen here."""
    body = _SILENT_CHANGES.sub("", prefix)
    end = body[len(body.rstrip()) :]
    request, later = ("every request", "before the next request") if live else ("the last request", "later")
    return f"{body.rstrip()}\n\n{CONVENTIONS.format(noun=noun, request=request, later=later)}{end}"


def pattern(templates: Sequence[str], blank: str) -> re.Pattern[str]:
    """Matches a whole line in any of these wordings. The groups of the other wordings are None."""
    either = "|".join(re.escape(template).replace(r"\{\}", f"({blank})") for template in templates)
    return re.compile(f"^(?:{either})$", re.MULTILINE)
