"""Tries a family's steps on a few values, so that one which can never be shown fails at once."""

from functools import lru_cache
from itertools import islice
from random import Random
from typing import Any

from rulekeep.tasks.errors import Unbuildable
from rulekeep.tasks.symbolic.steps import OperatorFamily, Step
from rulekeep.tasks.symbolic.values import Values

_STEPS_TRIED = 5000
_VALUES = 60


@lru_cache(maxsize=256)
def vet(family: OperatorFamily[Any], values: Values[Any]) -> None:
    """Raises unless some step gives varied results of a fit size."""
    faults = []
    for step in islice(family.steps(), _STEPS_TRIED):
        if not (fault := _fault(step, values)):
            return
        faults.append(f"{step.words!r}, which {fault}")
    raise Unbuildable(f"{type(family).__name__}.steps gives {faults[0] if faults else 'no steps'}")


def _fault(step: Step[Any], values: Values[Any]) -> str | None:
    rng, results = Random(0), []
    for first in (values.draw(rng) for _ in range(_VALUES)):
        arguments = (first, values.draw_operand(first, rng))[: step.arity]
        given = ", ".join(map(values.write, arguments))
        try:
            result = values.wrap(step.work(*arguments))
            if result != first and (values.presentable(result) or values.workable(result)):
                results.append(result)
        except Exception as error:
            return f"raises {type(error).__name__} on {given}: {error}"
    if len(set(results)) > 1:
        return None
    return f"makes {values.write(result)} of {given}. Results must vary, differ from `a`, and stay small"
