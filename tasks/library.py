"""The domains and rule families that episodes can be built from: ours, and any plug-ins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeAlias

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.domain import RuleDomain
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.rules import Family
from rulekeep.tasks.spec import Spec


class FreeDomain(Protocol):
    """A domain without rules, which builds its episodes by itself."""

    @property
    def name(self) -> str: ...

    def resolve(self, spec: Spec) -> Spec: ...

    def build(self, spec: Spec, seed: int, index: int, queries: int) -> list[Episode]: ...

    def minimum_length(self, spec: Spec, seed: int, index: int) -> int: ...


Domain: TypeAlias = RuleDomain[Any, Any] | FreeDomain


@dataclass(frozen=True)
class Library:
    domains: Mapping[str, Domain]
    families: Mapping[str, Family]

    def extended(self, domains: Iterable[Domain] = (), families: Iterable[Family] = ()) -> "Library":
        """This library and more. Nothing can be replaced, so a plug-in changes no existing suite."""
        all_domains, all_families, added = dict(self.domains), dict(self.families), list(families)
        for domain in domains:
            if all_domains.setdefault(domain.name, domain) != domain:
                raise InputError(f"There are two domains named {domain.name!r}. Rename one.")
            added += domain.families if isinstance(domain, RuleDomain) else ()
        for family in added:
            if all_families.setdefault(family.name, family) != family:
                raise InputError(f"There are two rule families named {family.name!r}. Rename one.")
        return Library(all_domains, all_families)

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


@cache
def builtin_library() -> Library:
    from rulekeep.tasks.fs.domain import FileDomain
    from rulekeep.tasks.fs.moves import Meaning
    from rulekeep.tasks.latent.domain import LatentDomain
    from rulekeep.tasks.symbolic.numeric import NUMERIC
    from rulekeep.tasks.symbolic.sets import SET
    from rulekeep.tasks.symbolic.strings import STRING

    return Library({}, {}).extended([FileDomain(), NUMERIC, STRING, SET, LatentDomain()], [Meaning()])
