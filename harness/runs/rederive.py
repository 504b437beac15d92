"""Works out a stored run's verdicts again, from its episodes and transcripts. No model is called."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from rulekeep.adapters.checkout import WAY as CHECKOUT
from rulekeep.agents.rollout import Work
from rulekeep.config.suite import container_settings
from rulekeep.environment import Environment
from rulekeep.judges.referee import NO_JUDGE, NoVote
from rulekeep.judges.verdict import overall
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.tree import Listing
from rulekeep.store.reader import Run, open_run
from rulekeep.store.result import Result, result_of
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.messages import Message, ToolCall

_WITHOUT_CALLS = (CHECKOUT, "command")
"""These agents change the files themselves, so their transcripts hold no calls that we could run."""
_UNSCORED_TREES = ("error", "overflow", "broke_sandbox")
_CHECKED = ("status", "credit", "strict", "ending", "pair", "index", "query", "domain", "task", "condition")


class Rederived(NamedTuple):
    result: Result
    basis: Literal["calls", "tree", "reply", "withheld"]
    """`calls` were run again; a `tree` or a `reply` was taken as recorded, and judged again."""
    mismatch: str | None = None


class _StoredVote(NamedTuple):
    vote: bool | None

    @property
    def always(self) -> bool:
        return self.vote is not None

    def agrees(self, question: str, answers: Sequence[str], reply: str) -> bool:
        if self.vote is None:
            raise NoVote(NO_JUDGE)
        return self.vote


def rederive(path: Path, sandbox: str = "virtual", image: str | None = None) -> Iterator[Rederived]:
    run, container = open_run(path), container_settings(sandbox, image)
    by_episode: dict[str, list[Result]] = defaultdict(list)
    for result in run.results():
        by_episode[result.episode].append(result)
    for name, results in by_episode.items():
        if run.withholds(results[0]):
            yield from (Rederived(result, "withheld") for result in results)
        else:
            episode = run.episode(name)
            yield from (_again(run, episode, result, container) for result in results)


def _again(run: Run, episode: Episode, row: Result, container: ContainerSettings | None) -> Rederived:
    work, results = run.work(row), row.by_request()
    found = Rederived(row, "reply" if episode.problem.tree is None else "tree")
    if len(results) != len(episode.requests):
        return found._replace(mismatch=f"it records {len(results)} of {len(episode.requests)} requests")
    scaffold = run.manifest.scaffolds.get(row.scaffold, {}).get("name")
    has_calls = episode.problem.tree is not None and scaffold not in _WITHOUT_CALLS
    verdicts = []
    for result, (rollout, outcome) in zip(results, work, strict=True):
        where = f"at request {result.request}, " * bool(result.request)
        if has_calls and rollout.ending not in _UNSCORED_TREES:
            found = found._replace(basis="calls")
            if _executed(episode, work[: result.number + 1], container) != outcome:
                return found._replace(
                    mismatch=f"{where}its tool calls lead to another tree than the one recorded"
                )
        vote = _StoredVote(result.signals.get("judge"))
        verdicts.append(Environment(episode, referee=vote).adopt_all(work).verdict(result.number))
        derived = result_of(episode, result.attempt, verdicts[-1], rollout, ())
        for field in (*_CHECKED, "tokens", *["digest"] * bool(result.digest)):
            if (was := getattr(result, field)) != (now := getattr(derived, field)):
                return found._replace(
                    mismatch=f"{where}its {field} is recorded as {was}, but comes out as {now}"
                )
    if row.status != (status := overall(verdicts).status):
        return found._replace(mismatch=f"its status is recorded as {row.status}, but comes out as {status}")
    return found


def _executed(episode: Episode, work: Sequence[Work], container: ContainerSettings | None) -> Listing | None:
    """The tree after the calls of the last of these requests."""
    with Environment(episode, container or "virtual", label="replay") as environment:
        environment.take_up(work[:-1])
        for call, answer in _answered(work[-1].rollout.messages):
            # A file tool that fails changes nothing, and another harness may have refused the call itself.
            if not answer.is_error or episode.problem.form == "shell":
                environment.call(call.name, call.arguments)
        environment.end_request()
    if environment.rollout.ending == "error":
        raise InputError(f"Cannot run the calls of {episode.id} again: {environment.rollout.error}")
    return environment.outcome


def _answered(messages: Sequence[Message]) -> Iterator[tuple[ToolCall, Message]]:
    """The calls that were run, in the order of their results. Those of a reply that was cut never were."""
    open_calls: list[ToolCall] = []
    for message in messages:
        if message.role == "assistant":
            open_calls = list(message.tool_calls)
        elif call := next((call for call in open_calls if call.id == message.tool_call_id), None):
            open_calls.remove(call)
            yield call, message
