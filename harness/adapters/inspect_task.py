"""Our episodes, tools and judges as an Inspect task. Inspect brings the model, the log and the viewer."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.event import Event, ModelEvent, SampleLimitEvent
from inspect_ai.log import transcript
from inspect_ai.model import ModelOutput, execute_tools, get_model
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from rulekeep.adapters.inspect_chat import from_inspect, to_inspect, tools_of, usages
from rulekeep.adapters.inspect_claims import Claimant, claim
from rulekeep.adapters.record import (
    agent_label,
    blocks_of,
    choose,
    joined_run,
    judged,
    prepared,
    refuse_live,
    seed_in,
    verdict_in_words,
)
from rulekeep.agents.models.quirks import quirks_of
from rulekeep.agents.models.settings import ROOM_TO_THINK
from rulekeep.agents.rollout import Ending
from rulekeep.config.suite import Decoding
from rulekeep.environment import Environment
from rulekeep.judges.verdict import Verdict
from rulekeep.runs.resume import refuse_other_contents
from rulekeep.runs.selection import Selection
from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import AttemptId, Block, in_order
from rulekeep.store.reader import Run
from rulekeep.store.result import Result
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import TextGoal
from rulekeep.tasks.library import task_dials
from rulekeep.tasks.messages import Message
from rulekeep.tasks.spec import GENERATOR_VERSION

WAY = "inspect"
_DRAWN_SEED = secrets.randbits(63)
"""Inspect makes the task anew for each model, and all must get the same episodes."""
_STOPS: dict[str, Ending] = {"max_tokens": "output_limit", "content_filter": "refusal"}
_OWN_LIMITS: dict[str, Ending] = {"turn": "turn_limit", "working": "time_limit"}
"""Inspect's other limits count the history, or the wait for a provider, and so say nothing of the agent."""


class TaskEpisodes:
    """A task's episodes and open attempts. Keys stay here, where a solver is never handed them."""

    def __init__(self, selection: Selection, out: Path | None, scaffold: str) -> None:
        self.selection, self._out, self._scaffold = selection, out, scaffold
        self._manifest, blocks = selection.manifest(), blocks_of(selection, "", WAY)
        run = Run(Path(os.devnull), self._manifest)
        if out:
            # A folder that will not do is refused before any call is paid for.
            with RunWriter(out) as writer:
                refuse_other_contents(run := joined_run(writer, selection, []), selection, blocks)
        firsts = (attempt for attempt in in_order(blocks) if not attempt.trial)
        self.episodes = {episode.id: (one, episode) for one, episode in prepared(firsts, selection, run)}
        self.environments: dict[str, Environment] = {}

    def judge(self, state: TaskState) -> Result:
        attempt, episode = self.episodes[str(state.sample_id)]
        environment = self.environments.pop(state.uuid)
        events = transcript().events
        if not environment.over:
            _note_ending(environment, events)
        rollout, outcome = environment.end().rollout, environment.outcome
        rollout.messages = [from_inspect(message) for message in state.messages if message.source != "input"]
        if outcome is None and rollout.ending == "finished" and state.output.completion != rollout.answer:
            rollout.messages.append(Message("assistant", state.output.completion))  # Given to a submit tool.
        rollout.calls = usages(event.output for event in events if isinstance(event, ModelEvent))
        rollout.served = state.output.model or None
        attempt = attempt._replace(model=str(state.model), scaffold=self._scaffold, trial=state.epoch - 1)
        result = judged(self._manifest, attempt, environment)
        if self._out:
            # A task is not told when it ends, so it cannot keep the folder's lock between samples.
            # It waits for it, since this sample is paid for.
            with RunWriter(self._out, wait=True) as writer:
                claim(writer, attempt.model, attempt.scaffold)
                joined_run(writer, self.selection, self._blocks(attempt))
                writer.add_episodes([episode])
                writer.add(result, environment.work)
        return result

    def _blocks(self, attempt: AttemptId) -> list[Block]:
        trials = max(self.selection.suite.trials, attempt.trial + 1)
        blocks = blocks_of(self.selection, attempt.model, attempt.scaffold)
        return [block.model_copy(update={"trials": trials}) for block in blocks]


def _note_ending(environment: Environment, events: Sequence[Event]) -> None:
    """How an attempt ended, where one of Inspect's limits ended it, or another solver ran it."""
    outputs = [e.output for e in events if isinstance(e, ModelEvent) and e.output.choices]
    replied = any(output.stop_reason != "model_length" for output in outputs)
    if limit := next((event for event in events if isinstance(event, SampleLimitEvent)), None):
        ending = _OWN_LIMITS.get(limit.type, "error") if replied else "error"
        environment.stop(ending, f"Inspect's {limit.type} limit ended the sample. {limit.message}")
    elif outputs:
        _note_stop(environment, outputs[-1], replied)


