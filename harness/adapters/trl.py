"""Episodes as an environment for TRL's GRPO trainer."""

import inspect
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from rulekeep.chat import sendable
from rulekeep.environment import Environment, StepResult
from rulekeep.sandbox.errors import InputError, SandboxError
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.messages import from_chat, transcript

Chat = list[dict[str, Any]]
_TYPES = {"string": str, "integer": int}
FINISH = ToolSpec(
    "finish",
    "End the request, and get the next. If it asks for an answer, give your whole reply.",
    {"type": "object", "properties": {"answer": {"type": "string"}}, "required": []},
)
"""For live episodes. In TRL a reply without a call ends the rollout, so the user can speak only as a tool."""
_CALL_FINISH = f"\n\nWhen you are done with a request, call {FINISH.name}. More requests will follow."


def grpo_arguments(
    episodes: Iterable[Episode], *, reward: str = "binary", sandbox: str = "virtual", image: str | None = None
) -> dict[str, Any]:
    """The data set, the tools and the reward: `GRPOTrainer(model, args=..., **grpo_arguments(episodes))`."""
    try:
        from datasets import Dataset
    except ImportError:
        raise InputError("Training needs TRL. Install the extra: pip install 'rulekeep[trl]'") from None

    kept = [*episodes]
    tools = _shared_tools(kept)
    # TRL counts the turns, with `max_tool_calling_iterations`. Here every call comes as a message of its own.
    opened = partial(Environment, sandbox=sandbox, image=image, reward=reward, max_turns=sys.maxsize)
    with opened(kept[0]) as trial:
        trial.reset()  # Bad settings are refused now, and not after the model has loaded.
    methods = {tool.name: _method(tool) for tool in tools}
    attempt = partial(type("Attempt", (_Attempt,), methods), kept, opened)

    def rulekeep(
        completions: Sequence[Chat], episode: Sequence[int], environments: Sequence[_Attempt] = (), **_: Any
    ) -> list[float]:
        # Without tools TRL makes no environments, and a reply is all there is to judge.
        attempts = environments or [attempt() for _ in episode]
        for one, number in () if environments else zip(attempts, episode, strict=True):
            one.reset(number)
        return [one._finish(chat[-1]) for one, chat in zip(attempts, completions, strict=True)]

    # Prompts are made as they are read, since Arrow would give every call the arguments of all the tools.
    def prompts(rows: Mapping[str, list[int]]) -> dict[str, list[Any]]:
        return {**rows, "prompt": [_prompt(kept[number]) for number in rows["episode"]]}

    return {
        "train_dataset": Dataset.from_dict({"episode": range(len(kept))}).with_transform(prompts),
        "reward_funcs": rulekeep,
        "environment_factory": attempt if tools else None,
    }


class _Attempt:
    """TRL offers the model every public method but `reset`, so all else is private."""

    def __init__(self, episodes: Sequence[Episode], opened: Callable[[Episode], Environment]) -> None:
        self._episodes, self._opened = episodes, opened
        self._environment: Environment | None = None

    def reset(self, episode: int, **_: Any) -> None:
        if self._environment:
            self._environment.close()
        self._environment = self._opened(self._episodes[episode])
        self._environment.reset()
        self._last, self._earned = StepResult([]), 0.0
        self._fault: SandboxError | None = None

    def _step(self, **message: Any) -> StepResult:
        assert self._environment
        if not (self._last.done or self._fault):
            try:
                self._last = self._environment.step({"role": "assistant", **message})
                self._earned += self._last.reward
            except SandboxError as fault:
                self._fault = fault
        return self._last

    def _call(self, name: str, arguments: Mapping[str, Any]) -> str:
        if name == FINISH.name:
            step = self._step(content=str(arguments.get("answer") or ""))
            return "That was the last request." if step.done else transcript(map(from_chat, step.messages))
        step = self._step(tool_calls=[{"function": {"name": name, "arguments": arguments}}])
        if step.done or self._fault:
            return "Error: this episode is over."
        # A call that breaks the sandbox ends its request, and what follows is the next.
        return transcript(map(from_chat, step.messages)) if step.verdict else step.messages[0]["content"]

    def _finish(self, last: Mapping[str, Any]) -> float:
        """The mean reward of the requests. Those that the model never came to earn nothing."""
        assert self._environment
        self._step(content=last.get("content"))
        self._environment.close()
        # Raised in a tool, it would be shown to the model as its own mistake, and end as a reward of 0.
        if self._fault:
            raise self._fault
        return self._earned / len(self._environment.episode.requests)


def _method(tool: ToolSpec) -> Callable[..., str]:
    """TRL reads a tool's schema from a method's signature and docstring."""

    def method(self: _Attempt, /, **arguments: Any) -> str:
        return self._call(tool.name, arguments)

    types = {name: _TYPES[schema["type"]] for name, schema in tool.parameters["properties"].items()}
    new = partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
    defaults = dict.fromkeys(tool.parameters["required"], inspect.Parameter.empty)
    parameters = [new(name, annotation=kind, default=defaults.get(name)) for name, kind in types.items()]
    method.__name__, method.__annotations__ = tool.name, dict(types)
    method.__doc__ = f"{tool.description}\n\nArgs:\n" + "".join(f"    {name}: {name}\n" for name in types)
    method.__signature__ = inspect.Signature([new("self"), *parameters])  # type: ignore[attr-defined]
    return method


def _prompt(episode: Episode) -> Chat:
    """Chat templates take a call's arguments parsed."""
    messages = sendable(episode.problem.messages)
    for call in (call for message in messages for call in message.get("tool_calls", ())):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    if len(episode.requests) > 1:
        messages[0]["content"] += _CALL_FINISH
    return messages


def _shared_tools(episodes: Sequence[Episode]) -> tuple[ToolSpec, ...]:
    if not episodes:
        raise InputError("There are no episodes to train on.")
    for episode in episodes:
        if episode.problem.form == "completion":
            raise InputError(f"TRL plays a chat, and the episode {episode.id} scores fixed options.")
        if _tools(episode) != _tools(episodes[0]):
            raise InputError(
                f"The episodes {episodes[0].id} and {episode.id} have different tools. Train on one kind."
            )
    return _tools(episodes[0])


def _tools(episode: Episode) -> tuple[ToolSpec, ...]:
    return (*episode.problem.tools, FINISH) if len(episode.requests) > 1 else episode.problem.tools
