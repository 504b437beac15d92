"""Retention."""

from rulekeep.tasks.capabilities.capability import Capability
from rulekeep.tasks.dials import REQUESTS
from rulekeep.tasks.spec import Spec

MOST_RULES = 3


class Retention(Capability):
    """Learn one rule, and apply it after a long history."""

    name = "retention"
    position: float | tuple[float, float] | None = (0.05, 0.6)

    def chains(self, spec: Spec) -> int:
        """With only one rule, the distance would say no more than the number of the request."""
        return int(max(1, min(REQUESTS.of(spec) // 2, MOST_RULES)))
