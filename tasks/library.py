"""The domains, rule families and capabilities that episodes are built from: ours, and any plug-ins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Protocol, TypeAlias

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.capabilities.capability import Capability
from rulekeep.tasks.capabilities.composition import Composition
from rulekeep.tasks.capabilities.retention import Retention
from rulekeep.tasks.capabilities.revision import Revision
from rulekeep.tasks.capabilities.trace import Trace
from rulekeep.tasks.dials import DEPTH, DIALS, EDITS, Dial
from rulekeep.tasks.domain import RuleDomain
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.rules import Family
from rulekeep.tasks.spec import DialValue, Spec


class FreeDomain(Protocol):
    """A domain without rules, which builds its episodes by itself."""

    @property
    def name(self) -> str: ...

    def resolve(self, spec: Spec) -> Spec: ...

    def build(self, spec: Spec, seed: int, index: int, queries: int) -> list[Episode]: ...

    def minimum_length(self, spec: Spec, seed: int, index: int) -> int: ...


Domain: TypeAlias = RuleDomain[Any, Any] | FreeDomain

CAPABILITIES = {one.name: one for one in (Retention(), Composition(), Revision(), Trace())}
"""Ours. The first is the default."""


@dataclass(frozen=True)
class Library:
    domains: Mapping[str, Domain]
    families: Mapping[str, Family]
    capabilities: Mapping[str, Capability] = field(default_factory=lambda: CAPABILITIES)

    @property
    def dials(self) -> tuple[Dial, ...]:
        """Ours, and those that capabilities bring. Length varies fastest."""
        brought = (dial for capability in self.capabilities.values() for dial in capability.dials)
        return tuple(sorted(dict.fromkeys([*DIALS, *brought]), key=lambda dial: dial.name == "length"))

    def extended(
        self,
        domains: Iterable[Domain] = (),
        families: Iterable[Family] = (),
        capabilities: Iterable[Capability] = (),
    ) -> "Library":
        """This library and more. Nothing in it can be replaced, so a plug-in changes no existing suite."""
        all_domains, all_families, added = dict(self.domains), dict(self.families), list(families)
        for domain in domains:
            if all_domains.setdefault(domain.name, domain) != domain:
                raise InputError(f"There are two domains named {domain.name!r}. Rename one.")
            added += domain.families if isinstance(domain, RuleDomain) else ()
        for family in added:
            if all_families.setdefault(family.name, family) != family:
                raise InputError(f"There are two rule families named {family.name!r}. Rename one.")
        all_capabilities, dials = dict(self.capabilities), {dial.name: dial for dial in self.dials}
        for capability in capabilities:
            if all_capabilities.setdefault(capability.name, capability) != capability:
                raise InputError(f"There are two capabilities named {capability.name!r}. Rename one.")
            for dial in capability.dials:
                if dials.setdefault(dial.name, dial) != dial:
                    raise InputError(f"There are two dials named {dial.name!r}. Rename one.")
        return Library(all_domains, all_families, all_capabilities)

    def with_themes(self, themes: Iterable[Theme]) -> "Library":
        from rulekeep.tasks.fs.domain import FileDomain

        files = self.domain(FileDomain.name)
        assert isinstance(files, FileDomain)
        return replace(self, domains={**self.domains, files.name: FileDomain([*files.own_themes, *themes])})

    def capability(self, name: str) -> Capability:
        if name not in self.capabilities:
            raise unknown("task", name, self.capabilities)
        return self.capabilities[name]

    def idle(self, capability: Capability) -> list[Dial]:
        """The dials that only other capabilities have."""
        owned = {dial for other in self.capabilities.values() for dial in other.dials}
        return [dial for dial in self.dials if dial in owned and dial not in capability.dials]

    def domain(self, name: str) -> Domain:
        if name not in self.domains:
            raise unknown("domain", name, self.domains)
        return self.domains[name]

    def catalogue(self, spec: Spec) -> list[Family]:
        """The families that a resolved spec names: the domain's own in their order, then the rest by name."""
        for name, version in spec.catalogue.items():
            if name not in self.families:
                raise InputError(f"These settings need the rule family {name!r}. Load its plug-in.")
            if (found := self.families[name].version) != version:
                raise InputError(f"These settings need version {version} of {name!r}, but this is {found}.")
        domain = self.domain(spec.domain)
        own = [family.name for family in domain.families] if isinstance(domain, RuleDomain) else []
        names = dict.fromkeys([*own, *sorted(spec.catalogue)])
        return [self.families[name] for name in names if name in spec.catalogue]


def task_dials(spec: Spec) -> dict[str, DialValue]:
    """The dials that tell one cell of a task from another. A stored run needs no plug-in for this."""
    own = CAPABILITIES[spec.task].dials if spec.task in CAPABILITIES else ()
    sizes = (d for d in (DEPTH, EDITS) if d in own or d.of(spec) != Spec.model_fields[d.name].default)
    return {dial.name: dial.of(spec) for dial in sizes} | spec.dials | spec.layout_dials


@cache
def builtin_library() -> Library:
    from rulekeep.tasks.fs.domain import FileDomain
    from rulekeep.tasks.fs.moves import Meaning
    from rulekeep.tasks.fs.office import collision, dispatch, manifest, sequence
    from rulekeep.tasks.latent.domain import LatentDomain
    from rulekeep.tasks.symbolic.numeric import NUMERIC
    from rulekeep.tasks.symbolic.sets import SET
    from rulekeep.tasks.symbolic.strings import STRING

    named = [Meaning(), sequence.Sequence(), collision.Collision(), dispatch.Dispatch(), manifest.Manifest()]
    return Library({}, {}).extended([FileDomain(), NUMERIC, STRING, SET, LatentDomain()], named)
