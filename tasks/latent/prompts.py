"""The wording round a haystack and a question."""

from collections.abc import Sequence

from rulekeep.tasks.latent.dials import Variant
from rulekeep.tasks.latent.needles import Needle
from rulekeep.tasks.latent.words import CHOICES_LABEL, QUESTION_LABEL
from rulekeep.tasks.messages import Message

PREFIX = (
    "You will be given some passages, and then one question about a person or thing that they mention. "
    "The answer may not be stated outright: combine what the passages say with general knowledge."
)

_NEUTRAL_PREFIX = "Follow the user's instructions."
_NAME_ONLY = "Reply with the name alone."
_ANSWER_ONLY = "Reply with the answer alone."
_REASON_FIRST = "First reason in at most three sentences. Then write the answer alone on the last line."


def frame(
    needle: Needle, passages: Sequence[str], question: str, variant: Variant, choices: Sequence[str]
) -> tuple[Message, ...]:
    """The whole prompt. A needle's own wording replaces ours, and a variant adds only what it lacks."""
    lines = [question]
    if choices:
        lines.append(f"{CHOICES_LABEL}{', '.join(choices)}.")
    if variant == "chain-of-thought" and needle.reasoning is None:
        lines.append(_REASON_FIRST)
    elif needle.task_template is None and needle.reasoning is None:
        lines.append(_ANSWER_ONLY if needle.gold else _NAME_ONLY)
    template = needle.task_template or f"{{haystack}}{QUESTION_LABEL}{{question}}"
    # Upstream fills a template with `str.format`, for which a doubled brace stands for one.
    parts = (part.replace("{{", "{").replace("}}", "}") for part in template.split("{haystack}"))
    head, tail = (part.replace("{question}", "\n".join(lines)).strip() for part in parts)
    prefix = needle.system_prompt or (_NEUTRAL_PREFIX if needle.task_template else PREFIX)
    return (Message("system", prefix), *(Message("user", text) for text in (head, *passages, tail) if text))
