"""One episode and one attempt at it, as the plain data that `show` prints and the page displays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import exp
from typing import Literal, NamedTuple

from rulekeep.agents.model import OptionScore
from rulekeep.agents.rollout import Rollout
from rulekeep.report.activity import describe_agent, prompt_steps, trace_steps
from rulekeep.report.evidence import describe_view
from rulekeep.report.steps import Step, clip_steps, steps_of
from rulekeep.report.treediff import Line, tree_diff
from rulekeep.report.words import clip, counted, dollars, short_count, spoken
from rulekeep.sandbox.tree import Listing
from rulekeep.store.reader import Run
from rulekeep.store.result import Result
from rulekeep.tasks.goals import NeedleGoal, OptionsGoal, TreeGoal
from rulekeep.tasks.key import Key

_CHANGES = {"announced": "announced", "silent": "silent", "patch": "a patch", "revert": "a revert"}
_FOIL_SUBJECTS = {"stale_rule": "version ", "skipped_stage": "stage "}


class Showing(NamedTuple):
    label: str
    """Such as `stage 2` or `version 3, silent`."""
    name: str
    rule: str
    tokens: tuple[int, int] | None
    state: Literal["", "in force", "replaced"] = ""
    """Empty if no rule of the episode was revised."""


class Choice(NamedTuple):
    group: str
    kind: str
    text: str
    perplexity: float | None


@dataclass(frozen=True)
class Case:
    showings: list[Showing]
    request: str
    answer: str | None
    choices: list[Choice]
    tree: list[Line]
    batch: str | None
    subject: str
    """What to call the showings."""
    memory: list[Step] = field(default_factory=list)
    held: str = ""
    recalled: str = ""
    steps: list[Step] = field(default_factory=list)
    verdict: str = ""
    usage: str = ""
    tokens: int = 0
    """How much of the script came before the request."""
    feedback: str | None = None
    agent: str = ""
    prompts: list[Step] = field(default_factory=list)
    traces: list[Step] = field(default_factory=list)
    """The last three are of an agent program."""

    def clipped(self, characters: int, steps: int) -> "Case":
        """The same with long texts and long lists of steps cut, each with a marker."""
        return replace(
            self,
            request=clip(self.request, 4 * characters),
            feedback=self.feedback and clip(self.feedback, 4 * characters),
            memory=clip_steps(self.memory, characters, steps // 4, None),
            held=clip(self.held, 8 * characters),
            recalled=clip(self.recalled, 8 * characters),
            steps=clip_steps(self.steps, characters, steps, self.batch),
            prompts=clip_steps(self.prompts, characters, steps, None),
            traces=clip_steps(self.traces, characters, steps // 10, None),
        )


def episode_case(key: Key, unit: str, request: str, start: Listing | None, outcome: Listing | None) -> Case:
    """`unit` is what its capability calls a showing."""
    goal, showings = key.goal, _showings(key, unit)
    subject = "Needle" if isinstance(goal, NeedleGoal) else "Hidden rule" + "s" * (len(showings) > 1)
    if key.wrong_turns is not None:
        subject = "Files to follow"
    if not isinstance(goal, TreeGoal):
        return Case(showings, request, " or ".join(goal.answers), _choices(key, ()), [], None, subject)
    tree = [] if start is None or outcome is None else tree_diff(start, goal.tree, outcome, goal.scope)
    return Case(showings, request, None, [], tree, goal.scope, subject)


def result_case(run: Run, result: Result) -> Case:
    """For a live episode, `result` is that of one request."""
    rollout, tokens = run.rollout(result), result.tokens
    start: Listing | None
    if result.request:
        asked = run.requests(result.episode)[result.number]
        key, request, tokens = asked.key, asked.problem.request.content, asked.problem.tokens
        start = None if asked.problem.tree is None else asked.problem.tree.listing()
    else:
        key, start, request = run.key(result.episode), run.start(result.episode), run.request(result.episode)
    unit = run.manifest.labels.showings.get(result.task, "")
    return replace(
        episode_case(key, unit, request, start, run.outcome(result)),
        choices=_choices(key, rollout.option_scores),
        memory=steps_of(rollout.memory),
        held=rollout.held or rollout.recalled,
        recalled=rollout.recalled if rollout.held else "",
        steps=steps_of(rollout.messages),
        verdict=_verdict(result, rollout),
        usage=_usage(result),
        tokens=tokens,
        feedback=rollout.feedback,
        agent=describe_agent(result, rollout.activity),
        prompts=prompt_steps(result, rollout.activity) if rollout.activity else [],
        traces=trace_steps(rollout.activity) if rollout.activity else [],
    )


def _showings(key: Key, unit: str) -> list[Showing]:
    """The rules in force come first, and then those that they replaced, the latest first."""
    current, replaced = list[Showing](), list[Showing]()
    for number, evidence in enumerate(key.evidence, 1):
        words = [f"{unit} {number}"] if unit else []
        if evidence.change in _CHANGES:
            words.append(_CHANGES[evidence.change])
            replaced += [current.pop()._replace(state="replaced")] if current else []
        current.append(Showing(", ".join(words), evidence.name, evidence.rule, evidence.tokens))
    if not replaced:
        return current
    return [*(showing._replace(state="in force") for showing in current), *reversed(replaced)]


def _choices(key: Key, scores: Sequence[OptionScore]) -> list[Choice]:
    perplexities = [exp(min(700, -score.logprob / score.tokens)) for score in scores]
    return [
        Choice(option.group, spoken(option.kind), option.text, perplexities[n] if perplexities else None)
        for n, option in enumerate(key.goal.options if isinstance(key.goal, OptionsGoal) else ())
    ]


def _usage(result: Result) -> str:
    """Empty for an outside agent, which reports none."""
    if not result.input_tokens:
        return ""
    used = f"{short_count(result.input_tokens)} tokens in, {short_count(result.output_tokens)} out"
    turns = f"{counted(result.turns, 'turn')}, " * bool(result.turns)
    built = f"; {short_count(result.memory_tokens)} of the tokens built its memory" * bool(
        result.memory_tokens
    )
    shared = "; another query paid for its memory" * bool(result.shared_replies and not built)
    return f"{turns}{used}; cost: {dollars(result.cost)}{built}{shared}"


def _verdict(result: Result, rollout: Rollout) -> str:
    """What there is to add to the status."""
    parts = []
    if result.failure == "other":
        parts.append(result.failure_detail or "matches no known mistake")
    elif result.failure:
        subject = _FOIL_SUBJECTS.get(result.failure, "")
        parts.append(
            spoken(result.failure) + f" ({subject}{result.failure_detail})" * bool(result.failure_detail)
        )
    elif result.failure_detail:
        parts.append(result.failure_detail)
    if result.ending not in ("finished", result.status):
        parts.append(f"ended by {spoken(result.ending)}")
    if result.credit is not None and result.status == "failed":
        parts.append(f"partial credit {result.credit:.2f}")
    checks = {"strict": result.strict, **result.signals, **result.metrics}
    parts += [f"{name} {'yes' if held else 'no'}" for name, held in checks.items() if held is not None]
    return "; ".join(filter(None, [*parts, describe_view(result), result.error or rollout.error]))
