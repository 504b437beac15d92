"""The value that a reply gives. Standard library only: also runs in exported verifiers."""

from collections.abc import Hashable, Sequence

from rulekeep.judges.answers import final_answer
from rulekeep.judges.values import as_one_item, readings, value_of


def final_value(reply: str, kind: str, known_answers: Sequence[str]) -> Hashable:
    """`*ab*` is `ab` in italics, unless the right answer or a known mistake gives just that.

    The right answer is the first of those that are known.
    """
    known = {value_of(answer, kind) for answer in known_answers}
    right = value_of(known_answers[0], kind)
    unordered = isinstance(right, tuple) and len(right) == 1
    value: Hashable = None
    for value in readings(final_answer(reply, kind), kind):
        if value in known:
            break
        if unordered and as_one_item(value) == right:
            return right
    return value
