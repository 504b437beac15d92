"""Checks that take a second build: of the same pair in another condition, or in another process."""

import json
import os
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from rulekeep.plugins import Registry
from rulekeep.runs.cells import describe
from rulekeep.sandbox.tree import files_under
from rulekeep.tasks.dials import FEEDBACK
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.generate import Library, build, minimum_length
from rulekeep.tasks.goals import NeedleGoal, TreeGoal
from rulekeep.tasks.lines import to_line
from rulekeep.tasks.spec import Spec
from rulekeep.validity.case import Case
from rulekeep.validity.measures import gap_fault

_REBUILD_MARGIN = 1000


class Recipe(NamedTuple):
    """All that one history is a function of."""

    spec: Spec
    seed: int
    number: int
    queries: int = 1

    def build(self, library: Library, **changes: Any) -> list[Episode]:
        return build(self.spec.model_copy(update=changes), self.seed, self.number, library, self.queries)

    def __str__(self) -> str:
        return f"{cell_name(self.spec)}, seed {self.seed}, index {self.number}"


def cell_name(spec: Spec) -> str:
    style = [f"{spec.revision} revisions"] * (spec.revision != "mixed")
    form = [f"{spec.form} form"] * (spec.form != ("files" if spec.domain == "fs" else "text"))
    options = [f"{name} {value}" for name, value in spec.options.items() if name != "only"]
    return ", ".join([describe(spec), *style, *form, *["latent cue"] * (spec.cue == "latent"), *options])


def rebuild_paired(recipe: Recipe, library: Library) -> list[Episode]:
    """The same pairs at zero distance or, for a zero-distance cell, in a full history."""
    if recipe.spec.condition != "zero-distance":
        return recipe.build(library, condition="zero-distance")
    full = recipe.spec.model_copy(update={"condition": "full", "length": _REBUILD_MARGIN})
    length = minimum_length(full, recipe.seed, recipe.number, library) + _REBUILD_MARGIN
    return recipe.build(library, condition="full", length=length)


def gap_moves(recipe: Recipe, episode: Episode, library: Library) -> str | None:
    """Whether the same sample with another number of edits leaves another gap after its last version."""
    spec = recipe.spec.model_copy(update={"edits": 1 if recipe.spec.edits > 1 else 2})
    length = max(spec.length or 0, minimum_length(spec, recipe.seed, recipe.number, library))
    [other] = build(spec.model_copy(update={"length": length}), recipe.seed, recipe.number, library)
    fault = gap_fault(episode, episode.key.certificate.gap or 0, other.key.certificate.gap or 0)
    return fault and f"{fault} as with --edits {spec.edits}"


def feedback_sways(recipe: Recipe, episode: Episode, library: Library) -> str | None:
    """Whether another kind of feedback changes anything that is scripted."""
    kind = next(kind for kind in FEEDBACK.choices if kind != FEEDBACK.of(recipe.spec))
    [other] = recipe._replace(spec=FEEDBACK.set(recipe.spec, kind)).build(library)
    same = (other.digest, other.pair) == (episode.digest, episode.pair)
    return None if same else f"with --feedback {kind}, the same index is another episode"


def unpaired(episode: Episode, rebuilt: Episode, cases: Sequence[Case]) -> Iterator[str]:
    """`cases` are their readings, where the domain has rules."""
    ours, theirs = _shared(episode), _shared(rebuilt)
    differing = [name for name in ours if ours[name] != theirs[name]]
    if cases and cases[0].query != cases[1].query:
        differing.append("query")
    if cases and episode.spec.condition != "zero-example" and cases[0].showings != cases[1].showings:
        differing.append("examples")
    return (
        f"in the {rebuilt.spec.condition} condition, the same index differs in its {n}" for n in differing
    )


def _shared(episode: Episode) -> dict[str, object]:
    key, goal = episode.key, episode.key.goal
    return {
        "pair id": episode.pair,
        "rules": [(evidence.name, evidence.rule) for evidence in key.evidence],
        "question": goal.question if isinstance(goal, NeedleGoal) else None,
        "answer": files_under(goal.tree, goal.scope) if isinstance(goal, TreeGoal) else goal.answer,
    }


def neighbours_share(recipe: Recipe, library: Library) -> str | None:
    """Seeding by `seed + index`, or ignoring either, would give two of these three the same prompt."""
    places = [(0, 0), (0, 1), (1, 0)]
    near = [Recipe(recipe.spec, recipe.seed + up, recipe.number + on) for up, on in places]
    prompts = {each.build(library, condition="zero-distance")[0].problem.messages for each in near}
    return "the next seed, or the next index, repeats an episode" if len(prompts) < len(near) else None


def fingerprint(episodes: Sequence[Episode]) -> str:
    return sha256(json.dumps([to_line(episode) for episode in episodes]).encode()).hexdigest()


def rebuilt_elsewhere(registry: Registry, recipes: Sequence[Recipe]) -> list[str]:
    """Their fingerprints from a new process, which has another hash seed and builds the last one first."""
    from loky import ProcessPoolExecutor

    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    with ProcessPoolExecutor(1, env={"PYTHONHASHSEED": hash_seed}) as process:
        backwards: list[str] = process.submit(_fingerprints, registry, recipes[::-1]).result()
    return backwards[::-1]


def _fingerprints(registry: Registry, recipes: Sequence[Recipe]) -> list[str]:
    return [fingerprint(recipe.build(registry.library)) for recipe in recipes]
