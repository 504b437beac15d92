"""The dials of the trace task."""

from typing import get_args

from rulekeep.tasks.dials import Dial
from rulekeep.tasks.trace.trajectory import Kind, Moves

USUAL_STEPS = 150
"""For the controls, which have no length to fill. A history without `--steps` holds about as many or more."""

MOVES = Dial("moves", "How a trace's operations pick their files.", "named", choices=get_args(Moves))
STEPS = Dial(
    "steps",
    "Operations in a trace. By default they fill the length.",
    minimum=120,
    maximum=100_000,
    axis="operations in the trace",
)
ASK = Dial("ask", "What a trace's request wants.", "mixed", choices=("mixed", *get_args(Kind)))
