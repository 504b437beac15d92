"""The value that a reply gives. Standard library only: also runs in exported verifiers."""

from collections.abc import Hashable, Iterable

from rulekeep.judges.answers import final_answer
from rulekeep.judges.values import readings, value_of


def final_value(reply: str, kind: str, known_answers: Iterable[str]) -> Hashable:
    """`*ab*` is `ab` in italics, unless the right answer or a known mistake gives just that."""
    known = {value_of(answer, kind) for answer in known_answers}
    value: Hashable = None
    for value in readings(final_answer(reply, kind), kind):
        if value in known:
            break
    return value
