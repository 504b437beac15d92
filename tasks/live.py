"""Checks the dials of a live episode: one conversation with several scored requests."""

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.dials import FEEDBACK, REQUESTS
from rulekeep.tasks.spec import Spec


def is_live(spec: Spec) -> bool:
    return bool(REQUESTS.of(spec) > 1)


def resolve_live(spec: Spec) -> Spec:
    if not is_live(spec):
        # Feedback on the only request would never be read.
        kept = {name: value for name, value in spec.layout_dials.items() if name != FEEDBACK.name}
        return spec.model_copy(update={"layout_dials": kept})
    if spec.form == "completion":
        raise InputError("--mode logprob scores one prompt, and has no conversation. Leave out --requests.")
    return spec
