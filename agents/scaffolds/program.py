"""One attempt of an agent program: its launches, how each ended, and the record of them."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from rulekeep.agents.activity import Launch, Phase
from rulekeep.agents.relay.server import Relay
from rulekeep.agents.session import Session, Stopped
from rulekeep.sandbox.container.programs import Exit, ProgramHost
from rulekeep.sandbox.errors import SandboxBroken, SandboxError
from rulekeep.sandbox.tree import Tree

if TYPE_CHECKING:
    from rulekeep.agents.scaffolds.command import Command

_PLACEHOLDER_KEY = "not-a-key"
"""SDKs refuse to start without one."""
_OURS = ("system.txt", "prompt.txt", "request.txt", "history.txt", "history.json", "conversation.json")
_VERSION = re.compile(r"\d+(?:\.\d+)+\S*")


class Program:
    def __init__(self, settings: "Command", session: Session, host: ProgramHost) -> None:
        self.settings, self.session, self._host = settings, session, host
        self.relay = Relay(session, settings.compaction, settings.embedder, settings.noise)
        self.activity = self.relay.turns.activity
        self.asked: int | None = None
        """How many messages of the history came before the last request that it was put."""
        self.resumes = False
        """Whether the next launch has a conversation to go on with."""
        self._emptied = False

    def __enter__(self) -> Self:
        """Around the work on each request."""
        for launch in self.activity.launches[-1:]:
            self._trim(launch)
        self.activity = self.session.rollout.activity = self.relay.turns.next_request()
        self.activity.version = self.activity.version or version_of(self.settings, self._host)
        self._emptied = False
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(SandboxError, SandboxBroken):  # The last snapshot reports it.
            self.activity.home = self._host.read_home(_OURS)

    def seed(self, conversation: str) -> None:
        """Add to the agent's own conversation."""
        assert self.settings.seed_command
        self._host.leave("conversation.json", conversation)
        _prepare(self.settings, self._host, "seed_command", self.settings.seed_command)
        self._host.leave("conversation.json", "")
        self.resumes = True

    def start_again(self) -> None:
        """Leave the agent nothing of its launches so far."""
        self._host.trim_home(_OURS, 0)
        self.resumes, self.asked = False, None

    def before_request(self, shown: int, files: Mapping[str, str]) -> None:
        """A launch that builds memory. `shown` is how many of the history's messages it has had by now."""
        limit = self.settings.keep_bytes
        # An agent that saw the final batch while it took notes would know what is worth keeping.
        if not self._emptied or limit is not None:
            self._host.load(Tree())
            self._emptied = True
        launch, rollout = Launch("job", shown), self.session.rollout
        with self.session.aside(files["prompt.txt"], self.settings.turns_per_job) as side:
            self._launch(side, launch, files)
        rollout.error = rollout.error or side.rollout.error
        self.resumes = limit is None
        self._trim(launch)

    def request(self, files: Mapping[str, str]) -> None:
        problem = self.session.problem
        if self._emptied and problem.tree is not None:
            self._host.load(problem.tree)
        files = {**files, "request.txt": problem.request.content}
        self.asked = len(problem.history)
        try:
            self._launch(self.session, Launch("request", self.asked), files)
        finally:
            self.resumes = self.settings.keep_bytes is None

    def _trim(self, launch: Launch) -> None:
        """Hold what lasts after a launch to `keep_bytes`."""
        if (limit := self.settings.keep_bytes) is not None:
            launch.removed = self._host.trim_home(_OURS, limit)

    def _launch(self, session: Session, launch: Launch, files: Mapping[str, str]) -> None:
        for name, text in {"system.txt": session.problem.prefix.content, **files}.items():
            self._host.leave(name, text)
        self.activity.launches.append(launch)
        self.relay.begin(session)
        settings, started = self.settings, time.monotonic()
        environment = self._environment(launch.phase)
        ended = self._host.run_program(settings.command, environment, settings.seconds, self.relay.respond)
        (launch.status, launch.output), launch.seconds = ended, round(time.monotonic() - started, 3)
        self._settle(session, launch.phase, ended)

    def _settle(self, session: Session, phase: Phase, ended: Exit) -> None:
        """Raise whatever ends this launch's session."""
        relay, (status, output) = self.relay, ended
        if relay.failure:
            raise relay.failure
        has_replied = relay.turns.has_replied
        if relay.unserved is not None and (status != 0 or (phase == "request" and not has_replied)):
            fix = " unless the scaffold names an `embedder`" * (relay.unserved == "/embeddings")
            raise SandboxError(
                f"The agent ended after it asked for {relay.unserved!r}, which the relay does not serve"
                f"{fix}. Its output ends:\n{output}"
            )
        if status == 0:
            return
        seconds = self.settings.seconds
        how = f"ran out of time ({seconds:g} s)" if status is None else f"exited with status {status}"
        if not has_replied:
            # A mistyped command or a broken image says nothing about the model, so it must not be scored.
            raise SandboxError(f"The agent {how} before it called its model. Its output ends:\n{output}")
        session.rollout.error = f"In the {phase} phase the agent {how}. Its output ends:\n{output}"
        if status is None:
            raise Stopped("time_limit")

    def _environment(self, phase: Phase) -> dict[str, str]:
        url, limit = self._host.listen(), self.settings.keep_bytes
        return {
            "RULEKEEP_PHASE": phase,
            "RULEKEEP_MODEL": self.settings.model_name,
            "RULEKEEP_WINDOW": str(self.relay.turns.window.size or ""),
            "RULEKEEP_MAX_OUTPUT": str(self.max_output),
            "RULEKEEP_KEEP_BYTES": "" if limit is None else str(limit),
            "RULEKEEP_RESUME": "1" * self.resumes,
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_BASE": f"{url}/v1",
            "OPENAI_API_KEY": _PLACEHOLDER_KEY,
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": _PLACEHOLDER_KEY,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            **self.settings.environment,
        }

    @property
    def max_output(self) -> int:
        """The room that the agent is to keep free for a reply. It must not crowd out a small window."""
        window, limit = self.relay.turns.window.size, self.session.max_output
        return min(limit, window // 8) if window else limit


def version_of(settings: "Command", host: ProgramHost) -> str | None:
    """What the program itself says."""
    if settings.version_command is None:
        return None
    said = _prepare(settings, host, "version_command", settings.version_command).strip()
    return versions[-1] if (versions := _VERSION.findall(said)) else said[:80]


def _prepare(settings: "Command", host: ProgramHost, name: str, command: str) -> str:
    """Run a command that has no use for a model."""
    host.listen()
    status, output = host.run_program(command, settings.environment, settings.seconds, lambda *request: None)
    if status != 0:
        raise SandboxError(f"The agent's {name} failed. Its output ends:\n{output}")
    return output
