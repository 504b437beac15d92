"""A run's attempts, as ATIF trajectories or as chats to fine-tune on."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from rulekeep.adapters.exports.atif import trajectory
from rulekeep.adapters.exports.writing import Inexpressible, Written, new_file, new_folder, write_each
from rulekeep.agents.rollout import Rollout
from rulekeep.chat import sendable
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import Run
from rulekeep.store.redaction import Redactor
from rulekeep.store.result import Result
from rulekeep.tasks.messages import tool_to_chat
from rulekeep.tasks.problem import Problem

_WHOLE_HISTORY = ("messages", "message_history", "input items")
"""The deliveries in which the agent's turns follow from the episode's messages, and from nothing else."""
_RECORDED = {"episode", "model", "scaffold", "trial", "status", "failure", "ending", "delivery", "dials"}


def write_atif(run: Run, out: Path) -> Written:
    """One file for each attempt."""
    redactor = Redactor(run.manifest)

    def write(number: int, result: Result) -> None:
        problem, rollout = _attempt(run, result)
        document = trajectory(problem.messages, rollout.messages, problem.tools, model_name=result.model)
        document["session_id"] = name = f"{number:04}-{result.domain}-{result.task}"
        document["extra"] = result.model_dump(mode="json", include=_RECORDED)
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
    """One line for each attempt that passed. As in OpenAI's format, a `weight` of 1 marks a turn to learn."""
    redactor = Redactor(run.manifest)

    def write(number: int, result: Result) -> None:
        problem, rollout = _attempt(run, result)
        if result.delivery not in _WHOLE_HISTORY:
            raise Inexpressible(f"the agent saw the history as {result.delivery}, and not as this chat")
        if result.signals and not result.strict:
            raise Inexpressible("the vote passed it, but its final answer is not strictly right")
        messages = [
            message | {"weight": weight} if message["role"] == "assistant" else message
            for weight, part in enumerate((problem.messages, rollout.messages))
            for message in sendable(part)
        ]
        tools = {"tools": [*map(tool_to_chat, problem.tools)]} if problem.tools else {}
        add(redactor.stored(json.dumps({"messages": messages, **tools}).encode()) + b"\n")

    passed = [result for result in run.results() if result.status == "passed"]
    if not passed:
        raise InputError(f"No attempt in {run.path} passed, so there is nothing to learn from.")
    with new_file(out) as add:
        return write_each(_named(passed), write)


def _named(results: Iterable[Result]) -> Iterator[tuple[str, Result]]:
    return ((f"{one.episode} ({one.model}, {one.scaffold}, trial {one.trial})", one) for one in results)


def _attempt(run: Run, result: Result) -> tuple[Problem, Rollout]:
    if (spec := run.manifest.cells.get(result.cell)) and spec.needles:
        raise Inexpressible("it holds your own needles, which are never exported")
    if result.form == "completion":
        raise Inexpressible("it scores fixed options, and has no turns")
    if not (rollout := run.rollout(result)).messages:
        raise Inexpressible("no turn of the agent was recorded")
    if len((episode := run.episode(result.episode)).requests) > 1:
        raise Inexpressible("it has several requests")
    return episode.problem, rollout
