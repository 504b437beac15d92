"""From settings, a seed and an index to episodes."""

from typing import Any

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.build.builder import Builder
from rulekeep.tasks.capabilities.capability import FreeCapability, HistoryBuilder
from rulekeep.tasks.domain import RuleDomain
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.library import Domain, Library, builtin_library
from rulekeep.tasks.live import is_live, resolve_live
from rulekeep.tasks.problem import Form
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.scattered.builder import ScatteredBuilder
from rulekeep.tasks.scattered.settings import default_shares, is_scattered, resolve_evidence
from rulekeep.tasks.spec import MAX_QUERIES, Distractor, Spec
from rulekeep.tasks.split import refuse_split, resolve_split

__all__ = ["Domain", "Library", "build", "builtin_library", "minimum_length", "resolve"]


def build(
    spec: Spec, seed: int, index: int, library: Library | None = None, queries: int = 1
) -> list[Episode]:
    """One history, and an episode for each query asked of it. The first is the same for any `queries`."""
    if not 1 <= queries <= MAX_QUERIES:
        raise InputError(f"A history serves 1 to {MAX_QUERIES} queries, not {queries}.")
    library = library or builtin_library()
    spec = resolve(spec, library)
    domain = library.domain(spec.domain)
    if isinstance(domain, RuleDomain):
        check_queries(spec, library, queries)
        return _builder(domain, spec, library, seed, index).build(queries)
    return domain.build(spec, seed, index, queries)


def check_queries(spec: Spec, library: Library, queries: int) -> None:
    if queries > 1 and is_live(spec):
        raise InputError("Under --requests, a conversation already holds many queries. Leave out --queries.")
    capability = library.capabilities.get(spec.task)
    if capability and queries > (most := capability.most_queries(spec)):
        raise InputError(
            f"A history of this {spec.task} cell serves at most {most} queries. Lower --queries."
        )


def minimum_length(spec: Spec, seed: int, index: int, library: Library | None = None) -> int:
    """The least length at which this episode can be built. It writes no distractor."""
    library = library or builtin_library()
    spec = resolve(spec, library)
    domain = library.domain(spec.domain)
    if isinstance(domain, RuleDomain):
        return _builder(domain, spec, library, seed, index).minimum_length()
    return domain.minimum_length(spec, seed, index)


def resolve(spec: Spec, library: Library | None = None) -> Spec:
    """`spec` checked, with defaults filled in and idle dials dropped, so that equal cells are equal."""
    library = library or builtin_library()
    domain = library.domain(spec.domain)
    if spec.trajectories and (domain.name != "fs" or spec.distractors.get("trajectories") == 0):
        spec = spec.model_copy(update={"trajectories": None})
    if not isinstance(domain, RuleDomain):
        refuse_split(spec, f"The {domain.name} domain")
        if is_live(spec):
            raise InputError(
                f"The {domain.name} domain asks one question of a history. Leave out --requests."
            )
        return domain.resolve(spec)
    form = spec.form or domain.forms[0]
    if form not in domain.forms:
        raise InputError(f"The {domain.name} domain has no {form} form, only: {', '.join(domain.forms)}.")
    if isinstance(library.capability(spec.task), FreeCapability):
        refuse_split(spec, f"--task {spec.task}")
    spec = resolve_split(spec, [name for name, one in library.families.items() if one.domain == domain.name])
    spec = resolve_live(_for_capability(spec, library))
    spec = resolve_evidence(spec, spec.depth * library.capability(spec.task).chains(spec))
    spec = spec.model_copy(
        update={"form": form, "needles": None}
        | _layout_dials(spec, domain, form)
        | _catalogue(spec, domain, library)
    )
    return domain.resolve(spec, library.catalogue(spec))


def _builder(domain: RuleDomain[R, U], spec: Spec, library: Library, seed: int, index: int) -> HistoryBuilder:
    if isinstance(capability := library.capability(spec.task), FreeCapability):
        return capability.builder(spec, seed, index)
    kind = ScatteredBuilder if is_scattered(spec) else Builder
    return kind(domain, capability, spec, library.catalogue(spec), seed, index)


def _for_capability(spec: Spec, library: Library) -> Spec:
    """With the capability's own dials set, and no other's."""
    capability = library.capability(spec.task)
    own, idle = spec.model_copy(update={"dials": {}, "layout_dials": {}}), library.idle(capability)
    for dial in library.dials:
        if dial in idle and dial.name in Spec.model_fields:
            own = dial.set(own, Spec.model_fields[dial.name].default)
        elif dial in capability.dials or (dial not in idle and dial.of(spec) != dial.default):
            own = dial.set(own, dial.of(spec))
    return capability.resolve(own)


def _layout_dials(spec: Spec, domain: RuleDomain[Any, Any], form: Form) -> dict[str, Any]:
    if spec.condition == "zero-distance":
        return {"length": None, "distractors": {}, "position": None, "haystack": None, "trajectories": None}
    if spec.length is None:
        raise InputError(f"The {spec.condition} condition needs a length. Give one, such as --length 32k.")
    offered = domain.distractors(form)
    asked: dict[Distractor, float] = spec.distractors or default_shares(spec, offered)
    if spec.trajectories:
        offered = {**offered, "trajectories": 0}
        asked = {"trajectories": sum(asked.values()), **asked}
    elif asked.get("trajectories") and domain.name == "fs":
        raise InputError("--distractors trajectories needs logs. Give them with --trajectories PATH.")
    for kind, share in asked.items():
        if kind not in offered and share:
            raise InputError(f"The {form} form of {domain.name} has no {kind}, only: {', '.join(offered)}.")
        if not 0 <= share < float("inf"):
            raise InputError(f"The share of {kind} is {share}, but must be a number from 0 up.")
    if not (total := sum(asked.values())):
        raise InputError("Every distractor share is 0. For no distractors, use --condition zero-distance.")
    if abs(total - 1) > 1e-3:
        asked = {kind: round(share / total, 4) for kind, share in asked.items()}
    return {"distractors": {kind: asked[kind] for kind in sorted(asked) if asked[kind]}}


def _catalogue(spec: Spec, domain: RuleDomain[Any, Any], library: Library) -> dict[str, Any]:
    """A plug-in's family joins the catalogue only when the settings name it."""
    known = {name: family for name, family in library.families.items() if family.domain == domain.name}
    for name in spec.families:
        if name not in known:
            raise unknown(f"{domain.name} rule family", name, known)
    families = [*domain.families, *(known[name] for name in spec.families)]
    catalogue = {family.name: family.version for family in families} | spec.catalogue
    return {"families": tuple(sorted(set(spec.families))), "catalogue": dict(sorted(catalogue.items()))}
