"""A run's attempts, as ATIF trajectories or as chats to fine-tune on."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rulekeep.adapters.exports.atif import Part, trajectory
from rulekeep.adapters.exports.writing import Inexpressible, Written, new_file, new_folder, write_each
from rulekeep.agents.conversation import as_history
from rulekeep.chat import sendable
from rulekeep.report.scores import as_scored
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.store.reader import Run
from rulekeep.store.redaction import Redactor
from rulekeep.store.result import Result
from rulekeep.tasks.messages import tool_to_chat

_WHOLE_HISTORY = ("messages", "message_history", "input items")
"""The deliveries in which the agent's turns follow from the episode's messages, and from nothing else."""
_RECORDED = {"episode", "model", "scaffold", "trial", "status", "failure", "ending", "delivery", "dials"}


def write_atif(run: Run, out: Path) -> Written:
    """One file for each attempt."""
    redactor = Redactor(run.manifest)

    def write(number: int, result: Result) -> None:
        tools, parts = _attempt(run, result)
        document = trajectory(parts, tools, model_name=result.model)
        document["session_id"] = name = f"{number:04}-{result.domain}-{result.task}"
        scored = result if result.requests else next(as_scored(run, result))
        document["extra"] = scored.model_dump(mode="json", include=_RECORDED)
        if result.requests:
            document["extra"]["requests"] = [
                one.model_dump(mode="json", include=_RECORDED) for one in result.requests
            ]
        document["final_metrics"] = {
            "total_prompt_tokens": result.input_tokens,
            "total_completion_tokens": result.output_tokens,
            "total_cached_tokens": result.cache_read_tokens,
            "total_cost_usd": result.cost,
        }
        (folder / f"{name}.json").write_bytes(redactor.stored(json.dumps(document).encode()))

    with new_folder(out) as folder:
        return write_each(_named(run.results()), write)


def write_sft(run: Run, out: Path) -> Written:
    """One line for each attempt that passed. As in OpenAI's format, a `weight` of 1 marks a turn to learn.

    Of a live episode, those are the turns of the requests that passed.
    """
    redactor = Redactor(run.manifest)

    def write(number: int, result: Result) -> None:
        specs, parts = _attempt(run, result)
        if result.delivery not in _WHOLE_HISTORY:
            raise Inexpressible(f"the agent saw the history as {result.delivery}, and not as this chat")
        right = [
            one.status == "passed" and bool(one.strict or not one.signals) for one in as_scored(run, result)
        ]
        if not any(right):
            raise Inexpressible("the vote passed it, but its final answer is not strictly right")
        messages = [
            message | {"weight": weight} if message["role"] == "assistant" else message
            for (given, own), learn in zip(parts, right, strict=False)
            for weight, part in ((0, given), (int(learn), own))
            for message in sendable(part)
        ]
        tools = {"tools": [*map(tool_to_chat, specs)]} if specs else {}
        add(redactor.stored(json.dumps({"messages": messages, **tools}).encode()) + b"\n")

    passed = [
        result for result in run.results() if any(one.status == "passed" for one in as_scored(run, result))
    ]
    if not passed:
        raise InputError(f"No attempt in {run.path} passed, so there is nothing to learn from.")
    with new_file(out) as add:
        return write_each(_named(passed), write)


def _named(results: Iterable[Result]) -> Iterator[tuple[str, Result]]:
    return ((f"{one.episode} ({one.model}, {one.scaffold}, trial {one.trial})", one) for one in results)


def _attempt(run: Run, result: Result) -> tuple[Sequence[ToolSpec], list[Part]]:
    """The tools, and a part for each request that the agent took a turn at."""
    if (spec := run.manifest.cells.get(result.cell)) and spec.needles:
        raise Inexpressible("it holds your own needles, which are never exported")
    if result.form == "completion":
        raise Inexpressible("it scores fixed options, and has no turns")
    rollouts = [work.rollout for work in run.work(result)]
    while rollouts and not rollouts[-1].messages:
        rollouts.pop()
    if not rollouts:
        raise Inexpressible("no turn of the agent was recorded")
    episode = run.episode(result.episode)
    given = [episode.problem.messages, *(request.problem.messages[1:] for request in episode.requests[1:])]
    own = [*(as_history(one, number) for number, one in enumerate(rollouts[:-1], 1)), rollouts[-1].messages]
    return episode.problem.tools, list(zip(given, own, strict=False))
