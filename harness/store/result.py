"""One row of `results.jsonl`."""

from collections.abc import Sequence
from itertools import compress, count
from sys import intern

from pydantic import Field

from rulekeep.agents.model import Usage
from rulekeep.agents.rollout import Ending, Rollout
from rulekeep.judges.verdict import Verdict
from rulekeep.judges.view import EvidenceView
from rulekeep.store.manifest import AttemptId, now
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.problem import Form
from rulekeep.tasks.spec import Condition, DialValue

RESULT_FORMAT = 2


class Result(Verdict):
    """A verdict, with what was tested and what it cost. The last row with the same `slot` counts."""

    format: int = RESULT_FORMAT
    episode: str
    digest: str | None = Field(default=None, exclude_if=lambda digest: digest is None)
    """Of the episode's content. Format 1 has none."""
    model: str
    scaffold: str
    trial: int = 0

    cell: str
    """The id of the episode's cell in `run.json`."""
    pair: str
    history: str
    index: int
    query: int = 0
    domain: str
    task: str
    condition: Condition
    form: Form
    length: int | None
    """The length asked for. `tokens` is the true one, which `--fit` may have made shorter."""
    tokens: int
    depth: int = 1
    edits: int = 0
    complexity: int = 1
    dials: dict[str, DialValue] = {}

    sandbox: str | None = None
    delivery: str = "messages"
    evidence: EvidenceView | None = Field(default=None, exclude_if=lambda evidence: evidence is None)
    """How much of it the model was sent. None if its prompts did not pass through rulekeep."""
    ending: Ending = "finished"
    error: str | None = None
    turns: int = 0
    memory_limits: dict[str, int] = Field(default={}, exclude_if=lambda limits: not limits)
    """Ending -> how many of the conversations that built the memory were cut off by it."""
    agent_version: str | None = Field(default=None, exclude_if=lambda version: version is None)
    compactions: int | None = Field(default=None, exclude_if=lambda number: number is None)
    """Both are of an agent program."""
    prompt_tokens: int | None = None
    """The provider's own count of the first prompt."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    """US dollars, the judge included. None when a price is unknown."""
    judge: str | None = None
    served: str | None = None
    reused_replies: int = Field(default=0, exclude_if=lambda count: not count)
    """How many came from a checkpoint. They count in the tokens and the cost, but not in `seconds`."""
    seconds: float = 0
    finished: str = ""
    """An ISO 8601 time, in UTC."""

    @property
    def slot(self) -> tuple[str, str, str, int]:
        return self.episode, self.model, self.scaffold, self.trial

    @property
    def attempt(self) -> AttemptId:
        cell, model, scaffold = map(intern, (self.cell, self.model, self.scaffold))
        return AttemptId(cell, self.index, self.query, model, scaffold, self.trial)


def result_of(
    episode: Episode, attempt: AttemptId, verdict: Verdict, rollout: Rollout, calls: Sequence[Usage]
) -> Result:
    """`calls` is every call that was billed. The caller adds the sandbox, the cost and the time taken."""
    spec, usage = episode.spec, Usage(*map(sum, zip(*calls, strict=True)))
    turns = sum(message.role == "assistant" for message in rollout.messages)
    # Calls that build a scaffold's memory come before the first turn.
    first = sum(message.role == "assistant" for message in rollout.memory)
    if activity := rollout.activity:  # An agent program may compact between its turns too.
        answered = [prompt for prompt in activity.prompts if not prompt.refused]
        turn = (not one.compaction and activity.launches[one.launch].phase == "request" for one in answered)
        first = next(compress(count(), turn), len(calls))
    return Result(
        **dict(verdict),
        episode=episode.id,
        digest=episode.digest,
        model=attempt.model,
        scaffold=attempt.scaffold,
        trial=attempt.trial,
        cell=attempt.cell,
        pair=episode.pair,
        history=episode.history,
        index=episode.index,
        query=episode.query,
        **spec.model_dump(include={"domain", "task", "condition", "length", "depth", "edits", "complexity"}),
        form=episode.problem.form,
        tokens=episode.problem.tokens,
        dials=dict(episode.dials),
        delivery=rollout.delivery,
        ending=rollout.ending,
        error=rollout.error,
        turns=turns,
        memory_limits=rollout.memory_limits,
        agent_version=activity.version if activity else None,
        compactions=activity.compactions if activity else None,
        prompt_tokens=calls[first].input if first < len(calls) else None,
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        reasoning_tokens=usage.reasoning,
        served=rollout.served,
        finished=now(),
    )
