"""The `builtin/` models, by name."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from rulekeep.agents.builtin import blind
from rulekeep.agents.builtin.cue_baselines import by_oddness, by_overlap
from rulekeep.agents.builtin.overlap import OddOneOut, WordOverlap
from rulekeep.agents.builtin.shortcuts import SHORTCUTS, WorkspaceBaseline, workspace_alone
from rulekeep.agents.builtin.solver import Program, Strategy, solve
from rulekeep.agents.model import Model, Reply, Request, Usage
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
            return kind(strategy, domain, families)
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
    **{name: _program(strategy) for name, strategy in SHORTCUTS.items()},
    "workspace": _program(workspace_alone, kind=WorkspaceBaseline),
    "overlap": _program(by_overlap, WordOverlap),
    "odd-one-out": _program(by_oddness, OddOneOut),
    "shortest": lambda domain, families: blind.Blind(blind.shortest),
    "like-others": lambda domain, families: blind.Blind(blind.like_others),
    "like-query": lambda domain, families: blind.Blind(blind.like_query),
}


def builtin_model(name: str, domain: object, families: Sequence[Family]) -> Model:
    if name not in BUILTINS:
        raise unknown("built-in model", name, BUILTINS)
    return BUILTINS[name](domain, families)
