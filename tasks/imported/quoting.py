"""Makes a user's text fit to stand in a prompt, where it must not pass for part of the episode."""

import re

from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.text.api_keys import KEY_SHAPES
from rulekeep.tasks.trace.trajectory import ROOT

_KEYS = re.compile("|".join(KEY_SHAPES), re.ASCII)
_UNPRINTABLE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")
_OURS = {f"{ROOT}/": f"{ROOT}_/", ANSWER_MARKER: "[Answer]"}
_LONGEST_KEY = 300


def one_line(text: str, most: int) -> str:
    """At most `most` characters, with no API key of a known shape."""
    text = _KEYS.sub("[redacted]", " ".join(_UNPRINTABLE.sub("", text[: 4 * most + _LONGEST_KEY]).split()))
    for ours, harmless in _OURS.items():
        text = text.replace(ours, harmless)
    return text if len(text) <= most else f"{text[: most - 3]}..."
