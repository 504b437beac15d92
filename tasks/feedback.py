"""What a live episode tells the agent about its own work, in every domain."""

from rulekeep.tasks.messages import Message

OPENING = "Feedback: "
"""Opens every message of feedback. It belongs to the request before it, and opens no job."""


def feedback(kind: str, passed: bool, correction: str) -> Message | None:
    """The user's word on a request that has ended. `kind` is the value of `--feedback`."""
    if kind == "none":
        return None
    if passed:
        return Message("user", f"{OPENING}that was right.")
    return Message("user", f"{OPENING}that was wrong." + (f" {correction}" if kind == "correction" else ""))


def is_feedback(message: Message) -> bool:
    return message.role == "user" and message.content.startswith(OPENING)
