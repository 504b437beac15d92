"""Train and test splits of the rules. A rule's side follows from the rule, whatever the seed or the cell."""

import re
from collections.abc import Callable, Collection
from copy import copy
from functools import cache
from hashlib import sha256
from random import Random
from typing import Any

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.dials import HOLD_OUT, SPLIT
from rulekeep.tasks.domain import Lesson, World
from rulekeep.tasks.rules import R, Rule, U
from rulekeep.tasks.spec import Spec

_DRAWS = 40


def in_split(rule: Rule[Any], spec: Spec) -> bool:
    """Whether an episode of this cell may show the rule."""
    return _on_side(rule, SPLIT.of(spec), HOLD_OUT.of(spec))


def _on_side(rule: Rule[Any], split: str | None, held: str | None) -> bool:
    if split is None:
        return True
    if held:
        return (rule.family in held.split("+")) == (split == "test")
    # A rule that has several spellings gives an `identity`, which they share.
    name: str = getattr(rule, "identity", rule.describe)()
    # Half and half, since a smaller side would have so few rules that guessing one would pay.
    return (sha256(name.encode()).digest()[0] < 128) == (split == "test")


def refuse_split(spec: Spec, what: str) -> None:
    if SPLIT.of(spec) or HOLD_OUT.of(spec):
        raise InputError(f"{what} has no rules for --split to hold out. Use another --seed for testing.")


def resolve_split(spec: Spec, known: Collection[str]) -> Spec:
    """`known` names the domain's families. Those that are held out are the test side's own."""
    if not HOLD_OUT.of(spec):
        return spec
    if not (split := SPLIT.of(spec)):
        raise InputError("--hold-out says which families are for testing. Add --split train or --split test.")
    held = sorted({name.strip() for name in re.split("[+,]", HOLD_OUT.of(spec))})
    for name in held:
        if name not in known:
            raise unknown(f"{spec.domain} rule family", name, known)
    if split == "train" and {*known} <= {*held}:
        raise InputError("--hold-out names every family, which leaves none to train on.")
    for name in spec.families:
        if (name in held) != (split == "test"):
            raise InputError(f"With this --hold-out, the family {name} is not in the {split} split.")
    families = spec.families or (tuple(held) if split == "test" else ())
    return HOLD_OUT.set(spec, "+".join(held)).model_copy(update={"families": families})


def within_split(world: World[R, U], spec: Spec) -> World[R, U]:
    """The same world, but it shows only this side's rules. Its catalogue, and so each proof, stays whole."""
    if not (split := SPLIT.of(spec)):
        return world
    # A subclass, not a wrapper: the world keeps its optional protocols, and its copies keep the split.
    base: Any = type(world)
    object.__setattr__(world := copy(world), "__class__", _one_sided(base, split, HOLD_OUT.of(spec)))
    return world


@cache
def _one_sided(base: Any, split: str, held: str | None) -> Any:
    def drawn(draw: Callable[[], Rule[Any]]) -> Rule[Any]:
        """A rule of this side, if one comes up. Any other is refused when it is to be shown."""
        for _ in range(_DRAWS):
            if _on_side(rule := draw(), split, held):
                break
        return rule

    class OneSided(base):  # type: ignore[misc]
        __slots__ = ()

        def draw_rule(self, rng: Random, anywhere: bool = False) -> Rule[Any]:
            return drawn(lambda: base.draw_rule(self, rng, anywhere))

        if hasattr(base, "draw_like"):

            def draw_like(self, rule: Rule[Any], rng: Random, anywhere: bool) -> Rule[Any]:
                return drawn(lambda: base.draw_like(self, rule, rng, anywhere))

        def teach(self, rule: Rule[Any], *how: Any, **named: Any) -> Lesson[Any, Any] | None:
            return base.teach(self, rule, *how, **named) if _on_side(rule, split, held) else None

        def sketch(self, rule: Rule[Any], *how: Any, **named: Any) -> Lesson[Any, Any] | None:
            return base.sketch(self, rule, *how, **named) if _on_side(rule, split, held) else None

    return OneSided
