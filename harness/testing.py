"""pytest contract suites for plug-ins. Each failure names a guarantee and shows a counter-example.

from rulekeep.testing import FamilyContract

class TestTriage(FamilyContract):
    family = Triage()
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, ClassVar, NamedTuple, get_args

import pytest

from rulekeep.plugins import Plugin, Registry, load_registry
from rulekeep.tasks.capabilities.capability import Capability
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.errors import SearchFailed
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.generate import Library, resolve
from rulekeep.tasks.rules import Family
from rulekeep.tasks.spec import Spec
from rulekeep.validity.baselines import SOLVER, attempt, baselines
from rulekeep.validity.examine import examine, read_case, replay_fault
from rulekeep.validity.family_faults import apply_faults, listing_faults
from rulekeep.validity.findings import Breach, Check, Findings
from rulekeep.validity.rates import Rate
from rulekeep.validity.rebuilds import Recipe, fingerprint, rebuild_paired, rebuilt_elsewhere

__all__ = ["CapabilityContract", "FamilyContract", "ThemeContract"]

_DERIVED = [
    check for check in get_args(Check) if check not in ("reproducible", "builds", "solver", "shortcuts")
]


class _Sample(NamedTuple):
    recipe: Recipe
    episode: Episode
    findings: Findings


class _Contract:
    """What holds for the episodes of any plug-in. Set `cells`, `samples` or `seed` to look further."""

    cells: ClassVar[Sequence[Mapping[str, Any]]] = (
        {"task": "retention"},
        {"task": "retention", "complexity": 3},
        {"task": "composition", "depth": 3},
        {"task": "composition", "depth": 20},
        {"task": "revision", "edits": 5, "complexity": 2},
        {"task": "revision", "edits": 1, "form": "text"},
    )
    """Fields of `Spec`. Each episode is built at zero distance, and again with distractors."""
    samples: ClassVar[int] = 3
    seed: ClassVar[int] = 0

    _registry: ClassVar[Registry]
    _built: ClassVar[list[_Sample] | Exception]

    @classmethod
    def _under_test(cls) -> tuple[Plugin, Mapping[str, Any]]:
        """The plug-in, and the settings that choose it."""
        raise NotImplementedError

    @classmethod
    def setup_class(cls) -> None:
        cls._registry = _registry_with(cls._under_test()[0])
        try:
            cls._built = [_sample(recipe, cls._registry.library) for recipe in cls._recipes()]
        except Exception as error:  # It fails one test, and the others may still say why.
            cls._built = error

    @classmethod
    def _recipes(cls) -> Iterator[Recipe]:
        own = {**cls._under_test()[1], "condition": "zero-distance"}
        for index, cell in product(range(cls.samples), cls.cells):
            spec = resolve(Spec.model_validate({**own, **cell}), cls._registry.library)
            yield Recipe(spec, cls.seed, index)

    def test_episodes_can_be_built(self) -> None:
        if isinstance(built := self._built, Exception):
            if not isinstance(built, SearchFailed):
                raise built
            pytest.fail(f"Broken guarantee, {built.guarantee}: {built.cause}", pytrace=False)

    @pytest.mark.parametrize("guarantee", _DERIVED)
    def test_guarantee(self, guarantee: Check) -> None:
        _refute(
            Breach(guarantee, sample.findings.breaches[guarantee], str(sample.recipe))
            for sample in self._samples()
            if guarantee in sample.findings.breaches
        )

    def test_another_process_builds_the_same(self) -> None:
        samples = self._samples()
        again = rebuilt_elsewhere(self._registry, [sample.recipe for sample in samples])
        _refute(
            Breach("reproducible", "a process with another hash seed builds another episode", str(recipe))
            for (recipe, episode, _), theirs in zip(samples, again, strict=True)
            if fingerprint([episode]) != theirs
        )

    def test_the_solver_passes(self) -> None:
        self._hold_to_bounds(solver=True)

    def test_shortcuts_fail(self) -> None:
        self._hold_to_bounds(solver=False)

    def _hold_to_bounds(self, solver: bool) -> None:
        library, rates = self._registry.library, dict[str, Rate]()
        for _, episode, _ in self._samples():
            for model, limit in baselines(episode, read_case(episode, library)):
                if (model == SOLVER) == solver:
                    passed = attempt(episode, model, library).status == "passed"
                    rates.setdefault(model, Rate(limit)).add(episode.pair, passed)
        _refute(
            Breach(
                "solver" if solver else "shortcuts", f"builtin/{model} passes {rate.passed} of {rate.tried}"
            )
            for model, rate in rates.items()
            if rate.standing() == "breach"
        )

    def _samples(self) -> list[_Sample]:
        if isinstance(built := self._built, Exception):
            pytest.skip("test_episodes_can_be_built fails")
        return built


class FamilyContract(_Contract):
    """Subclass it as `Test...` and set `family`, to a family or a `FileCondition`."""

    family: ClassVar[Family]

    @classmethod
    def _under_test(cls) -> tuple[Plugin, Mapping[str, Any]]:
        return Plugin(families=[cls.family]), {"domain": cls.family.domain, "families": [cls.family.name]}

    def test_its_rules_can_be_listed(self) -> None:
        _refute(Breach("determined", fault) for fault in listing_faults(self.family))

    def test_its_rules_are_total_and_pure(self) -> None:
        domain = self._registry.library.domain(self.family.domain)
        if fault := next(apply_faults(self.family, domain), None):
            pytest.fail(f"A rule must be pure, and answer for any input: {fault}", pytrace=False)


class ThemeContract(_Contract):
    """Subclass it as `Test...` and set `theme`."""

    theme: ClassVar[Theme]

    @classmethod
    def _under_test(cls) -> tuple[Plugin, Mapping[str, Any]]:
        return Plugin(themes=[cls.theme]), {"theme": cls.theme.name.lower()}


class CapabilityContract(_Contract):
    """Subclass it as `Test...` and set `capability`, to one with rules. A cell may hold its `dials`."""

    capability: ClassVar[Capability]
    cells: ClassVar[Sequence[Mapping[str, Any]]] = (
        {},
        {"complexity": 2, "form": "text"},
        {"domain": "numeric"},
    )

    @classmethod
    def _under_test(cls) -> tuple[Plugin, Mapping[str, Any]]:
        return Plugin(capabilities=[cls.capability]), {"task": cls.capability.name}

    def test_resolving_again_changes_nothing(self) -> None:
        for (spec, *_), _, _ in self._samples():
            if (again := resolve(spec, self._registry.library)) != spec:
                changed = [f"{name} = {value}" for name, value in again if value != getattr(spec, name)]
                pytest.fail(f"`resolve` goes on to give {', '.join(changed)}", pytrace=False)

    def test_its_own_checks(self) -> None:
        for recipe, episode, _ in self._samples():
            for check, fault in self.capability.checks(episode):
                if fault:
                    pytest.fail(f"Broken check, {check}: {fault} ({recipe})", pytrace=False)


def _refute(breaches: Iterable[Breach]) -> None:
    for breach in breaches:
        pytest.fail(f"Broken guarantee, {breach}", pytrace=False)


def _registry_with(plugin: Plugin) -> Registry:
    """What it adds may be there already: built in, or installed by its entry point."""
    library = load_registry().library
    families = [one for one in plugin.families if type(library.families.get(one.name)) is not type(one)]
    capabilities = [c for c in plugin.capabilities if type(library.capabilities.get(c.name)) is not type(c)]
    return load_registry([replace(plugin, families=families, capabilities=capabilities)])


def _sample(recipe: Recipe, library: Library) -> _Sample:
    (episode,), (rebuilt,) = recipe.build(library), rebuild_paired(recipe, library)
    findings = examine(rebuilt, library, episode).findings
    findings.note("replays", replay_fault(rebuilt) if rebuilt.first_tree else None)
    return _Sample(recipe, episode, findings)
