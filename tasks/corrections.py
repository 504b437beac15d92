"""The words that open a correction, in every domain. A correction belongs to the job or passage before it."""

import re
from random import Random

from rulekeep.tasks import feedback
from rulekeep.tasks.messages import Message

CORRECTED = 0.15
"""The share of jobs that hold a slip and its correction. It is per job, so that no size of job has more."""
_OPENINGS = ("Correction: ", "One thing to put right: ", "There is a slip in that: ", "A fix to the above: ")
OPENING = f"(?:{'|'.join(map(re.escape, _OPENINGS))})"
"""As a regular expression."""


def correction(text: str, rng: Random) -> str:
    return rng.choice(_OPENINGS) + text


def opens_job(message: Message) -> bool:
    return message.role == "user" and not message.content.startswith((*_OPENINGS, feedback.OPENING))
