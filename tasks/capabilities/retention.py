"""Retention."""

from rulekeep.tasks.capabilities.capability import Capability


class Retention(Capability):
    """Learn one rule, and apply it after a long history."""

    name = "retention"
    position: float | tuple[float, float] | None = (0.05, 0.6)
