"""Checks the dials of scattered evidence, and sets what follows from them."""

from collections.abc import Mapping

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.dials import EVIDENCE, PROCEDURES
from rulekeep.tasks.spec import Distractor, Spec

USUAL_PROCEDURES = 8
FEWEST_CLAUSES = 2
"""One example of a rule with one clause, such as a reversed string, can settle it."""
POSITIONS = (0.1, 0.9)
"""The jobs need room before that share of the length, and the last trades after it."""
_JOBS = 0.6
"""The share of the distractors that is procedures at work, unless `--distractors` says otherwise."""


def is_scattered(spec: Spec) -> bool:
    return bool(EVIDENCE.of(spec) == "scattered")


def resolve_evidence(spec: Spec, hidden: int) -> Spec:
    """`hidden` is how many procedures are asked for."""
    if not is_scattered(spec):
        kept = {name: value for name, value in spec.layout_dials.items() if name != PROCEDURES.name}
        return spec.model_copy(update={"layout_dials": kept})
    if spec.cue != "name":
        raise InputError("Under --evidence scattered, procedures trade names. Leave out --cue latent.")
    if spec.revision == "silent":
        raise InputError(
            "Under --evidence scattered, a job is too small to show a silent change. Use another --revision."
        )
    if spec.position is not None and not POSITIONS[0] <= spec.position <= POSITIONS[1]:
        raise InputError("Under --evidence scattered, --position must be from {} to {}.".format(*POSITIONS))
    # Each stage, and one rival at least, needs a busy procedure to share its action.
    least = 2 * (hidden + 1)
    count = PROCEDURES.of(spec) or max(USUAL_PROCEDURES, least)
    if count < least:
        raise InputError(f"To hide {hidden} procedures takes --procedures {least} or more, not {count}.")
    return PROCEDURES.set(spec, count).model_copy(update={"complexity": max(spec.complexity, FEWEST_CLAUSES)})


def default_shares(spec: Spec, offered: Mapping[Distractor, float]) -> dict[Distractor, float]:
    """A domain's own mix or, with scattered evidence, one that is mostly jobs."""
    others = {kind: share for kind, share in offered.items() if kind != "lookalikes"}
    if not is_scattered(spec) or len(others) == len(offered):
        return dict(offered)
    scale = (1 - _JOBS) / (sum(others.values()) or 1)
    return {"lookalikes": _JOBS, **{kind: round(share * scale, 4) for kind, share in others.items()}}
