"""A symbolic domain: a type of value, and families of steps over it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Generic

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import Form
from rulekeep.tasks.rules import Family
from rulekeep.tasks.scattered.settings import is_scattered
from rulekeep.tasks.spec import Distractor, Spec
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue, operator_families
from rulekeep.tasks.symbolic.pools import Shape, pool
from rulekeep.tasks.symbolic.read_passages import OperatorReading
from rulekeep.tasks.symbolic.steps import V
from rulekeep.tasks.symbolic.values import Values
from rulekeep.tasks.symbolic.vetting import vet
from rulekeep.tasks.symbolic.world import OperatorWorld


@dataclass(frozen=True)
class SymbolicDomain(Generic[V]):
    name: str
    values: Values[V]
    families: tuple[Family, ...]
    forms: tuple[Form, ...] = ("text", "completion")

    def distractors(self, form: Form) -> Mapping[Distractor, float]:
        return {"lookalikes": 0.3, "prose": 0.7}

    def resolve(self, spec: Spec, families: Sequence[Family]) -> Spec:
        if spec.cue != "name":
            raise InputError(f"The {self.name} domain asks for operators by name. Use --cue latent with fs.")
        for family in operator_families(families):
            vet(family, self.values)
        shape = _asked_shape(spec)
        if not pool(self._catalogue(spec, families), spec.families, shape).entries:
            raise InputError(
                f"No step of {', '.join(spec.families) or self.name} has arity {shape.arity}. "
                "Drop the arity option, or allow more families."
            )
        # A patch needs a clause to leave as it was.
        complexity = max(spec.complexity, 2 if spec.revision == "patch" else 1)
        return spec.model_copy(update={"theme": None, "complexity": complexity})

    def world(self, spec: Spec, families: Sequence[Family], rng: Random) -> OperatorWorld[V]:
        catalogue, shape = self._catalogue(spec, families), _asked_shape(spec)
        return OperatorWorld(
            catalogue, spec.families, shape, chained=spec.depth > 1, scattered=is_scattered(spec)
        )

    def read(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], families: Sequence[Family]
    ) -> OperatorReading[V]:
        return OperatorReading(self.values, families, messages)

    def _catalogue(self, spec: Spec, families: Sequence[Family]) -> OperatorCatalogue[V]:
        return OperatorCatalogue(self.values, operator_families(families), spec.complexity)


def _asked_shape(spec: Spec) -> Shape:
    for name in spec.options:
        if name != "arity":
            raise unknown(f"{spec.domain} option", name, ["arity"])
    arity = spec.options.get("arity")
    if arity is None or (type(arity) is int and arity in (1, 2)):
        return Shape(arity)
    raise InputError(f"The option arity is {arity!r}, but must be 1 or 2.")
