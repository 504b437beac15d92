"""Episodes as a taskset for verifiers, with the harness that plays them. `rulekeep_verifiers` exports it."""

import asyncio
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal

import verifiers.v1 as vf
from openai import APIStatusError, AsyncOpenAI, omit

from rulekeep.environment import Environment
from rulekeep.sandbox.errors import InputError
from rulekeep.store.episode_files import read_episodes
from rulekeep.tasks.episode import Episode


class RulekeepConfig(vf.TasksetConfig):
    episodes: Path = Path("episodes.jsonl")
    """A file from `rulekeep generate`, a run or a bundle."""
    reward: Literal["binary", "graded"] = "binary"
    """1 or 0, or a reward for part of a tree."""
    sandbox: Literal["virtual", "docker"] = "virtual"
    """Where the tool calls run. Episodes with a shell need docker."""


class RulekeepData(vf.TaskData):
    """It is saved with every trace, so it names the episode and holds no key."""

    settings: dict[str, str]


class RulekeepTask(vf.Task[RulekeepData]):
    @vf.reward
    async def rulekeep(self, trace: vf.Trace) -> float:
        if "reward" not in trace.info:
            raise InputError("Only the harness rulekeep-verifiers can play this task. Name no other.")
        return float(trace.info["reward"])


class RulekeepTaskset(vf.Taskset[RulekeepTask, RulekeepConfig]):
    def load(self) -> Iterator[RulekeepTask]:
        path = str(self.config.episodes.resolve())
        settings = {"episodes": path, "reward": self.config.reward, "sandbox": self.config.sandbox}
        for episode in _episodes(path).values():
            if episode.problem.form == "completion":
                raise InputError(f"The episode {episode.id} scores fixed options, and has no turns.")
            data = RulekeepData(id=episode.id, prompt=episode.problem.request.content, settings=settings)
            yield RulekeepTask(data, self.config.task)


class RulekeepHarness(vf.Harness[vf.HarnessConfig]):
    """The loop runs in this process. Each model call goes through verifiers, which records it."""

    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: RulekeepData,
    ) -> vf.ProgramResult:
        settings = data.settings
        episode = _episodes(settings["episodes"])[data.id]
        with Environment(episode, settings["sandbox"], reward=settings["reward"]) as environment:
            opening: tuple[Any, Any] = await asyncio.to_thread(environment.reset)
            (messages, tools), rewards, verdicts = opening, [], []
            async with AsyncOpenAI(base_url=endpoint, api_key=secret, timeout=None, max_retries=0) as client:
                while not environment.over:
                    try:
                        reply = await client.chat.completions.create(
                            model=ctx.model, messages=messages, tools=tools or omit
                        )
                        message = reply.choices[0].message.model_dump(exclude_none=True)
                    except APIStatusError:
                        if trace.stop_condition is None or trace.errors:
                            raise
                        # One of verifiers' own limits refused the turn, so the work is judged as it stands.
                        message = {"role": "assistant"}
                    step = await asyncio.to_thread(environment.step, message)
                    messages += [message, *step.messages]
                    if step.verdict:
                        rewards.append(step.reward)
                        verdicts.append(step.verdict.model_dump(include={"status", "failure"}))
        trace.info |= {"reward": sum(rewards) / len(rewards), "verdicts": verdicts}
        return vf.ProgramResult(0, "", "")


class RulekeepEnvConfig(vf.SingleAgentEnvConfig):
    # verifiers would otherwise rent a remote sandbox, which this harness has no use for.
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class RulekeepEnv(vf.Env[RulekeepEnvConfig]):
    async def run(self, task: vf.Task, agents: vf.Agents) -> None:
        await agents.agent.run(task)


@cache
def _episodes(path: str) -> dict[str, Episode]:
    return {episode.id: episode for episode in read_episodes(path)}
