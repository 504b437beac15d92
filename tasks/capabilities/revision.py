"""Revision."""

from collections.abc import Sequence

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.capabilities.capability import Capability
from rulekeep.tasks.dials import EDITS, REVISION, Dial
from rulekeep.tasks.spec import Spec


class Revision(Capability):
    """Follow a rule as it changes, and apply the version in force."""

    name = "revision"
    dials: Sequence[Dial] = (EDITS, REVISION)
    showing = "version"
    position: float | tuple[float, float] | None = (0.45, 0.9)
    keeps_gap = True
    wrong_options: Sequence[str] = ("old_rule", "retrieval_similar")

    def resolve(self, spec: Spec) -> Spec:
        if spec.position == 0:
            raise InputError("Under revision the last version cannot end at position 0. Raise --position.")
        return spec.model_copy(update={"edits": max(spec.edits, 1)})