def _note_stop(environment: Environment, output: ModelOutput, replied: bool) -> None:
    if output.stop_reason == "model_length":
        environment.stop("outgrew_window" if replied else "overflow", output.completion)
    elif output.stop_reason in _STOPS:
        environment.stop(_STOPS[output.stop_reason])


def make_task(suite: str | None, out: str | None, agent: str | None, grid: dict[str, Any]) -> Task:
    scaffold = WAY if agent is None else f"{WAY}:{agent_label(str(agent))}"
    folder = Path(str(out)).expanduser() if out else None
    earlier = seed_in(folder)
    selection = choose(suite, grid, _DRAWN_SEED if earlier is None else earlier)
    if selection.suite.sandbox != "virtual" or any(spec.form == "shell" for spec in selection.cells.values()):
        raise InputError("Under Inspect the file tools run in memory. For containers, use `rulekeep run`.")
    refuse_live(selection, "Inspect")
    offered = TaskEpisodes(selection, folder, scaffold)

    async def close(state: TaskState) -> None:
        if environment := offered.environments.pop(state.uuid, None):
            environment.close()

    return Task(
        [_sample(episode) for _, episode in offered.episodes.values()],
        setup=workspace(offered),
        solver=loop(offered),
        cleanup=close,
        early_stopping=Claimant(folder, scaffold) if folder else None,
        scorer=verdict(offered),
        epochs=selection.suite.trials,
        version=GENERATOR_VERSION,
        # As text, since the viewer would round a number of 63 bits.
        metadata={"seed": str(selection.seed), "skipped": [skip.reason for skip in selection.skipped]},
    )


def _sample(episode: Episode) -> Sample:
    dials = episode.spec.model_dump(include={"domain", "task", "condition", "length", "depth", "edits"})
    dials |= task_dials(episode.spec)
    metadata = dials | {"tokens": episode.problem.tokens, "pair": episode.pair, "history": episode.history}
    return Sample(to_inspect(episode.problem.messages), id=episode.id, metadata=metadata)


@solver
def workspace(offered: TaskEpisodes) -> Solver:
    """A fresh workspace and its tools. As the task's setup, it serves any solver."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        environment = offered.environments[state.uuid] = Environment(
            offered.episodes[str(state.sample_id)][1]
        )
        state.tools = tools_of(environment)
        return state

    return solve


@solver
def loop(offered: TaskEpisodes) -> Solver:
    """The `full` scaffold, with the limits and endings of `rulekeep run`."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        environment = offered.environments[state.uuid]
        problem = environment.episode.problem
        config = _config(offered.selection.suite.decoding, problem.max_output)
        for turn in range(offered.selection.suite.max_turns or problem.max_turns):
            state = await generate(state, tool_calls="none", **config)
            _note_stop(environment, state.output, replied=bool(turn))
            if state.output.stop_reason == "model_length":
                state.messages.pop()  # It holds the provider's error, not a reply.
            if environment.over or state.completed or not state.output.message.tool_calls:
                return state
            state.messages += (await execute_tools(state.messages, state.tools)).messages
        environment.stop("turn_limit")
        return state

    return solve


def _config(decoding: Decoding | None, max_output: int) -> dict[str, Any]:
    """Inspect's own settings come first, as a model's do in a suite."""
    own, provider = get_model().config, str(get_model()).partition("/")[0]
    thinks = bool(own.reasoning_tokens) or own.reasoning_effort not in (None, "none")
    thinks |= own.reasoning_effort is None and bool(quirks_of(str(get_model())).thinks)
    max_output += (own.reasoning_tokens or ROOM_TO_THINK) * thinks
    suited = decoding.suited(provider, thinks, own.top_p) if decoding else {}
    return {
        "max_tokens": own.max_tokens or suited.get("max_output", max_output),
        "temperature": suited.get("temperature") if own.temperature is None else own.temperature,
    }


@scorer(metrics=[accuracy(), stderr(cluster="history")])
def verdict(offered: TaskEpisodes) -> Scorer:
    """As in our own tables, an overflow or a missing vote counts for nothing."""

    async def score(state: TaskState, target: Target) -> Score:
        result = offered.judge(state)
        key = offered.episodes[result.episode][1].key
        rules = (f"{shown.name}: {shown.rule}" for shown in key.evidence)
        answers = [key.goal.answer] if isinstance(key.goal, TextGoal) else []
        details: dict[str, Any] = {
            "explanation": "\n\n".join([verdict_in_words(result), *rules, *answers]),
            "metadata": result.model_dump(mode="json", include={*Verdict.model_fields, "ending"}),
        }
        if result.status not in ("passed", "failed"):
            return Score.unscored(**details)
        return Score(value=CORRECT if result.status == "passed" else INCORRECT, **details)

    return score
