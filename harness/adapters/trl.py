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

Chat = list[dict[str, Any]]
_TYPES = {"string": str, "integer": int}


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
    opened(kept[0])  # Bad settings are refused now, and not after the model has loaded.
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
        self._last = StepResult([])
        self._fault: SandboxError | None = None

    def _step(self, **message: Any) -> StepResult:
        assert self._environment
        if not (self._last.done or self._fault):
            try:
                self._last = self._environment.step({"role": "assistant", **message})
            except SandboxError as fault:
                self._fault = fault
        return self._last

    def _call(self, name: str, arguments: Mapping[str, Any]) -> str:
        step = self._step(tool_calls=[{"function": {"name": name, "arguments": arguments}}])
        return "Error: this episode is over." if step.done or self._fault else step.messages[0]["content"]

    def _finish(self, last: Mapping[str, Any]) -> float:
        step = self._step(content=last.get("content"))
        # Raised in a tool, it would be shown to the model as its own mistake, and end as a reward of 0.
        if self._fault:
            raise self._fault
        return step.reward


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
    return messages


def _shared_tools(episodes: Sequence[Episode]) -> tuple[ToolSpec, ...]:
    if not episodes:
        raise InputError("There are no episodes to train on.")
    for episode in episodes:
        if episode.problem.form == "completion" or len(episode.requests) > 1:
            raise InputError(f"TRL plays one request in a chat, and the episode {episode.id} is not that.")
        if episode.problem.tools != episodes[0].problem.tools:
            raise InputError(
                f"The episodes {episodes[0].id} and {episode.id} have different tools. Train on one kind."
            )
    return episodes[0].problem.tools
