"""The `builtin/` models, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rulekeep.agents.builtin import blind
from rulekeep.agents.builtin.cue_baselines import by_oddness, by_overlap
from rulekeep.agents.builtin.examples_memory import ExamplesMemory
from rulekeep.agents.builtin.overlap import OddOneOut, WordOverlap
from rulekeep.agents.builtin.searches import SEARCHES
from rulekeep.agents.builtin.shortcuts import SHORTCUTS, WorkspaceBaseline, workspace_alone
from rulekeep.agents.builtin.solver import Program, Strategy, solve
from rulekeep.agents.builtin.trace_baselines import TRACE_BASELINES, TraceBaseline
from rulekeep.agents.builtin.tracer import Tracer, is_trace
from rulekeep.agents.model import FatalModelError, Model, OptionScore, Reply, Request, Scorer, Usage
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.domain import RuleDomain
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import Family

Maker: TypeAlias = Callable[[object, Sequence[Family]], Model]
"""A domain, and the families of a cell's catalogue -> a model for that cell."""


class Noop:
    """Stops at once."""

    def reply(self, request: Request) -> Reply:
        words = "I will leave it as it is." if request.tools else ""
        return Reply(Message("assistant", words), Usage(input=request.tokens))


def _program(
    strategy: Strategy, without_rules: Callable[[], Model] | None = None, kind: type[Program] = Program
) -> Maker:
    def make(domain: object, families: Sequence[Family]) -> Model:
        if isinstance(domain, RuleDomain):
            reader = ExamplesMemory(strategy, domain, families) if strategy is solve else None
            return kind(strategy, domain, families, reader)
        if without_rules is None:
            raise InputError(
                "This built-in model searches a catalogue of rules, and this domain has none. "
                "Use builtin/overlap or a language model."
            )
        return without_rules()

    return make


BUILTINS: dict[str, Maker] = {
    "solver": _program(solve),
    "noop": lambda domain, families: Noop(),
    **{name: _program(strategy) for name, strategy in (SHORTCUTS | SEARCHES).items()},
    "workspace": _program(workspace_alone, kind=WorkspaceBaseline),
    "overlap": _program(by_overlap, WordOverlap),
    "odd-one-out": _program(by_oddness, OddOneOut),
    "shortest": lambda domain, families: blind.Blind(blind.shortest),
    "like-others": lambda domain, families: blind.Blind(blind.like_others),
    "like-query": lambda domain, families: blind.Blind(blind.like_query),
}


FOR_TRACES: dict[str, Model] = {
    "solver": Tracer(),
    "noop": Noop(),
    **{name: TraceBaseline(believe) for name, believe in TRACE_BASELINES.items()},
}
NAMES = tuple(BUILTINS | FOR_TRACES)


@dataclass(frozen=True)
class _ByPrefix:
    """A domain of files has two kinds of episode, which a program tells apart as a model would."""

    name: str
    for_rules: Model | None

    def reply(self, request: Request) -> Reply:
        trace = is_trace(request)
        if (model := FOR_TRACES.get(self.name) if trace else self.for_rules) is None:
            kind = "episodes with rules" if trace else "--task trace"
            raise FatalModelError(f"builtin/{self.name} is only for {kind}.")
        return model.reply(request)

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]:
        if not isinstance(self.for_rules, Scorer):
            raise InputError(f"builtin/{self.name} does not score options.")
        return self.for_rules.score(prompt, options)


def builtin_model(name: str, domain: object, families: Sequence[Family]) -> Model:
    if name not in NAMES:
        raise unknown("built-in model", name, NAMES)
    model = BUILTINS[name](domain, families) if name in BUILTINS else None
    return model if model and getattr(domain, "name", None) != "fs" else _ByPrefix(name, model)
