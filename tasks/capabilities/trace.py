"""Trace."""

from collections.abc import Iterable, Sequence

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.capabilities.capability import FreeCapability, HistoryBuilder
from rulekeep.tasks.dials import FEEDBACK, REQUESTS, Dial
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.fs.themes import NAMED_THEMES, THEMES
from rulekeep.tasks.imported.audit import check_imported
from rulekeep.tasks.imported.dials import is_imported
from rulekeep.tasks.imported.questions import MOST_MISLEADING
from rulekeep.tasks.spec import Distractor, Spec
from rulekeep.tasks.trace.audit import check_trace
from rulekeep.tasks.trace.builder import TraceBuilder, most_queries
from rulekeep.tasks.trace.dials import ASK, FIRST_STEPS, MOVES, STEPS, USUAL_STEPS, further_steps

_FOR_RULES = ("complexity", "families", "position", "cue")


def _check_theme(spec: Spec) -> None:
    if spec.theme is None or spec.theme in THEMES:
        return
    if spec.theme not in (names := [theme.name for theme in NAMED_THEMES]):
        raise InputError(f"--task trace has no theme {spec.theme!r}, only: {', '.join(names)}.")
    if spec.form == "text" or MOVES.of(spec) == "coupled":
        raise InputError(
            f"Readers would not agree on the alphabetical order of names in the theme {spec.theme!r}, which "
            "a trace needs in the text form and with --moves coupled. Use tools, and --moves named or bulk."
        )


class Trace(FreeCapability):
    """Follow files through a long history of moves, and act on their past."""

    name = "trace"
    dials: Sequence[Dial] = (MOVES, STEPS, ASK)
    showing = "file"
    baselines: Sequence[str] = ("noop", "one-search", "few-searches", "last-pages", "likeness", "workspace")

    def resolve(self, spec: Spec) -> Spec:
        if spec.domain != "fs" or spec.form == "completion":
            raise InputError("--task trace follows files, so it needs --domain fs and --mode chat.")
        if (spec.condition != "full" or spec.trajectories) and not STEPS.of(spec):
            spec = STEPS.set(spec, USUAL_STEPS + further_steps(spec))
        if (steps := STEPS.of(spec)) and steps < (least := FIRST_STEPS + further_steps(spec)):
            raise InputError(f"A trace with {REQUESTS.of(spec)} requests needs --steps {least:,} or more.")
        if spec.distractors.get("lookalikes"):
            raise InputError("A trace has no rules, and so no lookalikes. Use --distractors chores,prose.")
        _check_theme(spec)
        usual: dict[Distractor, float] = {"prose": 1} if spec.form == "text" else {"chores": 1, "prose": 1}
        own = {
            "dials": {dial.name: dial.of(spec) for dial in self.dials if dial.of(spec)}
            | {name: value for name, value in spec.dials.items() if name == REQUESTS.name},
            "layout_dials": {name: kind for name, kind in spec.layout_dials.items() if name == FEEDBACK.name},
            # Without --steps, prose only pads the last few tokens.
            "distractors": (spec.distractors or usual) if STEPS.of(spec) else {"prose": 1},
        }
        return spec.model_copy(update={name: Spec.model_fields[name].default for name in _FOR_RULES} | own)

    def builder(self, spec: Spec, seed: int, index: int) -> HistoryBuilder:
        return TraceBuilder(spec, seed, index)

    def most_queries(self, spec: Spec) -> int:
        return most_queries(spec)

    def ignores(self, spec: Spec) -> Sequence[str]:
        unused = ["complexity", "family", "position", "cue", "evidence", "procedures"]
        return unused if STEPS.of(spec) else [*unused, "distractors"]

    def unpaired(self, spec: Spec) -> str | None:
        return None if STEPS.of(spec) else "without --steps, each length has a trajectory of its own"

    def checks(self, episode: Episode) -> Iterable[tuple[str, str | None]]:
        return check_imported(episode) if is_imported(episode.spec) else check_trace(episode)

    def baselines_for(self, episode: Episode) -> Sequence[str]:
        """A real history may move its files too seldom for a shortcut to leave anything out."""
        if not is_imported(episode.spec):
            return self.baselines
        needs = {"noop": 0, "workspace": 0, "one-search": 1, "likeness": 1, "few-searches": MOST_MISLEADING}
        return [name for name, least in needs.items() if int(episode.dials["misleading"] or 0) >= least]
