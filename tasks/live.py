"""Checks the dials of a live episode: one conversation with several scored requests."""

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.dials import FEEDBACK, REQUESTS
from rulekeep.tasks.spec import Spec


def is_live(spec: Spec) -> bool:
    return bool(REQUESTS.of(spec) > 1)


def resolve_live(spec: Spec) -> Spec:
    if not is_live(spec):
        return without_feedback(spec)  # Feedback on the only request would never be read.
    if spec.form == "completion":
        raise InputError("--mode logprob scores one prompt, and has no conversation. Leave out --requests.")
    if spec.position is not None:
        raise InputError("Under --requests, each request has its own distance. Leave out --position.")
    return spec


def without_feedback(spec: Spec) -> Spec:
    """Feedback changes nothing that is scripted, so its kinds can be compared on the very same history."""
    kept = {name: value for name, value in spec.layout_dials.items() if name != FEEDBACK.name}
    return spec.model_copy(update={"layout_dials": kept})
