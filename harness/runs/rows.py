"""From an episode, a rollout and its verdict to a row of results."""

from collections.abc import Sequence

from rulekeep.agents.model import Usage
from rulekeep.agents.rollout import Rollout
from rulekeep.judges.verdict import Verdict
from rulekeep.runs.jobs import Job
from rulekeep.runs.manifest import now
from rulekeep.runs.result import Result
from rulekeep.tasks.episode import Episode


def result_of(
    episode: Episode, job: Job, verdict: Verdict, rollout: Rollout, calls: Sequence[Usage]
) -> Result:
    """`calls` is every call that was billed. The caller adds the sandbox, the cost and the time taken."""
    spec, usage = episode.spec, Usage(*map(sum, zip(*calls, strict=True)))
    turns = sum(message.role == "assistant" for message in rollout.messages)
    # Calls that build a scaffold's memory come before the first turn.
    first = sum(message.role == "assistant" for message in rollout.memory)
    return Result(
        **dict(verdict),
        episode=episode.id,
        model=job.model,
        scaffold=job.scaffold,
        trial=job.trial,
        cell=job.cell,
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
        prompt_tokens=calls[first].input if first < len(calls) else None,
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        reasoning_tokens=usage.reasoning,
        served=rollout.served,
        finished=now(),
    )
