"""A user's own agent program, run inside the episode's container."""

import json
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, PositiveInt

from rulekeep.agents.history import jobs
from rulekeep.agents.relay.server import MODEL_NAME, Relay
from rulekeep.agents.session import Session, Stopped
from rulekeep.sandbox.container.programs import ProgramHost
from rulekeep.sandbox.errors import InputError, SandboxError
from rulekeep.sandbox.limits import MAX_COMMAND_BYTES
from rulekeep.sandbox.tree import Tree
from rulekeep.tasks.messages import Message, to_chat, transcript
from rulekeep.tasks.record import Record

_PLACEHOLDER_KEY = "not-a-key"
"""SDKs refuse to start without one."""


class Command(Record):
    """Your own agent program runs in the container, and reaches the model through a relay."""

    command: str = Field(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$", max_length=MAX_COMMAND_BYTES // 4)
    """Run by `sh -c`, from the top of the workspace."""
    image: str | None = Field(None, min_length=1)
    """None means the run's."""
    history: Literal["file", "jobs"] = "file"
    """`jobs` runs the command once for each job, and then for the request with no history."""
    seconds: float = Field(600, gt=0, le=86_400)
    """For each run of the command, not counting the time that it waits for the model."""
    turns_per_job: PositiveInt = 8

    def run(self, session: Session) -> None:
        host, problem = session.sandbox, session.problem
        if not isinstance(host, ProgramHost) or problem.tree is None:
            raise InputError("The command scaffold runs a program in a container. Add --sandbox docker.")
        session.rollout.delivery = "one file" if self.history == "file" else "job by job"
        host.leave("system.txt", problem.prefix.content)
        if self.history == "jobs":
            self._show_jobs(session, host)
            host.load(problem.tree)
        _leave_history(host, problem.history if self.history == "file" else ())
        host.leave("request.txt", problem.request.content)
        self._run_program(session, host, "request")

    def _show_jobs(self, session: Session, host: ProgramHost) -> None:
        # An agent that saw the final batch while it took notes would know what is worth keeping.
        host.load(Tree())
        for job in jobs(session.problem.history):
            _leave_history(host, job)
            with session.aside(job[0].content, self.turns_per_job) as side:
                self._run_program(side, host, "job")
            session.rollout.error = session.rollout.error or side.rollout.error

    def _run_program(self, session: Session, host: ProgramHost, phase: str) -> None:
        relay = Relay(session)
        environment = _environment(host.listen(), phase)
        status, output = host.run_program(self.command, environment, self.seconds, relay.respond)
        if relay.failure:
            raise relay.failure
        if relay.unserved is not None and (status != 0 or (phase == "request" and not relay.has_replied)):
            raise SandboxError(
                f"The agent ended after it asked for {relay.unserved!r}, which the relay does not serve. "
                f"Its output ends:\n{output}"
            )
        if status == 0:
            return
        how = f"ran out of time ({self.seconds:g} s)" if status is None else f"exited with status {status}"
        if not relay.has_replied:
            # A mistyped command or a broken image says nothing about the model, so it must not be scored.
            raise SandboxError(f"The agent {how} before it called its model. Its output ends:\n{output}")
        session.rollout.error = f"In the {phase} phase the agent {how}. Its output ends:\n{output}"
        if status is None:
            raise Stopped("time_limit")


def _leave_history(host: ProgramHost, history: Sequence[Message]) -> None:
    host.leave("history.txt", transcript(history))
    host.leave("history.json", json.dumps([to_chat(message) for message in history]))


def _environment(url: str, phase: str) -> dict[str, str]:
    return {
        "RULEKEEP_PHASE": phase,
        "RULEKEEP_MODEL": MODEL_NAME,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "OPENAI_API_KEY": _PLACEHOLDER_KEY,
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": _PLACEHOLDER_KEY,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
