"""The file-system domain, as the builder and the solver meet it."""

from collections.abc import Mapping, Sequence
from random import Random

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.build.cues import check_latent_depth
from rulekeep.tasks.domain import Reading, World
from rulekeep.tasks.fs import moves, read_jobs, renames
from rulekeep.tasks.fs.family import FileFamily, FileRule
from rulekeep.tasks.fs.files import Group
from rulekeep.tasks.fs.themes import THEMES
from rulekeep.tasks.fs.world import UNSHOWN, FileWorld
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import Form
from rulekeep.tasks.rules import Family
from rulekeep.tasks.spec import Distractor, Spec


class FileDomain:
    name = "fs"
    forms: Sequence[Form] = ("files", "shell", "text", "completion")
    families: Sequence[FileFamily] = (
        moves.Route(),
        moves.Nest(),
        moves.Mirror(),
        moves.Flatten(),
        moves.RenameFolder(),
        moves.GroupBy(),
        moves.Archive(),
        renames.AddAffix(),
        renames.StripAffix(),
        renames.ChangeCase(),
        renames.ChangeExtension(),
        renames.Reorder(),
        renames.Renumber(),
        moves.Copy(),
        moves.Delete(),
        moves.KeepNewest(),
        moves.Companion(),
    )

    def distractors(self, form: Form) -> Mapping[Distractor, float]:
        if form in ("files", "shell"):
            return {"chores": 0.4, "lookalikes": 0.15, "prose": 0.45}
        return {"lookalikes": 0.2, "prose": 0.8}

    def resolve(self, spec: Spec, families: Sequence[Family]) -> Spec:
        for option in spec.options:
            raise InputError(f"The fs domain has no option {option!r}.")
        if spec.theme is not None and spec.theme not in THEMES:
            raise unknown("theme", spec.theme, THEMES)
        if spec.cue == "latent":
            check_latent_depth(spec.depth)
        own = _file_families(families)
        if spec.theme and any(family.picks_by == "meaning" for family in own):
            raise InputError("The meaning family brings its own theme. Leave --theme out.")
        # The catalogue has to hold a declared rule, however many conditions it has.
        clauses = [len(family.selector.clauses) for family in own if family.selector]
        least = UNSHOWN if spec.revision == "patch" else 1
        return spec.model_copy(update={"complexity": max([spec.complexity, least, *clauses])})

    def world(self, spec: Spec, families: Sequence[Family], rng: Random) -> World[FileRule, Group]:
        return FileWorld(spec, _file_families(families), rng)

    def read(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], families: Sequence[Family]
    ) -> Reading[FileRule, Group]:
        return read_jobs.read(messages, tools, _file_families(families))


def _file_families(families: Sequence[Family]) -> list[FileFamily]:
    for family in families:
        if not isinstance(family, FileFamily):
            raise InputError(
                f"The family {family.name!r} is for the fs domain, so it must extend FileFamily."
            )
    return [family for family in families if isinstance(family, FileFamily)]
