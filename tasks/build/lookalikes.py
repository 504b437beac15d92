"""Other procedures, shown and revised exactly as the hidden ones are, so that those do not stand out."""

from collections.abc import Sequence
from contextlib import suppress
from random import Random
from typing import Generic

from rulekeep.tasks.build.names import fresh_name
from rulekeep.tasks.build.plot import Plot, Scene, hidden_scenes
from rulekeep.tasks.build.procedures import TRIES, Version, revise
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.spec import Spec

_CURRENT = 4
"""How many of the latest look-alikes may still be revised."""
_REVISIONS = 0.6
"""In a revision episode, the share of showings that revise one of those."""
_VARIANTS = 0.3
"""The share of new procedures that differ from another, hidden or not, by one clause."""
_CAREFUL = 40_000
"""Up to this length every look-alike is taught in full. Beyond it as many are, and the rest sketched."""


class Lookalikes(Generic[R, U]):
    def __init__(self, plots: Sequence[Plot[R, U]], spec: Spec, rng: Random) -> None:
        self._world, self._spec, self._rng = plots[0].world, spec, rng
        self._hidden, self._queries = hidden_scenes(plots), [plot.first_query for plot in plots]
        self._names = set(plots[0].cues.shown)
        self._decoys = list(plots[0].cues.decoys)
        self._current: dict[str, Version[R, U]] = {}
        self.kept: list[Scene[R, U]] = []

    def draw(self) -> Scene[R, U]:
        """The next showing. It has no effect on later ones until it is kept."""
        world, mode, rng = self._world, self._spec.revision, self._rng
        if self._spec.edits and self._current and rng.random() < _REVISIONS:
            name, version = rng.choice(list(self._current.items()))
            with suppress(SearchFailed):
                return Scene(name, revise(world, version, mode, rng, lambda new: self._harmless(new.rule)))
        return Scene(self._decoys[0] if self._decoys else fresh_name(rng, self._names), self._first())

    def keep(self, scene: Scene[R, U]) -> None:
        self.kept.append(scene)
        if scene.name in self._decoys:
            self._decoys.remove(scene.name)
        self._current[scene.name] = scene.version
        if len(self._current) > _CURRENT:
            del self._current[next(iter(self._current))]

    def _first(self) -> Version[R, U]:
        world, rng = self._world, self._rng
        show = world.teach if rng.random() * (self._spec.length or 0) < _CAREFUL else world.sketch
        for attempt in range(TRIES):
            # The families asked for may hold no rule but the hidden one.
            rule = self._variant() or world.draw_rule(rng, anywhere=attempt >= TRIES // 10)
            if self._harmless(rule) and (lesson := show(rule, rng)):
                return Version(rule, lesson, world.catalogue)
        raise SearchFailed("memory is needed", "no other rule can be shown beside the hidden one")

    def _variant(self) -> R | None:
        if self._rng.random() >= _VARIANTS:
            return None
        models = [self._rng.choice(self._hidden).version, *self._current.values()]
        patch = self._world.draw_patch(self._rng.choice(models).rule, self._rng)
        return patch[0] if patch else None

    def _harmless(self, rule: R) -> bool:
        """Whether following this rule, in place of the right one, fails every request."""
        return all(any(rule.apply(path.states[0]) != path.states[-1] for path in q) for q in self._queries)
