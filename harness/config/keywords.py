"""The keyword arguments of the Python API, for editors and type checkers. They are named as the flags are."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.plugins import Plugin

Count: TypeAlias = int | str | None
"""Such as 32000 or "32k"."""
Counts: TypeAlias = Count | Sequence[int | str]
Words: TypeAlias = str | Sequence[str] | None
PathLike: TypeAlias = str | os.PathLike[str]
ModelLike: TypeAlias = str | Mapping[str, Any] | ModelSettings
ScaffoldLike: TypeAlias = str | Mapping[str, Any] | ScaffoldSettings


class GridKeywords(TypedDict, total=False):
    """Which episodes. None counts as not given."""

    domain: Words
    task: Words
    condition: Words
    length: Counts
    depth: Counts
    edits: Counts
    moves: Words
    steps: Counts
    ask: Words
    complexity: Counts
    family: Words
    theme: Words
    revision: Words
    evidence: Words
    procedures: Counts
    requests: Counts
    feedback: Words
    position: float | str | Sequence[float] | None
    cue: Words
    split: Words
    hold_out: str | None
    distractors: Words | Mapping[str, float] | Sequence[Mapping[str, float]]
    tools: Words
    mode: Words
    variant: Words
    tokenizer: str | None
    haystack: PathLike | None
    needles: PathLike | None
    trajectories: PathLike | None
    options: Mapping[str, Any] | None
    dials: Mapping[str, Any] | None
    """Any dials by name. A plug-in's can be keywords too, but no type checker knows of those."""
    samples: Count
    queries: Count
    seed: int | None
    plugins: PathLike | Plugin | Sequence[PathLike | Plugin] | None
    rules: Sequence[Mapping[str, Any]] | None
    workers: int | None


class RunKeywords(GridKeywords, total=False):
    """On which arms, and at what pace."""

    name: str | None
    description: str | None
    episodes: PathLike | None
    model: ModelLike | Sequence[ModelLike] | None
    scaffold: ScaffoldLike | Sequence[ScaffoldLike] | None
    trials: Count
    max_turns: Count
    decoding: Mapping[str, Any] | None
    fit: bool | None
    token_ratio: float | None
    judge_model: ModelLike | None
    judge_base_url: str | None
    judge_always: bool | None
    sandbox: str | None
    image: str | None
    container: Mapping[str, Any] | None
    agent_command: str | None
    base_url: str | None
    api_key_env: str | None
    history: str | None
    tool_calls: str | None
    thinking: str | int | bool | None
    temperature: float | None
    top_p: float | None
    max_output: Count
    window: Count
    price: Mapping[str, float] | None
    max_retries: int | None
    retry_wait: float | None
    max_outage: float | None
    timeout: float | None
    extra_body: Mapping[str, Any] | None
    min_prompt_share: float | None
    cache: bool | None
    device: str | None
    dtype: str | None
    max_tokens: Count
    max_cost: float | str | None
    concurrency: Count
    tokens_in_flight: Count
    batch: bool | None
    poll_seconds: float | None
    executor: str | None
