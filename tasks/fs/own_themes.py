"""Checks a theme of the user's own, and names it by its words."""

import re
from collections import Counter
from dataclasses import astuple, replace
from typing import Any
from unicodedata import normalize

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.fs.files import SIDECAR
from rulekeep.tasks.fs.script import is_phrase
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.seeds import label_hash

FEWEST = {
    "areas": 2,
    "subjects": 6,
    "kinds": 6,
    "extensions": 6,
    "folders": 6,
    "prefixes": 2,
    "suffixes": 2,
    "statuses": 3,
}
MOST = 40
LONGEST = 24
"""Characters in an entry."""
_LONGEST_TOGETHER = 56
"""Characters in the four entries of one name, which leaves room for the date, version and extension."""
_MOST_BYTES = 48


def checked(theme: Theme) -> Theme:
    """The theme in lower case and with composed accents, as models write them."""
    if not isinstance(theme, Theme):
        raise InputError(f"`themes` takes instances of Theme, not {theme!r}.")
    try:
        if not re.fullmatch(r"[\w-]+", theme.name):
            raise ValueError("--theme cannot spell its name. Use letters, digits, - and _")
        if not theme.team.strip() or re.search(r'["\n]', theme.team):
            raise ValueError("`team` must be a few words on one line, without double quotes")
        lists: dict[str, Any] = {field: _entries(field, getattr(theme, field)) for field in FEWEST}
        theme = replace(theme, name=theme.name.lower(), inbox=_entry("inbox", theme.inbox), **lists)
        words = " ".join(["v", *theme.subjects, *theme.kinds, *theme.prefixes, *theme.suffixes]).split()
        word, count = Counter(words).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{word!r} is in two parts of a name, so a condition on it would be unclear")
        longest = [
            max(each, key=len) for each in (theme.prefixes, theme.subjects, theme.kinds, theme.suffixes)
        ]
        if len(name := "_".join(longest)) > _LONGEST_TOGETHER:
            raise ValueError(f"a name could begin {name!r}, which is over {_LONGEST_TOGETHER} characters")
        if theme.inbox in theme.areas:
            raise ValueError(f"{theme.inbox!r} is both the `inbox` and one of the `areas`")
    except ValueError as error:
        raise InputError(f"In the theme {theme.name!r}, {error}.") from None
    return theme


def _entries(field: str, given: object) -> tuple[str, ...]:
    if not isinstance(given, list | tuple):
        raise ValueError(f"`{field}` must be a list")
    entries = tuple(dict.fromkeys(_entry(field, entry) for entry in given))
    if not FEWEST[field] <= len(entries) <= MOST:
        raise ValueError(f"`{field}` needs {FEWEST[field]} to {MOST} different entries, not {len(entries)}")
    return entries


def _entry(field: str, given: object) -> str:
    entry = normalize("NFC", str(given).strip().lower())
    if field == "extensions":
        entry = entry.removeprefix(".")
        if not re.fullmatch("[a-z0-9]{1,8}", entry) or entry == SIDECAR:
            raise ValueError(f"the extension {given!r} must be 1 to 8 of a-z and 0-9, and not {SIDECAR!r}")
    elif not is_phrase(entry):
        raise ValueError(f"{given!r} in `{field}` must be letters, with single spaces between words")
    elif len(entry) > LONGEST or len(entry.encode()) > _MOST_BYTES:
        raise ValueError(f"{given!r} in `{field}` is over {LONGEST} characters, or {_MOST_BYTES} bytes")
    return entry


def pinned(theme: Theme) -> str:
    """Its name in a cell's settings. An edit gives another, so old and new episodes never share an id."""
    return f"{theme.name}@{label_hash(repr(astuple(theme)))[:8]}"
