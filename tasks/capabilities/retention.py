"""Retention."""

from rulekeep.tasks.capabilities.capability import Capability


class Retention(Capability):
    """Learn one rule, and apply it after a long history."""

    name = "retention"
    position: float | None = 0.1
