"""The sentences that announce a change to a procedure, in every domain, and how to read them back."""

import re
from random import Random

from rulekeep.tasks.rules import Notice

_SENTENCES: dict[Notice, tuple[str, ...]] = {
    "announced": (
        "It has been replaced by a new version.",
        "Its old version is retired, and a new one starts here.",
        "From now on it works in a new way.",
    ),
    "revert": (
        "It is going back to an earlier version.",
        "An older version of it is in force again.",
    ),
}
_PATCH = "It has been patched: {}. The rest stays as it was."
_PATCHED = re.compile(r"It has been patched: (.+?)\. The rest stays as it was\.")


def announce(notice: Notice, part: str, rng: Random) -> str:
    """A sentence with a leading space, to follow the procedure's name; nothing for a silent showing."""
    if notice == "none":
        return ""
    return " " + (_PATCH.format(part) if notice == "patch" else rng.choice(_SENTENCES[notice]))


def read_notice(text: str) -> tuple[Notice, str]:
    if patch := _PATCHED.search(text):
        return "patch", patch[1]
    for notice, sentences in _SENTENCES.items():
        if any(sentence in text for sentence in sentences):
            return notice, ""
    return "none", ""
