"""mini-swe-agent on one rulekeep episode. It runs inside the container; see docs/containers.md."""

import os
from pathlib import Path

from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

HOME = Path.home()
NOTES = HOME / "notes.md"

SYSTEM = """\
{{ system }}

Act only through the `bash` tool. When you have finished, run this command alone:
echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"""

MEMORY = """\
{% if notes %}Your notes on our earlier work:
<notes>
{{ notes }}
</notes>

{% endif %}{% if history %}The transcript of {{ scope }}:
<transcript>
{{ history }}</transcript>

{% endif %}{{ task }}"""

TAKE_NOTES = f"""\
That job is done, and you will not see it again. Later requests may depend on it, so add to {NOTES} \
whatever you need to keep. Do nothing else."""


def read(path: Path) -> str:
    return path.read_text("utf-8", errors="replace") if path.exists() else ""


def main() -> None:
    is_request = os.environ["RULEKEEP_PHASE"] == "request"
    agent = DefaultAgent(
        # LiteLLM finds the relay through OPENAI_API_BASE. rulekeep counts the cost and sets the limits.
        LitellmModel(model_name=f"openai/{os.environ['RULEKEEP_MODEL']}", cost_tracking="ignore_errors"),
        LocalEnvironment(cwd="/workspace"),
        system_template=SYSTEM,
        instance_template=MEMORY,
        cost_limit=0,
    )
    agent.run(
        read(HOME / "request.txt") if is_request else TAKE_NOTES,
        system=read(HOME / "system.txt"),
        history=read(HOME / "history.txt"),
        scope="our work so far" if is_request else "one job",
        notes=read(NOTES),
    )


if __name__ == "__main__":
    main()
