"""Composition."""

from collections.abc import Sequence
from random import Random

from rulekeep.tasks.build.chains import draw_chain
from rulekeep.tasks.capabilities.capability import Capability, Stages
from rulekeep.tasks.dials import DEPTH, Dial
from rulekeep.tasks.domain import World
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.spec import Spec


class Composition(Capability):
    """Learn several rules, and apply them one after another."""

    name = "composition"
    dials: Sequence[Dial] = (DEPTH,)
    showing = "stage"
    chained = True
    wrong_options: Sequence[str] = ("wrong_rule", "surface_similar")

    def draw(self, world: World[R, U], spec: Spec, rng: Random) -> Stages[R, U]:
        return Stages(*draw_chain(world, spec.depth, rng))
