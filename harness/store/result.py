"""One row of `results.jsonl`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, count
from sys import intern
from typing import Any

from pydantic import Field

from rulekeep.agents.model import Usage
from rulekeep.agents.rollout import Ending, Rollout
from rulekeep.judges.verdict import Verdict, overall
from rulekeep.judges.view import EvidenceView
from rulekeep.store.manifest import AttemptId, now
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.problem import Form
from rulekeep.tasks.spec import Condition, DialValue

RESULT_FORMAT = 2


class RequestResult(Verdict):
    """One request of a live episode. Each field is as in `Result`, for this request alone."""

    dials: dict[str, DialValue] = {}
    evidence: EvidenceView | None = None
    ending: Ending = "finished"
    error: str | None = None
    turns: int = 0
    memory_limits: dict[str, int] = {}
    compactions: int | None = None
    prompt_tokens: int | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    memory_tokens: int = 0
    memory_cost: float | None = None
    shared_replies: int = 0
    judge: str | None = None
    reused_replies: int = 0
    seconds: float = 0


_SUMMED = (
    "turns",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "reused_replies",
    "compactions",
    "cost",
    "memory_tokens",
    "memory_cost",
    "shared_replies",
    "seconds",
)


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
    memory_tokens: int = Field(default=0, exclude_if=lambda tokens: not tokens)
    memory_cost: float | None = Field(default=None, exclude_if=lambda cost: cost is None)
    """The part of the tokens, in and out, and of the cost that went on building a memory."""
    shared_replies: int = Field(default=0, exclude_if=lambda count: not count)
    """How many replies of its memory another query had paid for. They count in that query's result."""
    judge: str | None = None
    served: str | None = None
    reused_replies: int = Field(default=0, exclude_if=lambda count: not count)
    """How many came from a checkpoint. They count in the tokens and the cost, but not in `seconds`."""
    seconds: float = 0
    finished: str = ""
    """An ISO 8601 time, in UTC."""
    requests: list[RequestResult] = Field(default=[], exclude_if=lambda requests: not requests)
    """Of a live episode, whose scores go by these. The row's own status is the worst of theirs."""
    request: int | None = Field(default=None, exclude_if=lambda number: number is None)
    """Which of them this is, counted from 1, in what `by_request` gives. It is never stored."""

    def by_request(self) -> list["Result"]:
        """A result for each request, as if it had been the only one."""
        return [
            self.model_copy(update=dict(one, dials=self.dials | one.dials, requests=[], request=number))
            for number, one in enumerate(self.requests, 1)
        ] or [self]

    @property
    def number(self) -> int:
        """The place of its request among the episode's, counted from 0."""
        return (self.request or 1) - 1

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
    """Of one request. `calls` is all that was billed. The caller adds the sandbox, the cost and the time."""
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
        tokens=episode.requests[-1].problem.tokens,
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


def row_of(episode: Episode, results: Sequence[Result], rollouts: Sequence[Rollout]) -> Result:
    """An attempt's row, from the result and the rollout of each of its requests."""
    if len(results) == 1:
        return results[0]
    own = zip(results, _request_dials(episode, rollouts), strict=True)
    return _joined(results[0], [result.model_copy(update={"dials": dials}) for result, dials in own])


def with_requests(row: Result, results: Sequence[Result]) -> Result:
    """The row whose `by_request` gives these."""
    if not row.requests:
        return results[0]
    own = zip(results, row.requests, strict=True)
    return _joined(row, [result.model_copy(update={"dials": old.dials}) for result, old in own])


def _joined(row: Result, results: Sequence[Result]) -> Result:
    requests = [RequestResult(**{n: getattr(one, n) for n in RequestResult.model_fields}) for one in results]
    whole: dict[str, Any] = dict(overall(results))
    for name in _SUMMED:
        parts = [getattr(one, name) for one in results]
        known = [part for part in parts if part is not None]
        whole[name] = sum(known) if known and (name != "cost" or known == parts) else None
    return row.model_copy(
        update=whole
        | {
            "requests": requests,
            "evidence": None,
            "ending": next((one.ending for one in results if one.status == one.ending), "finished"),
            "error": next((one.error for one in results if one.status == one.ending), None),
            "memory_limits": dict(sum((Counter(one.memory_limits) for one in results), Counter[str]())),
            "judge": next(filter(None, (one.judge for one in results)), None),
        }
    )


def _request_dials(episode: Episode, rollouts: Sequence[Rollout]) -> Iterator[dict[str, DialValue]]:
    """The episode's own, and how often each rule has been asked for since it was last corrected."""
    since: dict[DialValue, int] = {}
    for request, rollout in zip(episode.requests, rollouts, strict=True):
        dials = dict(request.dials)
        rule = dials.get("chain", dials.get("procedure"))  # A name may be traded for another.
        if dials.get("since_revision") == 0:
            since.pop(rule, None)  # That correction was of a rule that no longer holds.
        if rule in since:
            dials["since_correction"] = since[rule]
            since[rule] += 1
        if request.correction and request.correction in (rollout.feedback or ""):
            since[rule] = 0
        yield dials
