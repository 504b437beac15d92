"""Executes a recorded history, and checks that it comes out the same."""

from collections.abc import Sequence

from rulekeep.sandbox.errors import SandboxError
from rulekeep.sandbox.protocol import Call, Sandbox, Step
from rulekeep.sandbox.tree import Tree, digest

_EXCERPT = 200


class ReplayMismatch(SandboxError):
    """A backend could not execute a history, or did not reproduce a result or the end state."""


def replay(
    sandbox: Sandbox, first_tree: Tree, steps: Sequence[Step], outputs: Sequence[str], end_digest: str
) -> None:
    """Load `first_tree` and run `steps` as one batch. The sandbox is left as at the final request."""
    calls = [step for step in steps if isinstance(step, Call)]
    if len(calls) != len(outputs):
        raise ReplayMismatch(f"The history has {len(calls)} calls but {len(outputs)} recorded results.")
    try:
        sandbox.load(first_tree)
        results = sandbox.execute(steps)
    except SandboxError as error:
        raise ReplayMismatch(str(error)) from error
    for number, (call, recorded, result) in enumerate(zip(calls, outputs, results, strict=True), 1):
        if result.output != recorded:
            start = max(0, _shared_length(recorded, result.output) - _EXCERPT // 2)
            raise ReplayMismatch(
                f"Call {number} of {len(calls)}, {_excerpt(f'{call.name} {call.arguments}')}, gave "
                f"{_excerpt(result.output, start)}, but the history records {_excerpt(recorded, start)}."
            )
    if (reached := digest(sandbox.snapshot())) != end_digest:
        raise ReplayMismatch(
            f"Every result matches, but the workspace ends with digest {reached}, not {end_digest}."
        )


def _shared_length(one: str, other: str) -> int:
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _excerpt(text: str, start: int = 0) -> str:
    end = start + _EXCERPT
    return repr("..." * (start > 0) + text[start:end] + "..." * (end < len(text)))
