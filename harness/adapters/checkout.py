"""Writes episodes as folders that anyone can work in. Their keys stay behind, in a run."""

import json
import os
import secrets
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from rulekeep.adapters.record import DEFAULT_AGENT, blocks_of, prepared, refuse_live
from rulekeep.runs.selection import Selection
from rulekeep.sandbox.disk import RealDisk
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.paths import ToolError
from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.workspace import Workspace
from rulekeep.store.manifest import AttemptId, Block, in_order
from rulekeep.store.reader import Run
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import goal_tree
from rulekeep.tasks.messages import to_chat, transcript
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.record import Record

WAY = "checkout"
INDEX = "checkout.json"
PROMPT, MESSAGES, WORKSPACE, ANSWER = "prompt.txt", "messages.json", "workspace", "answer.txt"
FINDER_FILE = ".DS_Store"

_PREFACE = """\
Below is a conversation in which you are the assistant. Read all of it, then carry out the last request.
{how}
Use nothing but this folder.

"""
_WITH_FILES = f"""\
The folder `{WORKSPACE}`, beside this file, is the workspace as it is now. Change it with any tools that
you have. All that is in it is judged, so keep notes and scripts outside it."""
_IN_WORDS = f"Write your whole reply, in the form that is asked for, into `{ANSWER}`, beside this file."


class Handout(Record):
    episode: str
    job: AttemptId
    """The attempt, under the name that format 1 stores."""


class Index(Record):
    """`checkout.json`, in the run: which episode each folder of the checkout holds."""

    format: Literal[1] = 1
    folder: str
    blocks: list[Block]
    handouts: dict[str, Handout]
    verified: dict[str, str] = {}
    """Agent -> the copy that was last verified as its work. Not in `run.json`, which gets published."""


def check_out(selection: Selection, folder: Path, out: Path) -> Index:
    """One sub-folder of `folder` for each attempt, and a run in `out`. A failure leaves neither."""
    _check_places(folder, out)
    refuse_live(selection, "A checkout")
    blocks = blocks_of(selection, DEFAULT_AGENT, WAY)
    attempts, handouts = list(in_order(blocks)), {}
    run = Run(out, selection.manifest(sandbox="folder"))
    with _all_or_nothing(folder), _all_or_nothing(out), RunWriter(out) as writer:
        for number, (attempt, episode) in enumerate(prepared(attempts, selection, run, writer), 1):
            # An episode's id is a hash of the seed, and a small seed could be found from it by trying.
            name = f"{number:0{max(3, len(str(len(attempts))))}}-{secrets.token_hex(3)}"
            refuse_case_clashes(episode)
            _write(episode.problem, folder / name)
            handouts[name] = Handout(episode=episode.id, job=attempt)
        index = Index(folder=str(folder.resolve()), blocks=blocks, handouts=handouts)
        writer.save(INDEX, index.model_dump_json().encode())
        writer.save_manifest(run.manifest)
    return index


def refuse_case_clashes(episode: Episode) -> None:
    """Refused on any disk, since a checkout is often copied or mounted elsewhere."""
    start, goal = episode.problem.tree or Tree(), goal_tree(episode.key.goal)
    # A file sent to `reports/` would land in a `Reports/` that is already there.
    folders = [path for path, content in start.items() if content is None]
    for paths in (start, [*goal, *folders]):
        seen: dict[str, str] = {}
        for path in paths:
            if (twin := seen.setdefault(unicodedata.normalize("NFD", path).casefold(), path)) != path:
                raise InputError(
                    f"The episode {episode.id} has both {twin!r} and {path!r}, which are one name on a "
                    "case-blind disk. Choose another --seed or --family, or use `rulekeep serve`."
                )


def _check_places(folder: Path, out: Path) -> None:
    for path, flag in ((folder, "--to"), (out, "--out")):
        if os.path.lexists(path) and not path.is_dir():
            raise InputError(f"{path} is not a folder. Give {flag} a new or empty folder.")
        if path.is_dir() and any(child.name != FINDER_FILE for child in path.iterdir()):
            raise InputError(f"{path} is not empty. Give {flag} a new or empty folder.")
    one, other = (Path(str(path.resolve()).casefold()) for path in (folder, out))
    if one.is_relative_to(other) or other.is_relative_to(one):
        raise InputError(
            f"The run {out} holds the keys, so neither it nor the checkout {folder} may lie in the other. "
            "Give another --out."
        )


@contextmanager
def _all_or_nothing(empty: Path) -> Iterator[None]:
    existed = empty.exists()
    try:
        empty.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {empty}: {error.strerror}. Give another folder.") from error
    try:
        yield
    except BaseException:
        for made in list(empty.iterdir()) if existed else [empty]:
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise


def _write(problem: Problem, folder: Path) -> None:
    folder.mkdir()
    preface = _PREFACE.format(how=_IN_WORDS if problem.tree is None else _WITH_FILES)
    (folder / PROMPT).write_bytes((preface + transcript(problem.messages)).encode())
    (folder / MESSAGES).write_text(json.dumps([to_chat(message) for message in problem.messages]))
    if problem.tree is None:
        (folder / ANSWER).touch()
        return
    (folder / WORKSPACE).mkdir()
    try:
        # Stored episodes may come from anyone, so their paths get the checks that a model's would.
        Workspace(RealDisk(str(folder / WORKSPACE))).add(problem.tree.items())
    except ToolError as error:
        raise InputError(f"An episode's workspace cannot be written: {error}") from error
