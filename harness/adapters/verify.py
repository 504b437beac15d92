"""Judges a checkout as it now stands, and adds the results to the run that holds its keys."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from rulekeep.adapters.checkout import ANSWER, FINDER_FILE, INDEX, WORKSPACE, Index
from rulekeep.adapters.record import DEFAULT_AGENT, agent_label, enrolled, judged
from rulekeep.agents.rollout import Rollout, Work
from rulekeep.environment import Environment
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.folder import snapshot_folder
from rulekeep.sandbox.tree import Listing
from rulekeep.store.reader import Run, open_run
from rulekeep.store.result import Result
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import goal_tree
from rulekeep.tasks.messages import Message
from rulekeep.tasks.text.textfile import read_text

MAX_ANSWER_BYTES = 1_000_000
_DELIVERY = "one file"


class Verified(NamedTuple):
    run: Run
    results: dict[str, Result]
    """By the name of the episode's folder."""
    absent: list[str]
    """The episodes' folders that are not in the checkout. They get no result."""


def verify(folder: Path, run_folder: Path | None = None, agent: str | None = None) -> Verified:
    """`folder` is a checkout, one episode's folder in it, or the run. Each `agent` is an arm of the run."""
    if run_folder is None and (folder / INDEX).is_file():
        run_folder, folder = folder, _last_verified(_index(folder), agent)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the --to folder of `rulekeep checkout`.")
    folder = folder.resolve()
    names = {folder.name, *os.listdir(folder)}
    run = open_run(run_folder or _find_run(folder, names))
    index = _index(run.path)
    if names.isdisjoint(index.handouts):
        raise InputError(
            f"{folder} holds no episode of the run {run.path}. They have names like "
            f"{next(iter(index.handouts))}. Check --run, and keep those names."
        )
    alone = folder.name in index.handouts
    places = {folder.name: folder} if alone else {name: folder / name for name in index.handouts}
    with RunWriter(run.path) as writer:
        run, index = open_run(run.path), _index(run.path)
        copy = os.fsencode(folder.parent if alone else folder).decode(errors="backslashreplace")
        label = _only_agent(run, index, copy) if agent is None else agent_label(agent)
        index = index.model_copy(update={"verified": index.verified | {label: copy}})
        writer.save(INDEX, index.model_dump_json().encode())
        manifest = enrolled(run.manifest, [one.model_copy(update={"model": label}) for one in index.blocks])
        writer.save_manifest(manifest)
        results, earlier = {}, {result.attempt: result for result in run.results()}
        for name in (name for name in places if name in names):
            episode, attempt = run.episode(index.handouts[name].episode), index.handouts[name].job
            rollout, outcome = _left_in(places[name], episode)
            attempt = attempt._replace(model=label)
            if attempt in earlier and _unchanged(run, earlier[attempt], rollout, outcome):
                results[name] = earlier[attempt]  # It may hold a judge's vote, which was paid for.
            else:
                results[name] = judged(manifest, attempt, Environment(episode).adopt(rollout, outcome))
                writer.add(results[name], [Work(rollout, outcome)])
    return Verified(Run(run.path, manifest), results, [name for name in places if name not in names])


def _last_verified(index: Index, agent: str | None) -> Path:
    """Agents may each have worked in a copy of the checkout."""
    label = next(iter(index.verified), "") if agent is None else agent_label(agent)
    return Path(index.verified.get(label, index.folder))


def _only_agent(run: Run, index: Index, copy: str) -> str:
    first, *others = run.manifest.models or [DEFAULT_AGENT]
    if others:
        raise InputError(f"{run.path} has results for {first} and {', '.join(others)}. Add --agent NAME.")
    if run.manifest.models and (known := index.verified.get(first, index.folder)) != copy:
        raise InputError(
            f"The results of {first} in {run.path} come from {known}, and this is {copy}. "
            f"Add --agent NAME: a new name for another agent, or {first!r} to replace those results."
        )
    return first


def _unchanged(run: Run, result: Result, rollout: Rollout, outcome: Listing | None) -> bool:
    try:
        return run.rollout(result) == rollout and run.outcome(result) == outcome
    except InputError:
        return False  # A lost or damaged transcript is written anew.


def _index(run: Path) -> Index:
    try:
        return Index.model_validate_json((run / INDEX).read_bytes())
    except FileNotFoundError:
        raise InputError(f"{run} was not made by `rulekeep checkout`. Give --run the one that was.") from None
    except ValidationError as error:
        raise InputError(f"Cannot read {run / INDEX}: {error.errors()[0]['msg']}.") from error


def _find_run(folder: Path, names: set[str]) -> Path:
    """The checkout does not say where its keys are, or an agent could follow that too."""
    for file in sorted(Path("runs").glob(f"*/{INDEX}"), reverse=True):
        with suppress(InputError):
            if not names.isdisjoint(_index(file.parent).handouts):
                return file.parent
    raise InputError(f"No run under ./runs has the keys of {folder}. Add --run, with checkout's --out.")


def _left_in(place: Path, episode: Episode) -> tuple[Rollout, Listing | None]:
    rollout = Rollout(delivery=_DELIVERY)
    try:
        if episode.problem.tree is None:
            rollout.messages.append(Message("assistant", _answer(place)))
            return rollout, None
        return rollout, _workspace(place, episode)
    except InputError as error:
        rollout.error = str(error)
        if isinstance(error.__cause__, OSError):
            rollout.ending = "error"  # A file that we may not read may well be right.
        elif episode.problem.tree is not None:
            rollout.ending = "broke_sandbox"
        return rollout, None


def _answer(place: Path) -> str:
    _expect(place, stat.S_IFDIR, "folder")
    _expect(place / ANSWER, stat.S_IFREG, "file")
    return read_text(place / ANSWER, MAX_ANSWER_BYTES)


def _workspace(place: Path, episode: Episode) -> Listing:
    _expect(place, stat.S_IFDIR, "folder")
    _expect(place / WORKSPACE, stat.S_IFDIR, "folder")
    ours = {*(episode.problem.tree or ()), *goal_tree(episode.key.goal)}
    return {
        path: held
        for path, held in snapshot_folder(place / WORKSPACE).items()
        if path.rpartition("/")[2] != FINDER_FILE or held is None or path in ours
    }


def _expect(path: Path, kind: int, noun: str) -> None:
    try:
        found = stat.S_IFMT(path.lstat().st_mode)
    except FileNotFoundError:
        raise InputError(f"{path.name} is gone.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if found != kind:
        raise InputError(f"{path.name} is no longer a plain {noun}. Links are not followed.")
