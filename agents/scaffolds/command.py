"""An agent program, run inside the episode's container."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from rulekeep.agents.relay.server import MODEL_NAME
from rulekeep.agents.scaffolds.deliveries import DELIVERIES
from rulekeep.agents.scaffolds.program import Program
from rulekeep.agents.session import Session
from rulekeep.sandbox.container.programs import ProgramHost
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.limits import MAX_COMMAND_BYTES
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.record import Record

Script = Annotated[str, Field(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$", max_length=MAX_COMMAND_BYTES // 4)]
"""Run by `sh -c`, from the top of the workspace."""
Size = Annotated[int, BeforeValidator(lambda size: 0 if size in (0, "0") else parse_count(size)), Field(ge=0)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Command(Record):
    """Your own agent program runs in the container, and reaches the model through a relay."""

    command: Script
    image: str | None = Field(None, min_length=1)
    """None means the run's."""
    environment: dict[Variable, Annotated[str, Field(pattern=r"^[^\x00]*$")]] = {}
    history: Literal["file", "jobs", "native"] = "file"
    seconds: float = Field(600, gt=0, le=86_400)
    """For each launch, not counting the time that it waits for the model."""
    turns_per_job: PositiveInt = 8
    """For each launch before the request."""
    launch_tokens: Size = 0
    """Under `jobs`, a launch gets as many whole jobs as fit in this, and at least one."""
    keep_bytes: Size | None = None
    """Under `jobs`, the most that its home may hold from one launch to the next. Nothing else lasts."""
    model_name: str = Field(MODEL_NAME, pattern=r"^[\w./:-]+$")
    """What the program is told that its model is. Some choose their tools and prompts by it."""
    embedder: str | None = Field(None, min_length=1)
    """A Hugging Face encoder, which answers the program's requests for embeddings."""

    conversation: Literal["chat", "claude-code", "codex", "opencode"] = "chat"
    """Under `native`, the format of the file that `seed_command` adds to the agent's own conversation."""
    seed_command: Script | None = None
    compaction: str | None = Field(None, min_length=8)
    """A phrase of the prompt in which it asks for a summary of its conversation."""
    noise: re.Pattern[str] | None = None
    """What differs in its tool results from run to run. The model gets them without it, so they replay."""
    overhead: Size | None = None
    """The tokens of its own instructions and tools."""
    version_command: Script | None = None
    packages: list[Annotated[str, Field(pattern=r"^[^\x00]+$")]] = []
    """What `rulekeep image` fetches with npm. `{arch}` stands for x64 or arm64."""
    preset: str | None = None
    """The name or the file that these settings came from."""
    description: str = ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.history == "native" and self.seed_command is None:
            raise InputError("history=native needs a seed_command. Without one, use history=jobs.")
        if self.keep_bytes is not None and self.history != "jobs":
            raise InputError(
                "keep_bytes limits what lasts from one job to the next, so it needs history=jobs."
            )
        return self

    def run(self, session: Session) -> None:
        if not isinstance(host := session.sandbox, ProgramHost) or session.problem.tree is None:
            raise InputError("The command scaffold runs a program in a container. Add --sandbox docker.")
        session.rollout.delivery, deliver = DELIVERIES[self.history]
        # A container that the agent has broken is replaced, and then the program starts afresh.
        with session.keep(f"program in {id(host)}", lambda: Program(self, session, host)) as program:
            deliver(program)
