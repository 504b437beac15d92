"""An ordinary run, for an agent that our runner does not drive. Every way in records through here."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from rulekeep.environment import Environment
from rulekeep.report.words import one_line, spoken
from rulekeep.runs.builders import Builders
from rulekeep.runs.preparation import build_request, prepare
from rulekeep.runs.resume import refuse_other_generator
from rulekeep.runs.selection import Selection, SuiteLike, select
from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import AttemptId, Block, Manifest
from rulekeep.store.reader import MANIFEST, Run, open_run
from rulekeep.store.result import Result, result_of, row_of
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.dials import REQUESTS
from rulekeep.tasks.episode import Episode

DEFAULT_AGENT = "outside agent"
MAX_LABEL = 100
_GUESSABLE_SEEDS = 2**32


def choose(suite: SuiteLike, settings: Mapping[str, Any], seed: int | None = None) -> Selection:
    """The episodes of a suite or a grid. Its models and scaffolds are not used: the agent is the arm."""
    selection = select(suite, {name: value for name, value in settings.items() if name != "workers"}, seed)
    if any(spec.form == "completion" for spec in selection.cells.values()):
        raise InputError(
            "--mode logprob scores a model's probabilities, and an outside agent only acts and answers. "
            "Use --mode chat."
        )
    with Builders(selection.registry, settings.get("workers")) as builders:
        return selection.possible(builders).buildable(builders)


def refuse_live(selection: Selection, way: str) -> None:
    """For a way in that hands over one prompt, and has no means to go on."""
    if any(REQUESTS.of(spec) > 1 for spec in selection.cells.values()):
        raise InputError(
            f"{way} puts one request to an agent, so it cannot take --requests. "
            "Use `rulekeep run`, or `rulekeep serve` for an outside agent."
        )


def remarks(selection: Selection) -> Iterator[str]:
    yield f"Seed {selection.seed}."
    if selection.seed < _GUESSABLE_SEEDS:
        yield "An agent that has rulekeep could guess so small a seed and rebuild the keys."
    yield from selection.remarks()


def agent_label(agent: str) -> str:
    if not (agent := agent.strip()) or len(agent) > MAX_LABEL or not agent.isprintable():
        raise InputError(f"--agent takes a label of 1 to {MAX_LABEL} printable characters, not {agent!r}.")
    return agent


def blocks_of(selection: Selection, agent: str, way: str) -> list[Block]:
    """In results, the agent stands as the model, and the way in as the scaffold."""
    return selection.blocks((cell, agent, way) for cell in selection.cells)


def enrolled(manifest: Manifest, blocks: list[Block]) -> Manifest:
    return manifest.model_copy(
        update={
            "blocks": list(dict.fromkeys([*manifest.blocks, *blocks])),
            "models": manifest.models | {block.model: {"name": f"outside/{block.model}"} for block in blocks},
            "scaffolds": manifest.scaffolds | {block.scaffold: {"name": block.scaffold} for block in blocks},
        }
    )


def seed_in(folder: Path | None) -> int | None:
    return open_run(folder).manifest.seed if folder and (folder / MANIFEST).is_file() else None


def joined_run(
    writer: RunWriter, selection: Selection, blocks: list[Block], images: Mapping[str, str] | None = None
) -> Run:
    """The writer's run, new or old, with this arm in it. An old one must be about the same episodes."""
    manifest = selection.manifest()  # It has no suite, so `rulekeep run` finds nothing here to resume.
    if (writer.path / MANIFEST).exists():
        old = open_run(writer.path).manifest
        if old.suite:
            raise InputError(
                f"{writer.path} was written by `rulekeep run`. Give a new --out, and compare them."
            )
        refuse_other_generator(old)
        for name, was, now in (
            ("seed", old.seed, manifest.seed),
            ("grid", old.cells.keys(), manifest.cells.keys()),
            ("fitted length", old.fitted, manifest.fitted),
            ("sandbox", old.sandbox, manifest.sandbox),
            ("plug-in", old.plugins, manifest.plugins),
        ):
            if was != now:
                raise InputError(
                    f"{writer.path} was begun with another {name}. Restore it, or give a new --out."
                )
        manifest = old
    manifest = enrolled(manifest, blocks).model_copy(update={"images": {**manifest.images, **(images or {})}})
    writer.save_manifest(manifest)
    return Run(writer.path, manifest)


def prepared(
    attempts: Iterable[AttemptId], selection: Selection, run: Run, writer: RunWriter | None = None
) -> Iterator[tuple[AttemptId, Episode]]:
    """Each attempt with its episode, which is built, checked and stored just as the runner does it."""
    for _, group in groupby(attempts, lambda attempt: (attempt.cell, attempt.sample)):
        shared = list(group)
        episodes, files = prepare(selection.registry.library, build_request(shared, selection, run))
        if writer:
            writer.add_files(files)
        yield from ((attempt, episodes[attempt.query]) for attempt in shared)


def judged(manifest: Manifest, attempt: AttemptId, ended: Environment) -> Result:
    """A text answer that needs a judge model's vote stays `unjudged`, for `rulekeep rescore`."""
    episode, rollouts = ended.episode, [work.rollout for work in ended.work]
    results = [
        result_of(episode, attempt, verdict, rollout, rollout.calls)
        for verdict, rollout in zip(ended.verdicts(), rollouts, strict=True)
    ]
    result = row_of(episode, results, rollouts)
    sandbox = None if ended.episode.problem.tree is None else manifest.sandbox
    return result.model_copy(update={"length": manifest.cells[attempt.cell].length, "sandbox": sandbox})


def verdict_in_words(result: Result) -> str:
    causes = (result.failure and spoken(result.failure), result.error or result.failure_detail)
    return one_line(": ".join(filter(None, (result.status, *causes))))
