"""The errors that every layer shares."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad usage or input. The message names the input, the cause and the fix; the CLI exits with 2."""


class SandboxError(RuntimeError):
    """The sandbox failed through no act of the agent. The result is an `error`, redone on resume."""


class SandboxBroken(RuntimeError):
    """The agent's own actions left the sandbox unusable. The result is `failed`."""


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    names = sorted(valid)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(f"Unknown {what} {name!r}. {hint}Valid: {', '.join(names)}.")


def explain(error: BaseException) -> str:
    """Our own errors say all. Any other is a fault in some code, so its place is given."""
    if type(error).__module__.startswith("rulekeep.") or not error.__traceback__:
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({frame.filename.rpartition('/')[2]}, line {frame.lineno})"
