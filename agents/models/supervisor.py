"""How a run has its say in each try at a call, through whatever wraps the connection."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rulekeep.agents.model import Reply, Request, Usage


class Supervisor:
    """Told of the tries at one call. This one lets them be. Any method may raise, which ends the call."""

    untested: Reply | None = None
    """A reply to this call that an earlier run paid for, and could not test for a cut."""

    def sending(self) -> None:
        """A try is about to be sent."""

    def answering(self) -> None:
        """The host has begun its reply, so it may bill this try even if it fails."""

    def test(self, reply: Reply, request: Request, send: Callable[[], Usage]) -> Usage:
        """`reply` is paid for, and a call of its own is to test whether its prompt was cut."""
        return send()

    def failed(self, cause: str, passing: bool, busy: bool) -> bool:
        """The try has failed. True if that is an outage, so that it uses up none of `max_retries`."""
        return False


_UNSUPERVISED = Supervisor()
_current = ContextVar("supervisor", default=_UNSUPERVISED)
supervisor = _current.get


@contextmanager
def supervised(by: Supervisor) -> Iterator[None]:
    """For the calls that this thread makes."""
    token = _current.set(by)
    try:
        yield
    finally:
        _current.reset(token)
