"""The dials of the trace task."""

from typing import get_args

from rulekeep.tasks.dials import REQUESTS, Dial
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.trace.trajectory import Kind, Moves

USUAL_STEPS = 150
"""For the controls, which have no length to fill. A history without `--steps` holds about as many or more."""
FIRST_STEPS = 120
FURTHER_STEPS = 15
"""The fewest operations before the first request, and for each request after it."""

MOVES = Dial("moves", "How a trace's operations pick their files.", "named", choices=get_args(Moves))
STEPS = Dial(
    "steps",
    "Operations in a trace. By default they fill the length.",
    minimum=FIRST_STEPS,
    maximum=100_000,
    axis="operations in the trace",
)
ASK = Dial("ask", "What a trace's request wants.", "mixed", choices=("mixed", *get_args(Kind)))


def further_steps(spec: Spec) -> int:
    return int(FURTHER_STEPS * (REQUESTS.of(spec) - 1))
