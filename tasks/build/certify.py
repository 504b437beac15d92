"""Writes an episode's key: the goal, the foils and the certificate."""

from collections.abc import Iterator, Sequence

from rulekeep.tasks.build.plot import Plot, Scene
from rulekeep.tasks.build.queries import Path
from rulekeep.tasks.domain import Question
from rulekeep.tasks.goals import AnswerGoal, Goal, Option, OptionsGoal, TreeGoal
from rulekeep.tasks.key import Certificate, Evidence, Foil, Key
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.spec import Spec


def write_key(
    plot: Plot[R, U],
    spec: Spec,
    paths: Sequence[Path[U]],
    question: Question[U],
    options: tuple[Option, ...],
    evidence: Sequence[Evidence],
    lookalikes: Sequence[Scene[R, U]],
    gap: float | None,
) -> Key:
    outcome = [path.states[-1] for path in paths]
    answer = question.answer(outcome)
    hidden = {scene.name for scene in plot.evidence}
    others = [scene for scene in [*plot.scenes, *lookalikes] if scene.name not in hidden]
    foils = [foil for foil in _foils(plot, paths, question, others) if foil.answer != answer]
    shown = spec.condition != "zero-example"
    associative = plot.world.associative or spec.cue == "latent"
    certificate = Certificate(
        relative_to="the catalogue and the association table" if associative else "the catalogue",
        determined=shown and _settled(plot, paths),
        novel=all(plot.sampler.is_novel(path.states) for path in paths),
        examples=sum(len(scene.version.lesson.examples) for scene in plot.evidence) if shown else 0,
        rules_fitting=sum(len(stage.fitting) for stage in plot.sampler.stages) if shown else 0,
        stages_that_count=sum(foil.kind == "skipped_stage" for foil in foils) or 1,
        revisions_that_count=sum(foil.kind == "stale_rule" for foil in foils),
        rivals=len({scene.name for scene in others}),
        gap=gap,
    )
    goal: Goal = AnswerGoal(answer=answer, answer_kind=question.answer_kind)
    if question.tree:
        goal = TreeGoal(tree=question.tree(outcome).listing(), scope=question.batch or "")
    elif options:
        goal = OptionsGoal(answer=answer, answer_kind=question.answer_kind, options=options)
    return Key(goal=goal, certificate=certificate, evidence=tuple(evidence), foils=tuple(foils))


def _settled(plot: Plot[R, U], paths: Sequence[Path[U]]) -> bool:
    """Whether the examples of each stage leave one outcome for all that the query brings to it."""
    return all(
        stage.provable and stage.settles(path.states[number], number)
        for number, stage in enumerate(plot.sampler.stages)
        for path in paths
    )


def _foils(
    plot: Plot[R, U], paths: Sequence[Path[U]], question: Question[U], others: Sequence[Scene[R, U]]
) -> Iterator[Foil]:
    """The most specific first, since two mistakes can lead to one answer."""
    query = [path.states[0] for path in paths]
    own = [
        Foil(kind=mistake.kind, which=mistake.which, answer=question.answer([*map(mistake.work, query)]))
        for mistake in plot.sampler.mistakes
        if mistake.kind
    ]
    yield from (foil for foil in own if foil.kind != "copied_example")
    depth = len(plot.sampler.stages)
    for stage in range(depth if depth > 1 else 0):
        outcome = [path.skipped.get(stage, path.states[-1]) for path in paths]
        yield Foil(kind="skipped_stage", which=str(stage + 1), answer=question.answer(outcome))
    idle = question.answer(query)
    answers = ((s.name, question.answer([*map(s.version.rule.apply, query)])) for s in reversed(others))
    for name, answer in dict.fromkeys(answers):
        if answer != idle:
            yield Foil(kind="other_procedure", which=name, answer=answer)
    yield from (foil for foil in own if foil.kind == "copied_example")
