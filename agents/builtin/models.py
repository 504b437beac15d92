"""The `builtin/` models, by name."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from rulekeep.agents.builtin.overlap import OddOneOut, WordOverlap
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
        return Reply(Message("assistant", "I will leave it as it is."), Usage(input=request.tokens))


def _program(strategy: Strategy) -> Maker:
    def make(domain: object, families: Sequence[Family]) -> Model:
        if not isinstance(domain, RuleDomain):
            raise InputError(
                "This built-in model searches a catalogue of rules, and this domain has none. "
                "Use builtin/overlap or a language model."
            )
        return Program(strategy, domain, families)

    return make


BUILTINS: dict[str, Maker] = {
    "solver": _program(solve),
    "noop": lambda domain, families: Noop(),
    "overlap": lambda domain, families: WordOverlap(),
    "odd-one-out": lambda domain, families: OddOneOut(),
}


def builtin_model(name: str, domain: object, families: Sequence[Family]) -> Model:
    if name not in BUILTINS:
        raise unknown("built-in model", name, BUILTINS)
    return BUILTINS[name](domain, families)
