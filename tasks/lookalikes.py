"""Other procedures, shown and revised exactly as the hidden ones are, so that those do not stand out."""

from contextlib import suppress
from random import Random
from typing import Generic

from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.names import fresh_name
from rulekeep.tasks.plot import Plot, Scene
from rulekeep.tasks.procedures import Version, first_version, revise, teach
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.spec import Spec

_CURRENT = 4
"""How many of the latest look-alikes may still be revised."""
_REVISIONS = 0.6
"""In a revision episode, the share of showings that revise one of those."""
_VARIANTS = 0.3
"""The share of new procedures that differ from another, hidden or not, by one clause."""


class Lookalikes(Generic[R, U]):
    def __init__(self, plot: Plot[R, U], spec: Spec, rng: Random) -> None:
        self._plot, self._spec, self._rng = plot, spec, rng
        self._names = set(plot.cues.shown)
        self._decoys = list(plot.cues.decoys)
        self._current: dict[str, Version[R, U]] = {}
        self.kept: list[Scene[R, U]] = []

    def draw(self) -> Scene[R, U]:
        """The next showing. It has no effect on later ones until it is kept."""
        world, rng = self._plot.world, self._rng
        if self._spec.edits and self._current and rng.random() < _REVISIONS:
            name, version = rng.choice(list(self._current.items()))
            with suppress(SearchFailed):
                return Scene(name, revise(world, version, self._spec.revision, rng, self._harmless))
        version = (self._variant() if rng.random() < _VARIANTS else None) or self._unrelated()
        return Scene(self._decoys.pop() if self._decoys else fresh_name(rng, self._names), version)

    def keep(self, scene: Scene[R, U]) -> None:
        self.kept.append(scene)
        self._current[scene.name] = scene.version
        if len(self._current) > _CURRENT:
            del self._current[next(iter(self._current))]

    def _unrelated(self) -> Version[R, U]:
        try:
            return first_version(self._plot.world, self._rng, self._harmless)
        except SearchFailed:
            # The families asked for hold no rule but the hidden one.
            return first_version(self._plot.world, self._rng, self._harmless, anywhere=True)

    def _variant(self) -> Version[R, U] | None:
        world, rng = self._plot.world, self._rng
        models = [rng.choice(self._plot.evidence).version, *self._current.values()]
        patch = world.draw_patch(rng.choice(models).rule, rng)
        version = patch and teach(world, patch[0], rng)
        return version if version and self._harmless(version) else None

    def _harmless(self, version: Version[R, U]) -> bool:
        """Whether following this procedure, in place of the right one, fails the query."""
        return any(version.rule.apply(path.states[0]) != path.states[-1] for path in self._plot.first_query)
