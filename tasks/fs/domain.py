"""The file-system domain, as the builder and the solver meet it."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.build.cues import check_latent_depth
from rulekeep.tasks.domain import Reading, World
from rulekeep.tasks.fs import meanings, moves, read_jobs, renames
from rulekeep.tasks.fs.family import FileFamily, FileRule
from rulekeep.tasks.fs.files import Group
from rulekeep.tasks.fs.own_themes import checked, pinned
from rulekeep.tasks.fs.part import Part
from rulekeep.tasks.fs.selectors import FileCondition
from rulekeep.tasks.fs.themes import NAMED_THEMES, THEMES, Theme
from rulekeep.tasks.fs.vetting import vet
from rulekeep.tasks.fs.world import UNSHOWN, FileWorld
from rulekeep.tasks.live import is_live
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import Form
from rulekeep.tasks.rules import Family
from rulekeep.tasks.scattered.settings import is_scattered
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

    def __init__(self, own_themes: Iterable[Theme] = ()) -> None:
        self.own_themes = tuple(t for t in dict.fromkeys(map(checked, own_themes)) if t not in NAMED_THEMES)
        self.themes = {theme.name: theme for theme in NAMED_THEMES}
        for theme in self.own_themes:
            # A program that reads an episode knows its theme by the team.
            for other in (*self.themes.values(), meanings.THEME):
                if theme.name == other.name or theme.team == other.team:
                    raise InputError(f"The themes {other.name!r} and {theme.name!r} share a name or a team.")
            self.themes[theme.name] = theme

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileDomain) and type(other) is type(self) and other.themes == self.themes

    def __hash__(self) -> int:
        return hash(self.own_themes)

    def theme(self, spec: Spec) -> Theme | None:
        """The one that the settings name, if any."""
        if spec.theme is None:
            return None
        name, pin, _ = spec.theme.partition("@")
        if name not in self.themes:
            raise unknown("theme", name, self.themes)
        if pin and spec.theme != pinned(self.themes[name]):
            raise InputError(f"These settings need the theme {name!r} as it was before its words changed.")
        return self.themes[name]

    def distractors(self, form: Form) -> Mapping[Distractor, float]:
        if form in ("files", "shell"):
            return {"chores": 0.4, "lookalikes": 0.15, "prose": 0.45}
        return {"lookalikes": 0.2, "prose": 0.8}

    def resolve(self, spec: Spec, families: Sequence[Family]) -> Spec:
        for option in spec.options:
            raise InputError(f"The fs domain has no option {option!r}.")
        if (theme := self.theme(spec)) and theme in self.own_themes:
            spec = spec.model_copy(update={"theme": pinned(theme)})
        if spec.cue == "latent":
            check_latent_depth(spec.depth)
        parts = _parts(families)
        own = [part for part in parts if isinstance(part, FileFamily)]
        if spec.theme and any(family.picks_by == "meaning" for family in own):
            raise InputError("The meaning family brings its own theme. Leave --theme out.")
        for part in (part for part in parts if part not in self.families):
            _check_settings(part, spec)
            vet(part, (theme,) if theme else (*THEMES.values(), meanings.THEME))
        # The catalogue has to hold a declared rule, however many conditions it has.
        clauses = [len(family.selector.clauses) for family in own if family.selector]
        least = UNSHOWN if spec.revision == "patch" else 1
        return spec.model_copy(update={"complexity": max([spec.complexity, least, *clauses])})

    def world(self, spec: Spec, families: Sequence[Family], rng: Random) -> World[FileRule, Group]:
        return FileWorld(spec, _parts(families), self.theme(spec), rng)

    def read(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], families: Sequence[Family]
    ) -> Reading[FileRule, Group]:
        return read_jobs.read(messages, tools, _parts(families), [*self.themes.values()])


def _check_settings(part: Part, spec: Spec) -> None:
    """Refuses what the guarantees could not be kept under."""
    if not isinstance(part, FileFamily):
        return
    if part.gives_numbers and spec.cue == "latent":
        raise InputError(f"The counters of {part.name} go by a procedure's name. Leave out --cue latent.")
    if part.gives_numbers and is_live(spec):
        raise InputError(f"The numbers of {part.name} would rest on the agent's own. Leave out --requests.")
    if part.gives_numbers and is_scattered(spec):
        raise InputError(
            f"The counters of {part.name} go by a procedure's name, so names cannot be traded. "
            "Leave out --evidence scattered."
        )


def _parts(families: Sequence[Family]) -> list[Part]:
    for family in families:
        if not isinstance(family, FileFamily | FileCondition):
            raise InputError(
                f"The family {family.name!r} is for fs, so it must extend FileFamily or FileCondition."
            )
    return [family for family in families if isinstance(family, Part)]
